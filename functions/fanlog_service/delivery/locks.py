"""What only one invocation of `push` may do at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.items import Key
from fanlog_service.aws.queues import Received
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.transitions import CONFIRMATION_SECONDS
from fanlog_service.topology import DELIVERIES_TABLE, PUSH

MAX_WAIT_SECONDS = 15


class DeliveryLocks:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)

    def lock_confirmation(self, subscription: Subscription, request: Received) -> bool:
        """Two runs of the reconciler may each queue a round's request, and an endpoint that is asked twice
        finds the token used. So the first request keeps the round, through all of its retries."""
        key = Key(f"ASKER#{subscription.id}", str(subscription.confirmation_round))
        values = {"ttl": int(subscription.confirmation_asked_at + CONFIRMATION_SECONDS)}
        return self._table.try_lock(key, request.message_id, self._platform.clock.now(), values)

    @contextmanager
    def sending(self, subscription: Subscription) -> Iterator[bool]:
        """Yields whether this invocation may send. A mapping cannot be held to fewer than two invocations,
        so `maxConcurrency: 1` needs a lock."""
        if subscription.policy.max_concurrency > 1:
            yield True
            return
        key, holder = Key(f"TURN#{subscription.id}"), random_hex(self._platform.rng, 16)
        if not self._wait_for(key, holder):
            yield False
            return
        try:
            yield True
        finally:
            # It expires with the invocation's time limit, so failing to release it only delays the next.
            with suppress(*AWS_FAILURES):
                self._table.unlock(key, holder)

    def _wait_for(self, key: Key, holder: str) -> bool:
        clock = self._platform.clock
        give_up_at = clock.now() + MAX_WAIT_SECONDS
        while (now := clock.now()) < give_up_at:
            expires = now + PUSH.timeout_seconds
            if self._table.try_lock(key, holder, now, {"expires": expires, "ttl": int(expires) + 1}):
                return True
            clock.sleep(0.5)
        return False
