"""SNS's `DeliveryPolicy`, of a topic and of a subscription, and the delivery policy that they come to."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from fanlog_service.clock import HOUR
from fanlog_service.sns.query import document
from fanlog_service.subscriptions.policy import MAX_PER_SECOND, DeliveryPolicy
from fanlog_service.web.model import Model, matching

MAX_BYTES = 4 * 1024
# What a subscription starts with. SNS waits longer for a reply, and never blocks a FIFO group for good.
INITIAL = DeliveryPolicy(timeout_seconds=15, on_exhausted="deadLetter")

_Delay = Annotated[int, Meta(ge=1, le=HOUR)]
_Count = Annotated[int, Meta(ge=0, le=100)]

# From the least delay, the most, and a retry's place in the climb. SNS publishes only their curves.
_CLIMBS: dict[str, Callable[[int, int, int, int], float]] = {
    "linear": lambda low, high, step, last: low + (high - low) * step / last,
    "arithmetic": lambda low, high, step, last: low + (high - low) * step * (step + 1) / (last * (last + 1)),
    "geometric": lambda low, high, step, last: float(low * (high / low) ** (step / last)),
    "exponential": lambda low, high, step, last: low + (high - low) * ((1 << step) - 1) / ((1 << last) - 1),
}


class Retries(Model):
    min_delay_target: _Delay
    max_delay_target: _Delay
    num_retries: _Count
    num_no_delay_retries: _Count | None = None
    num_min_delay_retries: _Count | None = None
    num_max_delay_retries: _Count | None = None
    backoff_function: str | None = None

    def __post_init__(self) -> None:
        if self.min_delay_target > self.max_delay_target:
            raise ValueError("minDelayTarget is more than maxDelayTarget")
        if self.backoff_function is not None and self.backoff_function.lower() not in _CLIMBS:
            raise ValueError(f"backoffFunction must be one of {', '.join(_CLIMBS)}")
        if self._climbing < 0:
            raise ValueError("the retries of its phases are more than numRetries")
        if sum(self.delays) > HOUR:
            raise ValueError(
                "its retries take more than an hour; leave it out to get Fanlog's day of retries"
            )

    @property
    def delays(self) -> tuple[int, ...]:
        low, high, last = self.min_delay_target, self.max_delay_target, max(1, self._climbing - 1)
        climb = _CLIMBS[(self.backoff_function or "linear").lower()]
        return (
            *[0] * (self.num_no_delay_retries or 0),
            *[low] * (self.num_min_delay_retries or 0),
            *(round(climb(low, high, step, last)) for step in range(self._climbing)),
            *[high] * (self.num_max_delay_retries or 0),
        )

    @property
    def _climbing(self) -> int:
        phases = (self.num_no_delay_retries, self.num_min_delay_retries, self.num_max_delay_retries)
        return self.num_retries - sum(filter(None, phases))


class Throttle(Model):
    max_receives_per_second: Annotated[int, Meta(ge=1, le=MAX_PER_SECOND)] | None = None


class RequestPolicy(Model):
    header_content_type: Annotated[str, matching(" -~", longest=200)] | None = None


class OfSubscription(Model):
    healthy_retry_policy: Retries | None = None
    sickly_retry_policy: None = None
    throttle_policy: Throttle | None = None
    request_policy: RequestPolicy | None = None
    guaranteed: bool | None = False

    def __post_init__(self) -> None:
        if self.guaranteed:
            raise ValueError("guaranteed can only be false")


class _Defaults(Model):
    default_healthy_retry_policy: Retries | None = None
    default_throttle_policy: Throttle | None = None
    default_request_policy: RequestPolicy | None = None
    disable_subscription_overrides: bool | None = False


class OfTopic(Model):
    http: _Defaults | None = None


def of_subscription(text: str | None) -> OfSubscription:
    return document(text, OfSubscription, "DeliveryPolicy", MAX_BYTES) if text else OfSubscription()


def of_topic(text: str | None) -> _Defaults:
    return (document(text, OfTopic, "DeliveryPolicy", MAX_BYTES).http if text else None) or _Defaults()


def effective(own_text: str | None, topic_text: str | None) -> OfSubscription:
    topic = of_topic(topic_text)
    own = OfSubscription() if topic.disable_subscription_overrides else of_subscription(own_text)
    return OfSubscription(
        healthy_retry_policy=own.healthy_retry_policy or topic.default_healthy_retry_policy,
        throttle_policy=own.throttle_policy or topic.default_throttle_policy,
        request_policy=own.request_policy or topic.default_request_policy,
    )


def applied(policy: DeliveryPolicy, wanted: OfSubscription, before: str | None = None) -> DeliveryPolicy:
    """Only what differs from the policy that was applied `before`, so that the JSON API's edits stay."""
    old = _settings(of_subscription(before)) if before else {}
    return replace(policy, **dict(_settings(wanted).items() - old.items()))


def as_text(wanted: OfSubscription) -> str:
    return _json(wanted)


def _settings(wanted: OfSubscription) -> dict[str, Any]:
    """Where SNS's states no retries, Fanlog's own schedule stands."""
    retries, throttle, request = wanted.healthy_retry_policy, wanted.throttle_policy, wanted.request_policy
    return {
        "retry_delays_seconds": retries.delays if retries else INITIAL.retry_delays_seconds,
        "max_per_second": throttle.max_receives_per_second if throttle else None,
        "content_type": request.header_content_type if request else None,
    }


def as_read_back(text: str) -> str:
    """A subscription's, with the members that SNS adds."""
    return _json({**msgspec.to_builtins(OfSubscription()), **msgspec.json.decode(text)})


def in_force(policy: DeliveryPolicy, wanted: OfSubscription) -> str:
    """`EffectiveDeliveryPolicy`. It goes by the policy itself, which the JSON API can also change."""
    return _json(
        {**_described(policy, wanted.healthy_retry_policy), "sicklyRetryPolicy": None, "guaranteed": False}
    )


def in_force_for_topic(text: str | None) -> str:
    wanted = effective(None, text)
    parts = _described(applied(INITIAL, wanted), wanted.healthy_retry_policy)
    defaults = {f"default{name[0].upper()}{name[1:]}": part for name, part in parts.items() if part}
    return _json(
        {
            "http": {
                **defaults,
                "disableSubscriptionOverrides": bool(of_topic(text).disable_subscription_overrides),
            }
        }
    )


def _described(policy: DeliveryPolicy, stated: Retries | None) -> dict[str, Any]:
    delays = policy.retry_delays_seconds
    retries: dict[str, object] = {
        "minDelayTarget": min(delays, default=0),
        "maxDelayTarget": max(delays, default=0),
        "numRetries": len(delays),
        "numMaxDelayRetries": 0,
        "numNoDelayRetries": 0,
        "numMinDelayRetries": 0,
        "backoffFunction": "exponential",
    }
    if stated and stated.delays == delays:
        given = {name: value for name, value in msgspec.to_builtins(stated).items() if value is not None}
        retries |= {"backoffFunction": "linear", **given}
    return {
        "healthyRetryPolicy": retries,
        "throttlePolicy": policy.max_per_second and {"maxReceivesPerSecond": policy.max_per_second},
        "requestPolicy": {"headerContentType": policy.content_type or "text/plain; charset=UTF-8"},
    }


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
