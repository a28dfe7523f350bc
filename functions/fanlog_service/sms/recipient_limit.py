"""`send.maxPerRecipientPerHour`, which bounds what a public form can be made to send to one number."""

from math import ceil

import msgspec

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write, unchanged
from fanlog_service.clock import HOUR
from fanlog_service.errors import Throttled
from fanlog_service.ids import digest
from fanlog_service.platform import Platform
from fanlog_service.topology import OUTBOUND_TABLE

DEFAULT_PER_HOUR = 30


class RecipientLimit:
    """The count is the account's, so that another route does not get round it."""

    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(OUTBOUND_TABLE)

    def counting(self, account_id: str, number: str, outbound_id: str, limit: int) -> Write:
        """The write that counts a text, once however often it is asked for. Raises `Throttled`."""
        now, key = self._clock.now(), Key(f"TEXTED#{digest(account_id, number)}")
        item = self._table.get(key)
        stored = msgspec.msgpack.decode(item["doc"], type=dict[str, int]) if item else {}
        recent = {name: at for name, at in stored.items() if at > now - HOUR}
        name = outbound_id[-8:]
        if name not in recent and len(recent) >= limit:
            free_at = sorted(recent.values())[-limit] + HOUR
            raise Throttled(
                f"to: the number has had {limit} texts in an hour, which is its route's "
                "send.maxPerRecipientPerHour",
                ceil(free_at - now),
            )
        rev = item["rev"] if item else 0
        doc = msgspec.msgpack.encode({name: ceil(now), **recent})
        return self._table.put(key, {"doc": doc, "rev": rev + 1, "ttl": ceil(now + HOUR)}, unchanged(rev))
