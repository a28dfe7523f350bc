"""What a caller states to make or change a subscription."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType, field

from fanlog_service.filtering.policy import Scope
from fanlog_service.log.model import Moment, Position
from fanlog_service.messages.event_types import Patterns
from fanlog_service.subscriptions.model import DEFAULT_DLQ, ConfirmBy, Protocol
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.web.model import Id, JsonObject, Label, Model

Endpoint = Annotated[str, Meta(max_length=2048)]
RouteIds = Annotated[tuple[Id, ...], Meta(min_length=1, max_length=10)]
DlqName = Annotated[str, Meta(pattern=r"^(?!.*\n)[A-Za-z0-9_-][A-Za-z0-9_.-]*$", max_length=128)]


class RedrivePolicy(Model):
    dlq: DlqName = DEFAULT_DLQ


class NewSubscription(Model):
    protocol: Protocol
    endpoint: Endpoint | None = None
    filter_policy: JsonObject | None = None
    filter_scope: Scope | None = None
    delivery_policy: DeliveryPolicy | None = None
    redrive_policy: RedrivePolicy | None = None
    start_from: Position | None = None
    external_id: Label | None = None
    signing_secret: str | None = None
    headers: dict[str, str] | None = None
    events_topic_id: Id | None = None
    route_ids: RouteIds | None = None
    event_types: Patterns | None = None
    confirm_by: ConfirmBy | None = None
    portal: bool | None = None


class SubscriptionPatch(Model):
    """A JSON merge patch, except that `filterPolicy` is replaced whole.

    A new `endpoint` is pending until it confirms, and `headers` that come with it wait for it. Stating the
    present endpoint cancels a pending one. With `ifRevision`, it is a 409 if the subscription's `revision`
    is no longer that.
    """

    filter_policy: JsonObject | UnsetType | None = UNSET
    filter_scope: Scope | UnsetType | None = UNSET
    delivery_policy: JsonObject | UnsetType | None = UNSET
    redrive_policy: JsonObject | UnsetType | None = UNSET
    headers: dict[str, str | None] | UnsetType | None = UNSET
    events_topic_id: Id | UnsetType | None = UNSET
    route_ids: RouteIds | UnsetType = UNSET
    paused: bool | UnsetType = UNSET
    event_types: Patterns | UnsetType | None = UNSET
    endpoint: Endpoint | UnsetType = UNSET
    confirm_by: ConfirmBy | UnsetType | None = UNSET
    portal: bool | UnsetType = UNSET
    if_revision: Id | UnsetType = UNSET


class Seek(Model):
    to: Position


class RedriveRequest(Model):
    """Every stated condition must hold. `from` (inclusive) and `until` are about `deadLetteredAt`."""

    dead_letter_ids: Annotated[list[Id], Meta(min_length=1, max_length=1000)] | None = None
    subscription_id: Id | None = None
    since: Moment | None = field(default=None, name="from")
    until: Moment | None = None
