"""Keeps an endpoint from being asked twice to confirm."""

from fanlog_service.aws.items import Key
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.transitions import CONFIRMATION_SECONDS
from fanlog_service.topology import DELIVERIES_TABLE


class ConfirmationLocks:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)

    def lock(self, subscription: Subscription, request_id: str) -> bool:
        """Two runs of the reconciler may each queue a round's request, and an endpoint that is asked twice
        finds the token used. So the first request keeps the round, through all of its retries."""
        key = Key(f"ASKER#{subscription.id}", str(subscription.confirmation_round))
        values = {"ttl": int(subscription.confirmation_asked_at + CONFIRMATION_SECONDS)}
        return self._table.try_lock(key, request_id, self._platform.clock.now(), values)
