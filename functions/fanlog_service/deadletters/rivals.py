"""What keeps redrives that overlap from sending one letter twice."""

from contextlib import AbstractContextManager

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import unchanged
from fanlog_service.platform import Platform
from fanlog_service.topology import DELIVERIES_TABLE, JOBS


class RedriveLocks:
    """A lock covers a subscription rather than a letter, so that FIFO letters are queued in order."""

    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(DELIVERIES_TABLE)

    def holding(self, subscription_id: str, job_id: str) -> AbstractContextManager[bool]:
        """Yields whether the job may send. After a crash it may at once, and others after the time limit."""
        key, now = Key(f"REDRIVING#{subscription_id}"), self._clock.now()
        return self._table.holding(key, job_id, now, now + JOBS.timeout_seconds)


class RedriveRounds:
    """Each request for a redrive opens a new round for its account.

    A letter can be sent and fail again faster than functions' clocks agree. So rounds, and not times, tell
    whether it was sent before or after a redrive was asked for.
    """

    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(DELIVERIES_TABLE)

    def current(self, account_id: str) -> int:
        item = self._table.get(_round_key(account_id))
        return int(item["rev"]) if item else 0

    def open(self, account_id: str) -> int:
        last = self.current(account_id)
        # If the write loses, a request of the same moment has opened this round, and the two share it.
        self._table.try_write(self._table.put(_round_key(account_id), {"rev": last + 1}, unchanged(last)))
        return last + 1


def _round_key(account_id: str) -> Key:
    return Key(f"REDRIVES#{account_id}")
