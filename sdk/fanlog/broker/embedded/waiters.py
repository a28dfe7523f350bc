"""Wakes the pulls that are waiting in this process."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from weakref import WeakValueDictionary

_of_files: "WeakValueDictionary[tuple[int, Path], Waiters]" = WeakValueDictionary()


class Waiter:
    """A queue and not an `Event`, whose lock Ctrl-C or a signal handler can find held."""

    def __init__(self) -> None:
        self._news: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        if self._news.empty():
            self._news.put(None)

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._news.get(timeout=max(seconds, 0))


class Waiters:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Replaced and never changed, so that a publisher needs no lock.
        self._by_id: dict[str, tuple[Waiter, ...]] = {}

    @classmethod
    def of(cls, path: Path | None) -> "Waiters":
        """A process's Brokers on one file share them."""
        return _of_files.setdefault((os.getpid(), path.resolve()), cls()) if path else cls()

    @contextmanager
    def on(self, *ids: str) -> Iterator[Waiter]:
        """It is woken by news of any of these topics or subscriptions."""
        waiter = Waiter()
        with self._lock:
            for id_ in ids:
                self._by_id[id_] = (*self._by_id.get(id_, ()), waiter)
        try:
            yield waiter
        finally:
            with self._lock:
                for id_ in ids:
                    if others := tuple(each for each in self._by_id[id_] if each is not waiter):
                        self._by_id[id_] = others
                    else:
                        del self._by_id[id_]

    def wake(self, id_: str) -> None:
        for waiter in self._by_id.get(id_, ()):
            waiter.wake()

    def wake_all(self) -> None:
        for id_ in self._by_id.copy():
            self.wake(id_)
