"""Which of a subscription's settings a portal token may state. A new setting is closed to it until listed."""

from msgspec import UNSET, json
from msgspec.structs import fields

from fanlog_service.errors import Forbidden, Invalid
from fanlog_service.subscriptions.model import WEBHOOKS
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.usecases.repeats import Stated
from fanlog_service.usecases.subscription_requests import NewSubscription, SubscriptionPatch
from fanlog_service.web.model import JsonObject

# The account pays for the filters that edits replace, and for each retry.
MAX_FILTER_BYTES = 8 * 1024
MAX_RETRIES = 10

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
    "ifRevision",
}
# It is charged to the account's quota.
_CONCURRENCY = "deliveryPolicy.maxConcurrency"


def check_new(wanted: NewSubscription, stated: Stated) -> None:
    if wanted.protocol not in WEBHOOKS:
        raise Forbidden("protocol: a portal token may subscribe only https and http endpoints")
    _check_fields(wanted, None)
    _check_sizes(wanted.filter_policy, wanted.delivery_policy and wanted.delivery_policy.retry_delays_seconds)
    changed = (wanted.delivery_policy or DeliveryPolicy()).max_concurrency != DeliveryPolicy().max_concurrency
    if changed or _CONCURRENCY in (stated or ()):
        raise _closed(_CONCURRENCY)


def check_patch(patch: SubscriptionPatch) -> None:
    _check_fields(patch, UNSET)
    policy = patch.delivery_policy or {}
    if "maxConcurrency" in policy:
        raise _closed(_CONCURRENCY)
    _check_sizes(patch.filter_policy or None, policy.get("retryDelaysSeconds"))


def _check_sizes(filter_policy: JsonObject | None, retry_delays: object) -> None:
    if len(json.encode(filter_policy)) > MAX_FILTER_BYTES:
        raise Invalid(f"filterPolicy: the limit for a portal token is {MAX_FILTER_BYTES:,} bytes")
    if isinstance(retry_delays, list | tuple) and len(retry_delays) > MAX_RETRIES:
        raise Invalid(
            f"deliveryPolicy.retryDelaysSeconds: the limit for a portal token is {MAX_RETRIES} retries"
        )


def _check_fields(request: NewSubscription | SubscriptionPatch, unstated: object) -> None:
    for field in fields(request):
        if field.encode_name not in _OPEN and getattr(request, field.name) is not unstated:
            raise _closed(field.encode_name)


def _closed(name: str) -> Forbidden:
    return Forbidden(f"{name}: a portal token may not set it")
