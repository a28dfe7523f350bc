"""The embedded Broker, from a publish to its handler. Every side has the Broker's default settings."""

import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from fanlog import Broker, Retention
from tests.benchmarks.figures import Figure, overhead
from tests.benchmarks.rig import interleave
from tests.benchmarks.traffic import order

PAYLOAD = order().encode()
ROUNDS = 5
FILE_MESSAGES = 1_000
SMALL_LOG = 5_000

_PEAK_MEMORY = """
import resource, sys
from fanlog import Broker
with Broker.embedded(sys.argv[1]) as broker:
    broker.subscribe("orders", "late", lambda message: None, start_from="earliest")
    assert broker.drain(600) and broker.progress("orders", "late").delivered == int(sys.argv[2])
# Linux's ru_maxrss would start from that of the parent.
linux = sys.platform == "linux" and open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(linux or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def measure(rig):
    with Broker.embedded() as embedded, Broker.local() as local:
        sides = [_Feed(embedded), _Feed(local)]
        seconds = interleave(lambda: sides[0].run(5_000), lambda: sides[1].run(60), 3)
    detail = f"{1 / seconds.ours:,.0f} messages/s in memory; Broker.local() {1 / seconds.baseline:,.0f}"
    yield Figure("embedded_speedup", 1 / seconds.ratio, detail, at_least=100)
    with TemporaryDirectory() as folder:
        yield _against_sqlite(Path(folder))
        yield from _growth(Path(folder))


class _Feed:
    def __init__(self, broker):
        self._broker = broker
        self._left = 0
        self._done = threading.Event()
        broker.create_topic("orders")
        broker.subscribe("orders", "billing", self._handle)

    def run(self, messages, clock=time.perf_counter):
        """Seconds for each message, from the first publish until the last is handled."""
        self._left = messages
        self._done.clear()
        started = clock()
        for _ in range(messages):
            self._broker.publish("orders", PAYLOAD)
        assert self._done.wait(300), "some messages were never handled"
        return (clock() - started) / messages

    def cpu(self):
        return self.run(FILE_MESSAGES, time.process_time)

    def _handle(self, message):
        self._left -= message.payload == PAYLOAD
        if not self._left:
            self._done.set()


def _against_sqlite(folder):
    with Broker.embedded(folder / "log.db") as broker, closing(sqlite3.connect(folder / "bare.db")) as db:
        for setting in ("auto_vacuum = FULL", "journal_mode = WAL", "synchronous = FULL"):
            db.execute(f"PRAGMA {setting}")
        db.execute("CREATE TABLE messages (offset INTEGER PRIMARY KEY, payload BLOB)")
        offsets = count()

        def bare():
            started = time.process_time()
            for offset in islice(offsets, FILE_MESSAGES):
                db.execute("INSERT INTO messages VALUES (?, ?)", (offset, PAYLOAD))
                db.commit()
                (payload,) = db.execute("SELECT payload FROM messages WHERE offset = ?", (offset,)).fetchone()
            assert payload == PAYLOAD
            return (time.process_time() - started) / FILE_MESSAGES

        return overhead("embedded_to_sqlite", interleave(_Feed(broker).cpu, bare, ROUNDS), at_most=4)


def _growth(folder):
    """Each log is full, so that every publish also evicts."""
    sizes = {folder / "large.db": 10 * SMALL_LOG, folder / "small.db": SMALL_LOG}
    for path, size in sizes.items():
        with Broker.embedded(path) as broker:
            broker.create_topic("orders", retention=Retention(max_messages=size))
            for _ in range(size // 10):
                broker.publish_batch("orders", [PAYLOAD] * 10)
    large, small = map(Broker.embedded, sizes)
    with large, small:
        cpu = interleave(_Feed(large).cpu, _Feed(small).cpu, ROUNDS)
    peaks = [
        int(subprocess.check_output([sys.executable, "-c", _PEAK_MEMORY, path, str(size)]))
        for path, size in sizes.items()
    ]
    memory = peaks[0] / peaks[1]
    detail = (
        f"The worse of CPU ({cpu.ratio:.2f}) and of peak memory in reading it all ({memory:.2f}), "
        f"with {10 * SMALL_LOG:,} messages in a file against {SMALL_LOG:,}"
    )
    yield Figure("growth_embedded", max(cpu.ratio, memory), detail, at_most=1.5)
