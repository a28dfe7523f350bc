"""The `idempotencyKey`s of the last day, in the Outbound table."""

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When, Write
from fanlog_service.clock import DAY
from fanlog_service.ids import digest
from fanlog_service.platform import Platform
from fanlog_service.topology import OUTBOUND_TABLE

KEEP_SECONDS = DAY


def _key(account_id: str, key: str) -> Key:
    return Key(f"IDEMPOTENT#{digest(account_id, key)}")


class IdempotencyKeys:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(OUTBOUND_TABLE)

    def get(self, account_id: str, key: str) -> tuple[str, int] | None:
        """The id of its outbound, and that text's segments."""
        item = self._table.get(_key(account_id, key))
        return (item["outbound"], item["segments"]) if item and item["expires"] > self._clock.now() else None

    def using(self, account_id: str, key: str, outbound_id: str, segments: int) -> Write:
        now = self._clock.now()
        expires = now + KEEP_SECONDS
        values = {"outbound": outbound_id, "segments": segments, "expires": expires, "ttl": int(expires) + 1}
        return self._table.put(
            _key(account_id, key), values, When("attribute_not_exists(pk) OR expires <= :now", {":now": now})
        )
