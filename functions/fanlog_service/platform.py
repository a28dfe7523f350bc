"""All that a function takes from the outside world. A composition root is handed one and passes it down."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from random import Random
from typing import TYPE_CHECKING, TypeVar

from fanlog_service.aws.clients import MAX_CONNECTIONS, Clients
from fanlog_service.aws.items import Item
from fanlog_service.aws.table import Table
from fanlog_service.aws.vault import Vault
from fanlog_service.clock import Clock
from fanlog_service.settings import Settings
from fanlog_service.threads import ParallelMap, SpareThreads
from fanlog_service.topology import TableSpec

if TYPE_CHECKING:
    from fanlog_service.telemetry import Telemetry

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Platform:
    settings: Settings
    clients: Clients
    clock: Clock
    rng: Random
    """Also the source of secrets, so anything but a test passes `SystemRandom`."""
    telemetry: Telemetry
    threads: int = MAX_CONNECTIONS
    """The most that work at once, counting the caller's own. One makes a run repeatable."""
    _spare: SpareThreads = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spare", SpareThreads(self.threads - 1))

    def table(self, spec: TableSpec) -> Table:
        return Table(spec, self.settings, self.clients, self.pause)

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.settings, self.clients)

    def pause(self, attempt: int) -> None:
        """Wait before another try: longer each time, up to a quarter second, with full jitter."""
        self.clock.sleep(self.rng.uniform(0, min(0.25, 0.01 * 2**attempt)))

    def parallel(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map `work`, which waits on AWS, over `items`. The first failure is raised.

        Calls may nest. All of them share `threads`, so no item may wait for another to begin.
        """
        items = list(items)
        if self.threads == 1 or len(items) < 2:
            return [work(item) for item in items]
        return ParallelMap(self._spare, work, items).run()

    def merged(self, shards: Iterable[Iterator[Item]], by: str, descending: bool = False) -> Iterator[Item]:
        """Queries of several shards as one, in the order of an attribute. They start side by side."""
        started = self.parallel(lambda items: chain(list(islice(items, 1)), items), shards)
        return iter(heapq.merge(*started, key=itemgetter(by), reverse=descending))

    def both(self, first: Callable[[], None], second: Callable[[], None]) -> None:
        """`parallel` for two calls on a hot path."""
        other = self._spare.start(second)
        if other is None:
            first()
            return second()
        try:
            return first()
        finally:
            other.result()
