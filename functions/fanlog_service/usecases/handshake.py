"""What an endpoint does with a token from one of our requests. The token stands in for a caller."""

import hmac

from fanlog_service.errors import NotFound
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.model import Subscription, topic_of
from fanlog_service.subscriptions.secrets import SubscriptionSecrets, subscription_named_by
from fanlog_service.subscriptions.store import Change, FollowUp, SubscriptionStore
from fanlog_service.subscriptions.transitions import awaits_confirmation, disabled
from fanlog_service.topics.model import Topic
from fanlog_service.usecases.start_positions import StartPositions

_UNSUBSCRIBED = "the endpoint unsubscribed"
_BAD_TOKEN = "token: it is unknown, used or expired"


class HandshakeUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._starts = StartPositions(platform, reader)
        self._events = LifecycleEvents(platform)

    def confirm(self, token: str) -> None:
        def confirmed(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(token, SubscriptionSecrets.open(self._platform.vault, subscription).confirm_token)
            if not awaits_confirmation(subscription, self._platform.clock.now()):
                raise NotFound(_BAD_TOKEN)
            return self._starts.confirmed(subscription, topic)

        self._change(token, confirmed, self._starts.catching_up)

    def unsubscribe(self, token: str) -> None:
        def disable(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(
                token, SubscriptionSecrets.open(self._platform.vault, subscription).unsubscribe_token
            )
            return disabled(subscription, _UNSUBSCRIBED)

        self._events.emit(self._change(token, disable), "subscription.disabled", _UNSUBSCRIBED)

    def _change(self, token: str, change: Change, follow_up: FollowUp | None = None) -> Subscription:
        subscription_id = subscription_named_by(token)
        if topic_of(subscription_id) is None:
            raise NotFound(_BAD_TOKEN)
        try:
            return self._subscriptions.change(subscription_id, change, follow_up=follow_up)
        except NotFound:
            # The same words whether or not the subscription exists.
            raise NotFound(_BAD_TOKEN) from None


def _require_equal(given: str, expected: str) -> None:
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise NotFound(_BAD_TOKEN)
