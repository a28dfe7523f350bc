from fanlog_service.accounts.model import Account, Caller, Usage
from fanlog_service.accounts.store import AccountStore
from fanlog_service.platform import Platform
from fanlog_service.usecases import rights


class AccountUseCases:
    def __init__(self, platform: Platform) -> None:
        self._settings = platform.settings
        self._accounts = AccountStore(platform)

    def get(self, caller: Caller) -> tuple[Account, Usage, bool]:
        """The last is whether it may use `confirmBy: reply`."""
        account = rights.account(caller, "read")
        return account, self._accounts.usage(account.id), account.may_confirm_by_reply(self._settings)
