"""Which routes an `sms` subscription may send through."""

from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.subscriptions.model import Subscription

FEEDBACK_LOOP = "each text's receipts would send more texts"


def route_fault(route: CarrierRoute, subscription: Subscription) -> str | None:
    """Asked again for each message, since two changes that race can each pass its own check."""
    if route.send is None:
        return "has no `send`"
    if route.settings.status_topic_id == subscription.topic_id:
        return f"has this topic as its statusTopicId, so {FEEDBACK_LOOP}"
    return None
