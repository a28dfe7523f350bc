"""Which of a subscription's settings a portal token may state. A new setting is closed to it until listed."""

from msgspec import UNSET
from msgspec.structs import fields

from fanlog_service.errors import Forbidden
from fanlog_service.subscriptions.model import WEBHOOKS
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.usecases.repeats import Stated
from fanlog_service.usecases.subscription_requests import NewSubscription, SubscriptionPatch

_OPEN = {
    "protocol",
    "endpoint",
    "eventTypes",
    "filterPolicy",
    "filterScope",
    "deliveryPolicy",
    "startFrom",
    "signingSecret",
    "headers",
    "confirmBy",
    "paused",
}
# It is charged to the account's quota.
_CONCURRENCY = "deliveryPolicy.maxConcurrency"


def check_new(wanted: NewSubscription, stated: Stated) -> None:
    if wanted.protocol not in WEBHOOKS:
        raise Forbidden("protocol: a portal token may subscribe only https and http endpoints")
    _check_fields(wanted, None)
    changed = (wanted.delivery_policy or DeliveryPolicy()).max_concurrency != DeliveryPolicy().max_concurrency
    if changed or _CONCURRENCY in (stated or ()):
        raise _closed(_CONCURRENCY)


def check_patch(patch: SubscriptionPatch) -> None:
    _check_fields(patch, UNSET)
    if isinstance(patch.delivery_policy, dict) and "maxConcurrency" in patch.delivery_policy:
        raise _closed(_CONCURRENCY)


def _check_fields(request: NewSubscription | SubscriptionPatch, unstated: object) -> None:
    for field in fields(request):
        if field.encode_name not in _OPEN and getattr(request, field.name) is not unstated:
            raise _closed(field.encode_name)


def _closed(name: str) -> Forbidden:
    return Forbidden(f"{name}: a portal token may not set it")
