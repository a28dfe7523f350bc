"""One subscription's worker: pull a buffer's worth, run the handler on each in order, settle."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from math import inf
from typing import NamedTuple

from fanlog.broker.arguments import check_range
from fanlog.broker.backend import Backend, PullOptions
from fanlog.broker.coroutines import Interrupted, LoopRunner
from fanlog.broker.lease import Buffer, LeaseKeeper, logger
from fanlog.broker.message import Message
from fanlog.broker.service import as_backend
from fanlog.client import Client
from fanlog.client.subscriptions import Progress
from fanlog.errors import FanlogError, Invalid, NotFound

_LONGEST_PULL_BACKOFF_SECONDS = 30
_PULL_REPLY_SECONDS = 0.05
_JOIN_LOOK_SECONDS = 0.05

# Tasks, and `asyncio.to_thread`, take it along from the worker's thread.
_handling_for: ContextVar["Consumer | None"] = ContextVar("handling_for", default=None)


class Pace(NamedTuple):
    buffer_size: int
    poll_seconds: int
    ack_deadline_seconds: int
    retry_delays_seconds: Sequence[int]

    def check(self) -> None:
        check_range("buffer_size", self.buffer_size, 1, 100)
        check_range("ack_deadline_seconds", self.ack_deadline_seconds, 1, 3600)
        if not self.retry_delays_seconds:
            raise ValueError("A subscription needs at least one retry delay")
        for delay in self.retry_delays_seconds:
            check_range("retry_delays_seconds", delay, 0, 3600)


class Consumer:
    """A running handler. `error` says why it stopped, if it was not asked to."""

    def __init__(
        self,
        client: Client | Backend,
        subscription_id: str,
        handler: Callable[[Message], object],
        pace: Pace,
        *,
        topic_id: str,
        topic: str,
        name: str,
        at_most_once: bool,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.subscription_id = subscription_id
        self.topic_id = topic_id
        self.topic = topic
        self.name = name
        self.error: BaseException | None = None
        self._backend = as_backend(client)
        self._handler = handler
        self._pace = pace
        self.at_most_once = at_most_once
        self._stopping = threading.Event()
        self._abandoning = threading.Event()
        self._runner = loop and LoopRunner(loop, self._stopping)
        self._keeper = LeaseKeeper(subscription_id, pace.ack_deadline_seconds)
        self._is_async = inspect.iscoroutinefunction(handler)
        self._in_hand: list[Message] = []
        self._stopping_another = False
        self._in_use = ExitStack()
        self._in_use.enter_context(self._backend.kept_open())
        self._worker = threading.Thread(target=self._run, name=f"fanlog-{topic}-{name}", daemon=True)
        self._worker.start()

    @property
    def running(self) -> bool:
        return self._worker.is_alive()

    @property
    def needs_this_thread(self) -> bool:
        """Whether the caller is on the event loop that its handler runs on."""
        return bool(self._is_async and self._runner and self._runner.called_from_loop)

    @contextmanager
    def discarding_buffer(self) -> Iterator[None]:
        """For a call that voids its lease: it handles no more of what it had in hand before."""
        buffer, in_hand = self._keeper.buffer, self._in_hand
        yield
        if buffer:
            buffer.lost = True
        elif self.at_most_once:
            in_hand.clear()

    def progress(self) -> Progress:
        return self._backend.progress(self.subscription_id)

    def caught_up(self) -> Progress | None:
        """Its progress, if it has no backlog and nothing in hand."""
        progress = self.progress()
        if self.at_most_once and not progress.backlog:
            # The backlog empties at the pull, a moment before the worker has the messages.
            time.sleep(_PULL_REPLY_SECONDS)
            return None if self._in_hand else progress
        return None if progress.backlog else progress

    def request_stop(self) -> None:
        """Pull no more, and return at once."""
        self._stopping.set()
        self._backend.interrupt(self.topic_id)

    def stop(self, timeout: float | None = None) -> bool:
        """Finish what is in hand and stop; the subscription keeps collecting. False if `timeout` ran out.

        In that case the running handler is left to finish, and the rest of the buffer is given back. A call
        from the handler's own event loop cannot wait for it, so it cancels the handler.
        """
        self.request_stop()
        caller = _handling_for.get()
        if caller is not self and not self._backend.blocks_workers():
            if self._runner and self._runner.called_from_loop:
                self._runner.cancel()
            if caller:
                caller._wait_for(self, timeout)
            else:
                self._worker.join(timeout)
        if self.running:
            self._abandoning.set()
        return not self.running

    def _wait_for(self, other: "Consumer", timeout: float | None) -> None:
        """Two handlers that stop each other must not both wait."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        self._stopping_another = True
        try:
            while other.running and not other._stopping_another and time.monotonic() < deadline:
                other._worker.join(_JOIN_LOOK_SECONDS)
        finally:
            self._stopping_another = False

    def _run(self) -> None:
        _handling_for.set(self)
        with self._in_use, self._keeper:
            self._work()

    def _work(self) -> None:
        backoff = 1
        while not self._stopping.is_set():
            try:
                self._pull_and_handle()
                backoff = 1
            except (NotFound, Invalid, Interrupted) as error:
                self._end(error)
            except FanlogError as error:
                logger.warning("%s cannot pull, and tries again in %d s: %s", self, backoff, error)
                self._stopping.wait(backoff)
                backoff = min(backoff * 2, _LONGEST_PULL_BACKOFF_SECONDS)
            except BaseException as error:  # Such as sys.exit() in a handler, which would pass unseen.
                self._end(error)

    def _end(self, error: BaseException) -> None:
        if not self._stopping.is_set():
            self.error = error
            logger.error("%s has stopped: %r", self, error)
        self._stopping.set()

    def _pull_and_handle(self) -> None:
        pace = self._pace
        options = PullOptions(pace.buffer_size, pace.poll_seconds, pace.ack_deadline_seconds)
        messages, lease, skipped = self._backend.pull(
            self.subscription_id, self.topic, options, self._stopping
        )
        if not messages:
            return
        self._in_hand = messages
        try:
            if skipped:
                logger.warning("%s missed %d messages to retention or overflow", self, skipped)
            if self.at_most_once or lease is None:
                # The pull itself committed these, so none can be retried or given back.
                for message in messages:
                    self._handled(message)
            else:
                with self._keeper.keeping(buffer := Buffer(lease, messages[0].offset, messages[-1].offset)):
                    self._handle_in_order(messages, buffer)
        finally:
            self._in_hand = []

    def _handle_in_order(self, messages: Sequence[Message], buffer: Buffer) -> None:
        delays = self._pace.retry_delays_seconds
        for message in messages:
            if buffer.lost or self._abandoning.is_set():
                return
            buffer.tried_through = message.offset
            if not self._handled(message):
                buffer.redeliver_after = delays[min(message.deliveries, len(delays)) - 1]
                return
            buffer.handled_through = message.offset

    def _handled(self, message: Message) -> bool:
        try:
            result = self._handler(message)
            if inspect.iscoroutine(result):
                self._is_async = True
                # Left unawaited, it would be acknowledged without having run.
                result = self._runner.run(result) if self._runner else asyncio.run(result)
        except Interrupted:
            raise
        except (Exception, asyncio.CancelledError):
            logger.exception("%s raised on message %s", self, message.id)
            return False
        return result is not False

    def __repr__(self) -> str:
        return f"Consumer({self.topic!r}, {self.name!r})"
