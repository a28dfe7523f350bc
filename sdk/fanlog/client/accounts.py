"""The caller's own account."""

from typing import Any

from fanlog.client.session import Capability, route
from fanlog.records import Record


class Account(Record, frozen=True):
    account_id: str
    name: str
    read_only: bool
    quotas: dict[str, Any]
    """`topics`, `subscriptions`, `concurrency`, `workers` and `requestsPerSecond`, where None is no limit."""
    usage: dict[str, Any]
    confirm_by_reply: bool = False
    """Whether the operator lets this account subscribe with `confirm_by="reply"`."""
    account_number: str | None = None
    """Twelve digits, as in the ARNs of SNS's protocol."""
    queues: tuple[str, ...] = ()
    """The SQS queues that the operator has listed as this account's."""

    @property
    def id(self) -> str:
        return self.account_id


class Accounts(Capability):
    def get_account(self) -> Account:
        """Whose key this is, with the account's quotas and how much of them it uses."""
        return self._session.get(route("account"), Account)
