"""The names of an account's dead-letter queues."""

from collections.abc import Iterator
from heapq import merge

from fanlog_service.accounts.store import account_partition
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import DEFAULT_DLQ, Subscription
from fanlog_service.topology import CONTROL_TABLE

_DLQ = "DLQ#"
_NAMES_PER_READ = 200


class DlqNames:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(CONTROL_TABLE)

    def adding(self, subscription: Subscription) -> Write:
        return self._table.put(
            Key(account_partition(subscription.account_id), _DLQ + subscription.settings.dlq), {}
        )

    def has(self, account_id: str, name: str) -> bool:
        return len(name) <= 128 and bool(self._table.get(Key(account_partition(account_id), _DLQ + name)))

    def of_account(self, account_id: str, after: str | None = None) -> Iterator[str]:
        """In order: the default queue, and every one that the account's subscriptions have ever named."""
        items = self._table.query(
            account_partition(account_id),
            prefix=_DLQ,
            after=after and _DLQ + after,
            page_size=_NAMES_PER_READ,
        )
        named = (item["sk"].removeprefix(_DLQ) for item in items)
        default = [DEFAULT_DLQ] if (after or "") < DEFAULT_DLQ else []
        return merge(default, (name for name in named if name != DEFAULT_DLQ))
