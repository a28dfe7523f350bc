from fanlog_service.accounts.model import Account, Caller, Usage
from fanlog_service.accounts.store import AccountStore
from fanlog_service.platform import Platform
from fanlog_service.usecases import rights


class AccountUseCases:
    def __init__(self, platform: Platform) -> None:
        self._accounts = AccountStore(platform)

    def get(self, caller: Caller) -> tuple[Account, Usage]:
        account = rights.account(caller, "read")
        return account, self._accounts.usage(account.id)
