"""What one execution environment has seen of each subscription in the last few seconds."""

from collections import Counter

WINDOW_SECONDS = 10


class RecentCounts:
    def __init__(self) -> None:
        self._window = 0.0
        self._counts: Counter[str] = Counter()

    def add(self, subscription_id: str, amount: int, now: float) -> int:
        """Return the sum so far in this window."""
        if now - self._window >= WINDOW_SECONDS:
            self._window, self._counts = now, Counter()
        self._counts[subscription_id] += amount
        return self._counts[subscription_id]
