"""Subscriptions: creating, confirming and changing them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from msgspec import UNSET, UnsetType

from fanlog.client.deliveries import MessageState
from fanlog.client.publishing import Draft
from fanlog.client.session import Capability, flag, route
from fanlog.client.topics import as_topic_id
from fanlog.records import (
    Attributes,
    Json,
    Position,
    Record,
    Settings,
    changes,
    equal_apart_from,
    position_json,
    stated,
)

FilterScope = Literal["attributes", "body"]
ConfirmBy = Literal["link", "reply"]
Unhealthy = Literal["failing", "disabled", "paused", "pending"]


class DeliveryPolicy(Settings, frozen=True, kw_only=True):
    timeout_seconds: int | None = None
    retry_delays_seconds: Sequence[int | float] | None = None
    guarantee: Literal["atLeastOnce", "atMostOnce"] | None = None
    on_exhausted: Literal["deadLetter", "block"] | None = None
    max_concurrency: int | None = None
    max_backlog: int | None = None
    overflow: Literal["deadLetter", "dropNewest", "dropOldest"] | None = None
    raw: bool | None = None
    content_type: str | None = None
    max_deliveries: int | None = None
    max_per_second: int | None = None


class RedrivePolicy(Settings, frozen=True):
    dlq: str


class PartitionProgress(Record, frozen=True):
    partition: int
    committed_offset: int
    end_offset: int


class Progress(Record, frozen=True):
    """`dead_lettered` is a lifetime count. If `dead_letters_waiting` is capped, more may wait."""

    backlog: int = 0
    delivered: int = 0
    failed: int = 0
    dropped: int = 0
    dead_lettered: int = 0
    partitions: list[PartitionProgress] | None = None
    dead_letters_waiting: int = 0
    dead_letters_waiting_capped: bool = False


class Subscription(Record, frozen=True, kw_only=True):
    """A subscription's settings. `get_subscription` fills in `progress`, as does a list with `expand`."""

    subscription_id: str
    topic_id: str
    account_id: str
    protocol: str
    endpoint: str | None = None
    status: str
    status_reason: str | None = None
    external_id: str | None = None
    filter_policy: dict[str, Any] | None = None
    filter_scope: str | None = None
    delivery_policy: DeliveryPolicy | None = None
    redrive_policy: RedrivePolicy | None = None
    header_names: list[str] | None = None
    events_topic_id: str | None = None
    route_ids: list[str] | None = None
    failing_since: datetime | None = None
    breaker_open: bool = False
    created_at: datetime
    progress: Progress | None = None
    warnings: tuple[str, ...] = ()
    sns_arn: str | None = None
    """Set if it was made through SNS's protocol, and so gets SNS's envelopes."""
    event_types: list[str] | None = None
    """None means all of them."""
    confirm_by: str | None = None
    portal: bool = False
    """Whether the topic's portal tokens can see and change it."""
    pending_endpoint: str | None = None
    """The URL that replaces `endpoint` once it confirms."""
    confirmation_error: str | None = None
    confirmation_sent: bool = False
    """Whether the endpoint that is to confirm has answered its confirmation request with a 2xx."""
    confirmation_expires_at: datetime | None = None
    stopped_at: datetime | None = None
    """When it was paused or disabled."""
    topic_name: str | None = None
    health: str | None = None
    """`healthy`, `failing`, `disabled`, `paused` or `pending`."""
    revision: str | None = None
    """Changes with the settings or the endpoint. See `update_subscription`."""
    delivery: MessageState | None = None

    @property
    def id(self) -> str:
        return self.subscription_id


class Subscribed(Record, frozen=True):
    """The reply to `subscribe`. `get_secret` returns the signing secret again."""

    subscription_id: str
    status: str
    signing_secret: str | None = None
    warnings: tuple[str, ...] = ()
    created: bool | None = None
    """False if it existed already. Equality leaves out this and `confirmation_requested`."""
    confirmation_requested: bool | None = None
    """Whether this call sends the endpoint a confirmation request."""

    @property
    def id(self) -> str:
        return self.subscription_id

    def __eq__(self, other: object) -> bool:
        return equal_apart_from(self, other, "created", "confirmation_requested")

    def __hash__(self) -> int:
        return hash(self.subscription_id)

    def __repr__(self) -> str:
        return f"Subscribed(subscription_id={self.subscription_id!r}, status={self.status!r})"


class _Status(Record, frozen=True):
    status: str


class _Secret(Record, frozen=True):
    signing_secret: str


class FilterVerdict(Record, frozen=True):
    """Without a match, `reason` is `keys`, `bodyNotJson` or `noAttributes`, and `keys` failed."""

    match: bool
    reason: str | None = None
    keys: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.match


class Subscriptions(Capability):
    def subscribe(
        self,
        topic_id: str,
        endpoint: str | None = None,
        *,
        protocol: str | None = None,
        filter_policy: Json | None = None,
        filter_scope: FilterScope | None = None,
        delivery_policy: DeliveryPolicy | Json | None = None,
        redrive_policy: RedrivePolicy | Json | None = None,
        start_from: Position | None = None,
        external_id: str | None = None,
        signing_secret: str | None = None,
        headers: Mapping[str, str] | None = None,
        events_topic_id: str | None = None,
        route_ids: Sequence[str] | None = None,
        event_types: Sequence[str] | None = None,
        confirm_by: ConfirmBy | None = None,
        portal: bool | None = None,
    ) -> Subscribed:
        """Subscribe a URL, an SQS queue's ARN or a phone number; with no endpoint, a pull subscription.

        `event_types` holds names, or prefixes such as `invoice.*`. With `confirm_by="reply"`, a 2xx answer to
        the confirmation request confirms. `portal` lets the topic's portal tokens see and change it.
        """
        body = stated(
            protocol=protocol or protocol_of(endpoint),
            endpoint=endpoint,
            filterPolicy=filter_policy,
            filterScope=filter_scope,
            deliveryPolicy=delivery_policy,
            redrivePolicy=redrive_policy,
            startFrom=position_json(start_from),
            externalId=external_id,
            signingSecret=signing_secret,
            headers=headers,
            eventsTopicId=events_topic_id,
            routeIds=route_ids,
            eventTypes=event_types,
            confirmBy=confirm_by,
            portal=portal,
        )
        path = route("topics", topic_id, "subscriptions")
        # The service knows a repeat by its endpoint and external id.
        repeatable = bool(endpoint or external_id)
        return self._session.call(
            "POST", path, Subscribed, body, query={"expand": "true"}, repeatable=repeatable
        )

    def confirm(self, token_or_url: str) -> str:
        """Confirm with the `confirmUrl` that the endpoint was sent, or its token. Returns the new status."""
        path, query = route("subscriptions", "confirm"), {"token": _token(token_or_url)}
        return self._session.call("GET", path, _Status, query=query, repeatable=False).status

    def request_confirmation(self, subscription_id: str) -> None:
        """Send the confirmation request again. `Conflict` if nothing is pending; `Throttled` if too soon."""
        path = route("subscriptions", subscription_id, "confirmation")
        self._session.call("POST", path, object, repeatable=False)

    def disable_by_token(self, token_or_url: str) -> None:
        """Act on a notification's `unsubscribeUrl`, which disables the subscription and deletes nothing."""
        query = {"token": _token(token_or_url)}
        self._session.call("POST", route("subscriptions", "unsubscribe"), object, query=query)

    def get_subscription(self, subscription_id: str) -> Subscription:
        return self._session.get(route("subscriptions", subscription_id), Subscription)

    def list_subscriptions(
        self,
        topic_id: str | None = None,
        *,
        external_id: str | None = None,
        search: str | None = None,
        health: Unhealthy | None = None,
        expand: bool = False,
        page_size: int | None = None,
    ) -> Iterator[Subscription]:
        """This account's subscriptions by name, or a topic's: all for its owner, their own for others.

        `external_id`, `search` and `health` find only this account's. `search` is the start of an external
        id, a host or a URL, in any case. `expand` fills in `progress`.
        """
        wanted = stated(externalId=external_id, search=search, health=health)
        whole_account = topic_id is None or bool(wanted)
        path = route("subscriptions") if whole_account else route("topics", topic_id or "", "subscriptions")
        only_topic = as_topic_id(self._session, topic_id) if topic_id is not None and wanted else None
        listed = self._session.pages(
            path, "subscriptions", Subscription, expand=flag(expand), pageSize=page_size, **wanted
        )
        return (each for each in listed if only_topic in (None, each.topic_id))

    def list_deliveries(
        self, topic_id: str, message_id: str, *, page_size: int | None = None
    ) -> Iterator[Subscription]:
        """A topic's subscriptions. This account's own have `delivery`: what became of the message there."""
        path = route("topics", topic_id, "subscriptions")
        return self._session.pages(
            path, "subscriptions", Subscription, messageId=message_id, pageSize=page_size
        )

    def update_subscription(
        self,
        subscription_id: str,
        *,
        filter_policy: Json | UnsetType | None = UNSET,
        filter_scope: FilterScope | UnsetType | None = UNSET,
        delivery_policy: DeliveryPolicy | Json | UnsetType | None = UNSET,
        redrive_policy: RedrivePolicy | Json | UnsetType | None = UNSET,
        headers: Mapping[str, str | None] | UnsetType | None = UNSET,
        events_topic_id: str | UnsetType | None = UNSET,
        route_ids: Sequence[str] | UnsetType = UNSET,
        paused: bool | UnsetType = UNSET,
        endpoint: str | UnsetType = UNSET,
        event_types: Sequence[str] | UnsetType | None = UNSET,
        confirm_by: ConfirmBy | UnsetType = UNSET,
        portal: bool | UnsetType = UNSET,
        if_revision: str | None = None,
    ) -> Subscription:
        """Merge in the stated fields; None clears one. `filter_policy` and lists are replaced whole.

        A new `endpoint` is `pending_endpoint` until it confirms. Stating the present one cancels that change.
        With `if_revision`, it is a `Conflict` if the subscription's `revision` is no longer that.
        """
        body = changes(
            filterPolicy=filter_policy,
            filterScope=filter_scope,
            deliveryPolicy=delivery_policy,
            redrivePolicy=redrive_policy,
            headers=headers,
            eventsTopicId=events_topic_id,
            routeIds=route_ids,
            paused=paused,
            endpoint=endpoint,
            eventTypes=event_types,
            confirmBy=confirm_by,
            portal=portal,
        ) | stated(ifRevision=if_revision)
        path = route("subscriptions", subscription_id)
        # Stating an endpoint again would send it a second confirmation request, and a repeat with a revision
        # would conflict with its own first try.
        repeatable = endpoint is UNSET and if_revision is None
        return self._session.call("PATCH", path, Subscription, body, repeatable=repeatable)

    def pause(self, subscription_id: str) -> Subscription:
        """Stop delivering. The subscription keeps collecting."""
        return self.update_subscription(subscription_id, paused=True)

    def resume(self, subscription_id: str) -> Subscription:
        """Deliver again, whether it was paused or disabled."""
        return self.update_subscription(subscription_id, paused=False)

    def unsubscribe(self, subscription_id: str) -> None:
        """Delete the subscription with its backlog."""
        self._session.delete(route("subscriptions", subscription_id))

    def get_secret(self, subscription_id: str) -> str:
        """The present signing secret. `Forbidden` for a read-only key or token."""
        return self._session.get(route("subscriptions", subscription_id, "secret"), _Secret).signing_secret

    def rotate_secret(
        self, subscription_id: str, signing_secret: str | None = None, *, expire_old: bool = False
    ) -> str:
        """Return the new signing secret. Old ones also sign for 24 hours, unless `expire_old` is set."""
        path = route("subscriptions", subscription_id, "rotate-secret")
        body = stated(signingSecret=signing_secret, expireOld=expire_old or None)
        # Only five old secrets are kept, so repeats could push out the one that the receiver still uses.
        return self._session.call("POST", path, _Secret, body, repeatable=False).signing_secret

    def test_filter(
        self,
        filter_policy: Json,
        *,
        body: str | bytes = "",
        attributes: Attributes | None = None,
        filter_scope: FilterScope | None = None,
    ) -> bool:
        """Whether a message would match the policy. `Invalid` if the policy is."""
        return self.explain_filter(
            filter_policy, body=body, attributes=attributes, filter_scope=filter_scope
        ).match

    def explain_filter(
        self,
        filter_policy: Json,
        *,
        body: str | bytes = "",
        attributes: Attributes | None = None,
        filter_scope: FilterScope | None = None,
    ) -> FilterVerdict:
        """`test_filter`, with the reason why a message would not match."""
        message = Draft(body, attributes=attributes).to_json()
        request = stated(filterPolicy=filter_policy, filterScope=filter_scope, message=message)
        return self._session.call("POST", route("filters", "test"), FilterVerdict, request)


def protocol_of(endpoint: str | None) -> str:
    if endpoint is None:
        return "pull"
    prefixes = {"http://": "http", "arn:": "sqs", "+": "sms"}
    # Anything unrecognised goes as https, for the service to say what is wrong with it.
    return next((name for prefix, name in prefixes.items() if endpoint.lower().startswith(prefix)), "https")


def _token(token_or_url: str) -> str:
    return parse_qs(urlsplit(token_or_url).query).get("token", [token_or_url])[0]
