"""Running an `async` handler from a worker's thread, on the application's event loop."""

import asyncio
import threading
from collections.abc import Coroutine
from contextvars import ContextVar

from fanlog.errors import FanlogError

_LOOK_SECONDS = 0.1
_running_for: ContextVar["LoopRunner | None"] = ContextVar("running_for", default=None)


class Interrupted(FanlogError):
    """A handler's loop cannot finish it. That is no failure of the message."""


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

    @property
    def called_from_handler(self) -> bool:
        return _running_for.get() is self

    def cancel(self) -> None:
        """For a caller that is about to block the loop."""
        self._blocked = True

    def run(self, coroutine: Coroutine[object, object, object]) -> object:
        # The task takes a copy of this thread's context.
        _running_for.set(self)
        if self._cannot_run():
            coroutine.close()
            raise Interrupted("The handler's event loop has stopped")
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        while not ended.wait(_LOOK_SECONDS):
            if self._cannot_run():
                if not self._loop.is_closed():
                    future.cancel()
                raise Interrupted("The handler's event loop has stopped")
        return future.result()

    def _cannot_run(self) -> bool:
        # A loop that is not running may yet be started, unless the worker is to stop.
        idle = self._stopping.is_set() and not self._loop.is_running()
        return self._blocked or idle or self._loop.is_closed()
