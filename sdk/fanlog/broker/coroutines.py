"""Running an `async` handler from a worker's thread, on the application's event loop."""

import asyncio
import threading
from collections.abc import Coroutine

from fanlog.errors import FanlogError

_LOOK_SECONDS = 0.1


class Interrupted(FanlogError):
    """A handler's loop cannot finish it. That is no failure of the message."""

    def __init__(self) -> None:
        super().__init__("The handler's event loop has stopped")


class LoopRunner:
    def __init__(self, loop: asyncio.AbstractEventLoop, stopping: threading.Event) -> None:
        self._loop = loop
        self._stopping = stopping
        self._blocked = False

    @property
    def called_from_loop(self) -> bool:
        """Whether waiting for the handler here would keep it from running."""
        try:
            return asyncio.get_running_loop() is self._loop
        except RuntimeError:
            return False

    def cancel(self) -> None:
        """For a caller that is about to block the loop."""
        self._blocked = True

    def run(self, coroutine: Coroutine[object, object, object]) -> object:
        async def unless_cancelled() -> object:
            # A task that is cancelled before it exists still takes its first step.
            if self._blocked:
                coroutine.close()
                raise Interrupted
            return await coroutine

        if self._cannot_run():
            coroutine.close()
            raise Interrupted
        future = asyncio.run_coroutine_threadsafe(unless_cancelled(), self._loop)
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        while not ended.wait(_LOOK_SECONDS):
            if self._cannot_run():
                if not self._loop.is_closed():
                    future.cancel()
                raise Interrupted
        return future.result()

    def _cannot_run(self) -> bool:
        # A loop that is not running may yet be started, unless the worker is to stop.
        idle = self._stopping.is_set() and not self._loop.is_running()
        return self._blocked or idle or self._loop.is_closed()
