from collections.abc import Callable
from pathlib import Path
from random import Random

from fanlog.broker.embedded.database import Database
from fanlog.broker.embedded.dead_letters import DeadLetterStore
from fanlog.broker.embedded.log import Log
from fanlog.broker.embedded.subscriptions import SubscriptionStore
from fanlog.broker.embedded.topics import TopicStore
from fanlog.broker.embedded.waiters import Waiters

SWEEP_SECONDS = 60


class Stores:
    """Everything on one connection."""

    def __init__(self, path: Path | None, now: Callable[[], float]) -> None:
        self.now = now
        self.shared = path is not None
        """Whether other processes may write too."""
        self.rng = Random()
        self.database = Database(path)
        self.topics = TopicStore(self.database)
        self.log = Log(self.database, self.rng)
        self.subscriptions = SubscriptionStore(self.database)
        self.dead_letters = DeadLetterStore(self.database, self.rng)
        self.waiters = Waiters.of(path)
        self.lingering: dict[str, float] = {}
        """By subscription: until when its next pull lets messages gather."""
        self._swept_at = 0.0

    def sweep_if_due(self) -> None:
        """Publishes and pulls call this, so that no thread of its own is needed."""
        if abs((now := self.now()) - self._swept_at) >= SWEEP_SECONDS:
            self._swept_at = now
            self.database.write(lambda: self.log.sweep(now), synced=False)
