"""The two routes that an endpoint calls with a token from one of our requests."""

import hmac
from typing import Literal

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
from fanlog_service.web.model import Model
from fanlog_service.web.route import route

_UNSUBSCRIBED = "the endpoint unsubscribed"
_BAD_TOKEN = "token: it is unknown, used or expired"


class TokenQuery(Model):
    token: str


class StatusReply(Model):
    status: Literal["Confirmed", "Disabled"]


class HandshakeRoutes:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._starts = StartPositions(platform, reader)
        self._events = LifecycleEvents(platform)

    @route("GET", "/v1/subscriptions/confirm", access="public")
    def confirm_subscription(self, query: TokenQuery) -> StatusReply:
        """Confirm a subscription. A token works once, for two days."""

        def confirm(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(
                query.token, SubscriptionSecrets.open(self._platform.vault, subscription).confirm_token
            )
            if not awaits_confirmation(subscription, self._platform.clock.now()):
                raise NotFound(_BAD_TOKEN)
            return self._starts.confirmed(subscription, topic)

        self._change(query.token, confirm, self._starts.catching_up)
        return StatusReply("Confirmed")

    @route("POST", "/v1/subscriptions/unsubscribe", access="public")
    def unsubscribe_by_token(self, query: TokenQuery) -> StatusReply:
        """Disable a subscription. Not on GET, which link scanners send."""

        def disable(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(
                query.token, SubscriptionSecrets.open(self._platform.vault, subscription).unsubscribe_token
            )
            return disabled(subscription, _UNSUBSCRIBED)

        self._events.emit(self._change(query.token, disable), "subscription.disabled", _UNSUBSCRIBED)
        return StatusReply("Disabled")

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
