"""A read-through cache that keeps publishers working while the table or KMS behind it is failing."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import MINUTE, Clock

T = TypeVar("T")

STALE_SECONDS = 15 * MINUTE
MAX_ENTRIES = 10_000


class _Entry(NamedTuple, Generic[T]):
    value: T
    loaded_at: float
    checked_at: float


class Cache(Generic[T]):
    """Absence is never cached, so what was just created works at once."""

    def __init__(self, load: Callable[[str], T | None], clock: Clock, fresh_seconds: float) -> None:
        self._load = load
        self._clock = clock
        self._fresh_seconds = fresh_seconds
        self._entries: dict[str, _Entry[T]] = {}

    def get(self, name: str, *, fresh: bool = False) -> T | None:
        """With `fresh` it is read again however young it is, unless reading has just failed."""
        entry = self._entries.get(name)
        now = self._clock.now()
        if entry is None or now - entry.loaded_at >= STALE_SECONDS:
            return self.reload(name)
        failing = entry.checked_at > entry.loaded_at
        if now - entry.checked_at < self._fresh_seconds and (failing or not fresh):
            return entry.value
        try:
            return self.reload(name)
        except AWS_FAILURES:
            # Noting the try spares the next callers the wait for the same failure.
            self._entries[name] = entry._replace(checked_at=now)
            return entry.value

    def forget(self, name: str) -> None:
        self._entries.pop(name, None)

    def reload(self, name: str) -> T | None:
        now = self._clock.now()
        value = self._load(name)
        self._entries.pop(name, None)
        if value is not None:
            if len(self._entries) >= MAX_ENTRIES:
                del self._entries[next(iter(self._entries))]
            self._entries[name] = _Entry(value, now, now)
        return value
