"""Wakes the pulls that are waiting in this process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

_of_files: "WeakValueDictionary[Path, Waiters]" = WeakValueDictionary()


class Waiters:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Replaced and never changed, so that a publisher needs no lock.
        self._by_id: dict[str, tuple[threading.Event, ...]] = {}

    @classmethod
    def of(cls, path: Path | None) -> "Waiters":
        """Brokers on one file share them."""
        return _of_files.setdefault(path.resolve(), cls()) if path else cls()

    @contextmanager
    def on(self, *ids: str) -> Iterator[threading.Event]:
        """An event that is set by news of any of these topics or subscriptions."""
        woken = threading.Event()
        with self._lock:
            for id_ in ids:
                self._by_id[id_] = (*self._by_id.get(id_, ()), woken)
        try:
            yield woken
        finally:
            with self._lock:
                for id_ in ids:
                    if others := tuple(each for each in self._by_id[id_] if each is not woken):
                        self._by_id[id_] = others
                    else:
                        del self._by_id[id_]

    def wake(self, id_: str) -> None:
        for woken in self._by_id.get(id_, ()):
            if not woken.is_set():
                woken.set()

    def wake_all(self) -> None:
        for id_ in self._by_id.copy():
            self.wake(id_)
