"""Erasing the outbounds that a test added, which the API has no call for."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fanlog.local.runtime import RUNTIME, Runtime
from fanlog_service.aws.items import Key
from fanlog_service.topology import FOLD, NOTIFY, OUTBOUND_TABLE

SETTLE_SECONDS = 10


@contextmanager
def erasing_new_outbounds(runtime: Runtime) -> Iterator[None]:
    """With their references, quarantined receipts and quality counts."""
    table = runtime.platform(RUNTIME).table(OUTBOUND_TABLE)
    before = set(map(Key.of, table.scan()))
    # An earlier outbound keeps the facts that it has gained, since its state counts them.
    ledgers = {key.pk for key in before if key.sk == "STATE"}
    yield
    # Or a receipt that is still on its way would find a reference with no outbound.
    deadline = time.monotonic() + SETTLE_SECONDS
    while _is_folding(runtime) and time.monotonic() < deadline:
        time.sleep(0.02)
    added = set(map(Key.of, table.scan())) - before
    table.write_each(table.delete(key) for key in added if key.pk not in ledgers)


def _is_folding(runtime: Runtime) -> bool:
    streams = [each for each in runtime.streams if each.function.name in (FOLD.name, NOTIFY.name)]
    for stream in streams:
        stream.read()
    return any(stream.backlog() for stream in streams)
