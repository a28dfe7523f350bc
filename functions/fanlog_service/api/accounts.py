from fanlog_service.accounts.model import Caller, Quotas, Usage
from fanlog_service.api.route import route
from fanlog_service.usecases.accounts import AccountUseCases
from fanlog_service.web.model import Model


class AccountView(Model):
    """`accountNumber` is for ARNs. `queues` are the SQS queues that the operator has listed for it."""

    account_id: str
    name: str
    read_only: bool
    quotas: Quotas
    usage: Usage
    confirm_by_reply: bool
    account_number: str
    queues: tuple[str, ...]


class AccountRoutes:
    def __init__(self, accounts: AccountUseCases) -> None:
        self._accounts = accounts

    @route("GET", "/v1/account")
    def get_account(self, caller: Caller) -> AccountView:
        """Describe the account and key that signed the request."""
        account, usage, by_reply = self._accounts.get(caller)
        return AccountView(
            account.id,
            account.name,
            caller.read_only,
            account.quotas,
            usage,
            by_reply,
            account.number,
            account.queues,
        )
