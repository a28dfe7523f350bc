"""One bound on a function's threads, however deeply its parallel calls nest."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class SpareThreads:
    """Nothing ever waits for one of these. A caller that finds none free does the work, so none deadlocks."""

    def __init__(self, count: int) -> None:
        self._free = threading.Semaphore(count)
        self._pool = ThreadPoolExecutor(max(count, 1))

    def start(self, work: Callable[[], None]) -> Future[None] | None:
        """None if no thread is free."""
        if not self._free.acquire(blocking=False):
            return None
        return self._pool.submit(self._run, work)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        finally:
            self._free.release()


class ParallelMap(Generic[T, R]):
    """The calling thread takes the items in order, and so does each spare thread that is or becomes free."""

    def __init__(self, spare: SpareThreads, work: Callable[[T], R], items: Sequence[T]) -> None:
        self._spare = spare
        self._work = work
        self._waiting = deque(enumerate(items))
        self._results: dict[int, R] = {}
        self._failures: dict[int, BaseException] = {}
        self._helpers: list[Future[None]] = []
        self._unstarted_helpers = 0
        self._lock = threading.Lock()

    def run(self) -> list[R]:
        """After a failure no item is begun. The earliest item's is raised, once those in hand have ended."""
        self._drain()
        for helper in self._helpers:
            helper.result()
        if self._failures:
            raise self._failures[min(self._failures)]
        return [self._results[at] for at in range(len(self._results))]

    def _drain(self) -> None:
        while taken := self._take():
            at, item = taken
            try:
                self._results[at] = self._work(item)
            except BaseException as error:
                self._failures[at] = error

    def _take(self) -> tuple[int, T] | None:
        with self._lock:
            if self._failures or not self._waiting:
                return None
            taken = self._waiting.popleft()
            while self._unstarted_helpers < len(self._waiting) and (helper := self._spare.start(self._help)):
                self._unstarted_helpers += 1
                self._helpers.append(helper)
            return taken

    def _help(self) -> None:
        with self._lock:
            self._unstarted_helpers -= 1
        self._drain()
