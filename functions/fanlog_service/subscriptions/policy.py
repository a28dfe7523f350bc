"""A subscription's delivery policy."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from fanlog_service.errors import Invalid
from fanlog_service.web.model import Model, matching

MAX_PER_SECOND = 100

_Delay = Annotated[int, Meta(ge=0, le=36_000)]


class DeliveryPolicy(Model):
    timeout_seconds: Annotated[int, Meta(ge=1, le=30)] = 5
    retry_delays_seconds: Annotated[tuple[_Delay, ...], Meta(max_length=100)] = (
        5,
        30,
        300,
        1800,
        7200,
        18_000,
        36_000,
        36_000,
    )
    guarantee: Literal["atLeastOnce", "atMostOnce"] = "atLeastOnce"
    on_exhausted: Literal["deadLetter", "block"] | None = None
    max_concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 100
    max_backlog: Annotated[int, Meta(ge=1, le=1_000_000_000)] | None = None
    overflow: Literal["deadLetter", "dropNewest", "dropOldest"] | None = None
    raw: bool = False
    content_type: Annotated[str, matching(" -~", longest=200)] | None = None
    max_deliveries: Annotated[int, Meta(ge=1, le=1000)] | None = None
    max_per_second: Annotated[int, Meta(ge=1, le=MAX_PER_SECOND)] | None = None

    @property
    def at_most_once(self) -> bool:
        return self.guarantee == "atMostOnce"


def completed(policy: DeliveryPolicy, *, pull: bool, fifo: bool) -> DeliveryPolicy:
    """Fill in the defaults that depend on the kind of subscription, and refuse what it cannot honour."""
    if policy.on_exhausted == "block" and not fifo:
        raise Invalid("deliveryPolicy.onExhausted: only a FIFO topic has groups to block")
    if policy.max_deliveries and not pull:
        raise Invalid("deliveryPolicy.maxDeliveries: it is for pull; push follows retryDelaysSeconds")
    if policy.max_per_second and pull:
        raise Invalid("deliveryPolicy.maxPerSecond: it is for push; a consumer that pulls sets its own pace")
    if policy.overflow and (policy.overflow == "dropOldest") != pull:
        allowed = "dropOldest" if pull else "deadLetter or dropNewest"
        raise Invalid(f"deliveryPolicy.overflow: a {'pull' if pull else 'push'} subscription takes {allowed}")
    bounded: Literal["deadLetter", "dropOldest"] = "dropOldest" if pull else "deadLetter"
    return replace(
        policy,
        on_exhausted=policy.on_exhausted or ("block" if fifo else "deadLetter"),
        overflow=policy.overflow or (bounded if policy.max_backlog else None),
    )
