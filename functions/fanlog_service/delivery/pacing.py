"""`maxPerSecond`. Only the holder of a subscription's lease sends, so one pacer sees every request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from fanlog_service.delivery.blocking import off_loop
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.policy import DeliveryPolicy

# The network moves requests closer together, and the endpoint counts them as they arrive.
MARGIN = 1.1


def interval(policy: DeliveryPolicy) -> float:
    """The least time from the start of one request to that of the next."""
    return MARGIN / policy.max_per_second if policy.max_per_second else 0


class Pacer:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._turns = asyncio.Lock()
        self._next_start = 0.0

    @asynccontextmanager
    async def turn(self, policy: DeliveryPolicy) -> AsyncIterator[float]:
        """Paced requests get ready one at a time. It yields the time at which this one could start."""
        async with self._turns if policy.max_per_second else nullcontext():
            yield max(self._next_start, self._platform.clock.now())

    async def start(self, policy: DeliveryPolicy) -> None:
        """Wait until a request may start, which it then must."""
        if policy.max_per_second:
            await off_loop(self._platform, self.rest)
            self._next_start = self._platform.clock.now() + interval(policy)

    def rest(self) -> None:
        """Wait until the next request could start. A holder does so before it gives up the lease, so that
        the pace depends on no two clocks' agreeing."""
        if (seconds := self._next_start - self._platform.clock.now()) > 0:
            self._platform.clock.sleep(seconds)
