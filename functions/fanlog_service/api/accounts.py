from fanlog_service.accounts.model import Caller, Quotas, Usage
from fanlog_service.accounts.store import AccountStore
from fanlog_service.platform import Platform
from fanlog_service.web.model import Model
from fanlog_service.web.route import route


class AccountView(Model):
    account_id: str
    name: str
    read_only: bool
    quotas: Quotas
    usage: Usage


class AccountRoutes:
    def __init__(self, platform: Platform) -> None:
        self._accounts = AccountStore(platform)

    @route("GET", "/v1/account")
    def get_account(self, caller: Caller) -> AccountView:
        """Describe the account and key that signed the request."""
        return AccountView(
            account_id=caller.account_id,
            name=caller.account.name,
            read_only=caller.read_only,
            quotas=caller.account.quotas,
            usage=self._accounts.usage(caller.account_id),
        )
