"""Which routes an `sms` subscription may send through."""

from fanlog_service.errors import Conflict, Invalid, NotFound
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore

_LOOP = "each text's receipts would send more texts"


def route_fault(route: CarrierRoute, subscription: Subscription) -> str | None:
    """Asked again for each message, since two changes that race can each pass its own check."""
    if route.send is None:
        return "has no `send`"
    if route.settings.status_topic_id == subscription.topic_id:
        return f"has this topic as its statusTopicId, so {_LOOP}"
    return None


class SendingRules:
    def __init__(self, platform: Platform) -> None:
        self._routes = CarrierRouteStore(platform)
        self._subscriptions = SubscriptionStore(platform)

    def check_subscription(self, subscription: Subscription) -> None:
        for route_id in subscription.settings.route_ids:
            try:
                route = self._routes.owned(route_id, subscription.account_id)
            except NotFound as error:
                raise Invalid(f"routeIds: {error}") from None
            if fault := route_fault(route, subscription):
                raise Invalid(f"routeIds: the route {route_id} {fault}")

    def check_status_topic(self, route_id: str, topic_id: str) -> None:
        for subscription in self._subscriptions.of_topic(topic_id):
            if route_id in subscription.settings.route_ids:
                raise Conflict(
                    f"statusTopicId: its subscription {subscription.id} sends through this route, so {_LOOP}"
                )
