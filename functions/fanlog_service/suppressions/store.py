"""The suppression lists, in the Outbound table."""

from collections.abc import Callable, Iterator

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import ABSENT, ConditionFailed, Write, unchanged
from fanlog_service.clock import DAY
from fanlog_service.ids import shard
from fanlog_service.platform import Platform
from fanlog_service.suppressions.model import Suppression
from fanlog_service.topology import OUTBOUND_TABLE

SHARDS = 16
# Longer than an admitted reply can wait to be folded.
KEEP_LIFTED_SECONDS = 30 * DAY

Change = Callable[[Suppression | None], Suppression | None]

_decode = msgspec.json.Decoder(Suppression).decode


def _partition(account_id: str, number: int) -> str:
    return f"SUPPRESSED#{account_id}#{number}"


def _key(account_id: str, phone: str) -> Key:
    return Key(_partition(account_id, shard(phone, SHARDS)), phone)


def _in_force(item: Item | None) -> Suppression | None:
    return entry if item and not (entry := _decode(item["doc"])).lifted else None


class SuppressionStore:
    """Numbers are as `phones.canonical` writes them."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)

    def get(self, account_id: str, phone: str) -> Suppression | None:
        return _in_force(self._table.get(_key(account_id, phone)))

    def of_account(
        self, account_id: str, after: str | None, page: int
    ) -> Iterator[tuple[str, Suppression | None]]:
        """By number, with None for one that has been lifted."""
        shards = (
            self._table.query(_partition(account_id, n), after=after, page_size=page) for n in range(SHARDS)
        )
        return ((item["sk"], _in_force(item)) for item in self._platform.merged(shards, "sk"))

    def change(self, account_id: str, phone: str, change: Change, *also: Write) -> Suppression | None:
        """Returns the entry as it leaves it. If a condition of `also` fails, nothing is written."""
        key = _key(account_id, phone)

        def attempt() -> Suppression | None:
            item = self._table.get(key)
            old, rev = (_decode(item["doc"]), item["rev"]) if item else (None, 0)
            new = change(old)
            writes = [self._saving(key, new, rev), *also] if new and new != old else also
            try:
                if writes:
                    self._table.write(*writes)
            except ConditionFailed as error:
                if any(write in also for write in error.writes):
                    return old
                raise
            return new

        return self._table.retrying(attempt)

    def once(self, cause: str) -> Write:
        """For `change`, so that a cause which is repeated, however late, acts only the first time."""
        return self._table.put(Key(f"ACTED#{cause}"), {}, ABSENT)

    def _saving(self, key: Key, entry: Suppression, rev: int) -> Write:
        ttl = int(self._platform.clock.now() + KEEP_LIFTED_SECONDS) if entry.lifted else None
        return self._table.put(
            key, {"doc": msgspec.json.encode(entry), "rev": rev + 1, "ttl": ttl}, unchanged(rev)
        )
