"""Undoing what a test did to the Outbound table.

The API's own deletions would not do, because each leaves a trace on purpose: an erased outbound keeps its
references and its idempotency key, and an erased STOP does not act again.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fanlog.local.runtime import RUNTIME, Runtime
from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import Table
from fanlog_service.delivery.leases import LeaseStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.backfill import Backfill
from fanlog_service.receipts.stores.outbound import outbound_in, text_key
from fanlog_service.receipts.stores.report import ReportStore
from fanlog_service.sms.outbox import outbox_in
from fanlog_service.topology import FOLD, NOTIFY, OUTBOUND_TABLE

SETTLE_SECONDS = 10

# A test changes these in place, so erasing the new items is not enough: a number's suppression and its count
# of texts, a route's breaker, and the report.
_RESTORED = ("SUPPRESSED#", "TEXTED#", "BREAKER#", "REPORT#", "COUNTED#")


@contextmanager
def erasing_new_outbounds(runtime: Runtime) -> Iterator[None]:
    """With their queued texts, references and counts, and the new inbound texts and quarantined receipts.

    The suppression lists go back to what they were. An earlier outbound keeps what it has gained.
    """
    platform = runtime.platform(RUNTIME)
    table = platform.table(OUTBOUND_TABLE)
    _finish_backfill(platform)
    if any(map(outbound_in, (before := _items(table)).values())):
        # A scan is no snapshot, and must not see half of a change to the report.
        _wait_while(lambda: _is_folding(runtime))
        before = _items(table)
    earlier = {outbound.id for outbound in filter(None, map(outbound_in, before.values()))}
    yield
    # Or a receipt that is still on its way would find a reference with no outbound.
    _wait_while(lambda: _is_folding(runtime))
    after = _items(table)
    if queued := [key for key in after if outbox_in(key.pk) and _last_part(key.sk) not in earlier]:
        _stop_sending(platform, queued)
        _wait_while(lambda: _is_folding(runtime))
        after = _items(table)
    table.write_each(table.delete(key) for key in after.keys() - before.keys() if not _stays(key, earlier))
    table.write_each(
        table.put(key, item)
        for key, item in before.items()
        if key.pk.startswith(_RESTORED) and item != after.get(key)
    )
    # The report has just forgotten what became of the earlier outbounds during the test.
    ReportStore(platform).count(
        outbound for outbound in map(outbound_in, after.values()) if outbound and outbound.id in earlier
    )


def _finish_backfill(platform: Platform) -> None:
    """A new stack runs it once. During a test it could count an outbound that has just been erased, and the
    item that says it is done would be erased as the test's."""
    backfill = Backfill(platform)
    if not backfill.is_complete():
        backfill.start_once()
        _wait_while(lambda: not backfill.is_complete())


def _items(table: Table) -> dict[Key, Item]:
    return {Key.of(item): item for item in table.scan()}


def _stays(key: Key, earlier: set[str]) -> bool:
    """An outbound's facts, its lookups and its place in an outbox all have keys that end with its id."""
    of_earlier = _last_part(key.pk) in earlier or _last_part(key.sk) in earlier
    return of_earlier and not key.pk.startswith(_RESTORED)


def _last_part(key: str) -> str:
    return key.rpartition("#")[2]


def _stop_sending(platform: Platform, entries: list[Key]) -> None:
    """A text with no body is not sent. One that a worker has in hand is waited for, since the carrier's reply
    can still suppress its number."""
    table, leases = platform.table(OUTBOUND_TABLE), LeaseStore(platform)
    table.write_each(table.delete(text_key(_last_part(entry.sk))) for entry in entries)
    outboxes = set(filter(None, (outbox_in(entry.pk) for entry in entries)))
    _wait_while(lambda: any(map(leases.is_held, outboxes)))


def _wait_while(busy: Callable[[], bool]) -> None:
    deadline = time.monotonic() + SETTLE_SECONDS
    while busy() and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_folding(runtime: Runtime) -> bool:
    # In the order that a receipt travels, so that none can slip between two looks.
    for function in (FOLD, NOTIFY):
        for stream in (each for each in runtime.streams if each.function.name == function.name):
            stream.read()
            if stream.backlog():
                return True
    return False
