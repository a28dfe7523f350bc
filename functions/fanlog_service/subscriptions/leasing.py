"""A subscription's place in one partition, and how pulling and acknowledging move it."""

from msgspec import Struct
from msgspec.structs import replace

from fanlog_service.errors import Conflict

REMEMBERED_ACKS = 32


class LeaseLost(Conflict):
    def __init__(self) -> None:
        super().__init__("ackToken: its lease has passed to another pull, or was voided by a seek")


class Lease(Struct, frozen=True):
    """A lease that has run out is still its holder's, until the next pull takes the partition."""

    id: str
    until: float
    end: int = 0
    """Where acknowledging all of it leaves the cursor: past any messages that the filter passed over."""
    offsets: tuple[int, ...] = ()


class Admission(Struct, frozen=True, array_like=True):
    """What `maxBacklog` allows of a FIFO push subscription's next messages, up to the offset `end`.

    It is stored before they are sent. A rival or a retry that measured the backlog again would find them
    in it, and give up what is already queued.
    """

    overflow_from: int
    end: int


class Cursor(Struct, frozen=True, omit_defaults=True):
    epoch: int
    committed: int
    unbroken_from: int
    """Nothing between here and `committed` was skipped."""
    lease: Lease | None = None
    handed: tuple[tuple[int, int], ...] = ()
    """Runs of (end offset, times handed out), for the messages from `committed` on."""
    acks: tuple[tuple[str, int], ...] = ()
    """The latest (lease id, offset committed), so that a repeated ack succeeds."""
    skipped: int = 0
    delivered: int = 0
    dropped: int = 0
    skipped_from: int | None = None
    """Everything from here to `unbroken_from` was skipped."""
    admission: Admission | None = None

    def held(self, now: float) -> bool:
        return self.lease is not None and self.lease.until > now

    def times_handed(self, offset: int) -> int:
        return next((times for end, times in self.handed if offset < end), 0)


def restarted(old: Cursor | None, epoch: int, offset: int) -> Cursor:
    return Cursor(
        epoch, offset, offset, delivered=old.delivered if old else 0, dropped=old.dropped if old else 0
    )


def advanced(cursor: Cursor, offset: int) -> Cursor:
    if offset <= cursor.committed:
        return cursor
    handed = tuple(run for run in cursor.handed if run[0] > offset)
    return replace(cursor, committed=offset, handed=handed, lease=None)


def skipped_to(cursor: Cursor, offset: int) -> Cursor:
    lost = offset - cursor.committed
    if lost <= 0:
        return cursor
    adjoins = cursor.skipped_from is not None and cursor.unbroken_from == cursor.committed
    return replace(
        advanced(cursor, offset),
        skipped_from=cursor.skipped_from if adjoins else cursor.committed,
        unbroken_from=offset,
        skipped=cursor.skipped + lost,
        dropped=cursor.dropped + lost,
    )


def caught_up(cursor: Cursor, earliest: int, end: int, max_backlog: int | None) -> Cursor:
    """Pass over what retention has evicted, and what `dropOldest` gives up."""
    return skipped_to(cursor, max(earliest, end - max_backlog if max_backlog else 0))


def leased(cursor: Cursor, lease: Lease) -> Cursor:
    end = lease.offsets[-1] + 1
    again = [(min(stop, end), times + 1) for stop, times in cursor.handed]
    untouched = [run for run in cursor.handed if run[0] > end]
    runs: dict[int, int] = {}
    for stop, times in (*again, (end, 1), *untouched):
        runs.setdefault(stop, times)
    return replace(cursor, lease=lease, handed=tuple(runs.items()))


def acknowledged(cursor: Cursor, lease_id: str, through: int, release_at: float | None) -> Cursor:
    """Commit up to and including `through`. What is left of the lease ends at `release_at`, if given."""
    if any(name == lease_id and through < committed for name, committed in cursor.acks):
        return cursor
    lease = _own_lease(cursor, lease_id)
    left = tuple(offset for offset in lease.offsets if offset > through)
    committed = left[0] if left else lease.end
    others = [ack for ack in cursor.acks if ack[0] != lease_id]
    return replace(
        advanced(cursor, committed),
        lease=replace(lease, offsets=left, until=release_at or lease.until) if left else None,
        acks=(*others, (lease_id, committed))[-REMEMBERED_ACKS:],
        skipped=0,
        delivered=cursor.delivered + len(lease.offsets) - len(left),
    )


def held_until(cursor: Cursor, lease_id: str, until: float) -> Cursor:
    """Both nack and extend: either way, nobody else gets the partition before then."""
    return replace(cursor, lease=replace(_own_lease(cursor, lease_id), until=until))


def tried_through(cursor: Cursor, lease_id: str, through: int) -> Cursor:
    """Take out of a lease what lies past `through`, as if it had never been handed out."""
    lease = _own_lease(cursor, lease_id)
    tried = tuple(offset for offset in lease.offsets if offset <= through)
    if tried == lease.offsets:
        return cursor
    # There are none if all that were tried have been acknowledged.
    start, end = tried[-1] + 1 if tried else lease.offsets[0], lease.offsets[-1] + 1
    runs = {stop: times - (start < stop <= end) for stop, times in cursor.handed}
    if tried:
        runs[start] = cursor.times_handed(tried[-1])
    return replace(
        cursor,
        lease=replace(lease, offsets=tried, end=start),
        handed=tuple(run for run in sorted(runs.items()) if run[1]),
    )


def _own_lease(cursor: Cursor, lease_id: str) -> Lease:
    if cursor.lease is None or cursor.lease.id != lease_id:
        raise LeaseLost
    return cursor.lease
