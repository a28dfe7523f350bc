"""Keeps a worker's lease alive while its messages are handled, and settles it afterwards."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from fanlog.broker.backend import Lease
from fanlog.errors import Conflict, FanlogError, NotFound

logger = logging.getLogger("fanlog.broker")


class Buffer:
    """How far the handler has got with one pull's messages."""

    def __init__(self, lease: Lease, first_offset: int, last_offset: int) -> None:
        self.handled_through: int | None = None
        self.tried_through = first_offset
        """Later messages use none of their deliveries. The first cannot be taken back."""
        self.redeliver_after = 0
        self.lost = False
        self._lease = lease
        self._last_offset = last_offset
        self._committed_through: int | None = None

    def extend(self, seconds: int) -> None:
        self._lease.extend(seconds)
        self._commit()

    def settle(self) -> None:
        if self.handled_through == self._last_offset:
            # With no offset, the ack also covers what the filter passed over after the last message.
            self._lease.ack()
        else:
            self._commit()
            self._lease.nack(self.redeliver_after, self.tried_through)

    def _commit(self) -> None:
        offset = self.handled_through
        if offset not in (self._committed_through, self._last_offset):
            self._lease.ack(offset, keep_lease=True)
            self._committed_through = offset


class LeaseKeeper:
    """One thread for all of a worker's pulls, since starting one costs more than an embedded pull."""

    def __init__(self, subscription_id: str, seconds: int) -> None:
        self.buffer: Buffer | None = None
        self._subscription_id = subscription_id
        self._seconds = seconds
        self._calling = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="fanlog-lease", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    @contextmanager
    def keeping(self, buffer: Buffer) -> Iterator[None]:
        """Leaving the block commits what was handled, and gives back the rest."""
        self.buffer = buffer
        try:
            yield
        finally:
            with self._calling:
                self._try("settle", Buffer.settle)
                self.buffer = None

    def _keep(self) -> None:
        # Three beats a deadline, so that one can fail.
        while not self._done.wait(self._seconds / 3):
            with self._calling:
                self._try("extend", lambda buffer: buffer.extend(self._seconds))

    def _try(self, verb: str, action: Callable[[Buffer], None]) -> None:
        """No failure here loses a message: what is not committed is handed out again."""
        buffer = self.buffer
        if buffer is None or buffer.lost:
            return
        try:
            action(buffer)
        except FanlogError as error:
            buffer.lost = isinstance(error, Conflict | NotFound)
            logger.warning("Could not %s a lease of %s: %s", verb, self._subscription_id, error)
