from datetime import datetime
from functools import partial
from typing import Literal

from msgspec import UNSET, UnsetType

from fanlog_service.accounts.model import Caller
from fanlog_service.api.deliveries import MessageState
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.filtering.policy import Scope
from fanlog_service.subscriptions.lookups import Wanted
from fanlog_service.subscriptions.model import Concern, ConfirmBy, Protocol, Status
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.subscriptions.transitions import CONFIRMATION_SECONDS
from fanlog_service.usecases.progress import Progress
from fanlog_service.usecases.subscription_lists import SubscriptionLists
from fanlog_service.usecases.subscription_requests import (
    NewSubscription,
    RedrivePolicy,
    Seek,
    SubscriptionPatch,
)
from fanlog_service.usecases.subscriptions import SubscriptionInfo, SubscriptionUseCases
from fanlog_service.web.model import ExpandQuery, Id, JsonObject, Label, Model, SearchText
from fanlog_service.web.paging import PageQuery, paginate, scope_of
from fanlog_service.web.request import Request


class SubscriptionView(Model, kw_only=True):
    """`progress` comes with a single subscription or with `expand`, and `delivery` with `messageId`.

    Only subscribing gives `signingSecret`. `revision` changes with the settings or the endpoint.

    The `confirmation` fields are about the latest request to an endpoint that has yet to confirm. A portal
    token is not shown `externalId` or `eventsTopicId`.

    One that has an `snsArn` was made through SNS's protocol, and gets SNS's envelopes.
    """

    subscription_id: str
    topic_id: str
    topic_name: str | None
    account_id: str
    protocol: Protocol
    endpoint: str | None
    pending_endpoint: str | None
    external_id: str | None
    portal: bool
    status: Status
    status_reason: str | None
    health: Literal["healthy", "failing", "disabled", "paused", "pending"]
    revision: str
    stopped_at: datetime | None
    confirm_by: ConfirmBy
    confirmation_sent: bool
    confirmation_error: str | None
    confirmation_expires_at: datetime | None
    filter_policy: JsonObject | None
    filter_scope: Scope
    event_types: tuple[str, ...] | None
    delivery_policy: DeliveryPolicy
    redrive_policy: RedrivePolicy
    header_names: tuple[str, ...]
    events_topic_id: str | None
    route_ids: tuple[str, ...]
    failing_since: datetime | None
    breaker_open: bool
    created_at: datetime
    warnings: list[str]
    sns_arn: str | None
    progress: Progress | UnsetType = UNSET
    delivery: MessageState | UnsetType = UNSET
    signing_secret: str | UnsetType = UNSET
    created: bool | UnsetType = UNSET
    confirmation_requested: bool | UnsetType = UNSET

    @classmethod
    def of(cls, caller: Caller, info: SubscriptionInfo) -> "SubscriptionView":
        s = info.subscription
        status, reason = s.effective_status(info.topic)
        expires_at = as_datetime(s.confirmation_asked_at + CONFIRMATION_SECONDS)
        return cls(
            subscription_id=s.id,
            topic_id=s.topic_id,
            topic_name=info.topic.name if info.topic.allows(caller.account.id, "see") else None,
            account_id=s.account_id,
            protocol=s.protocol,
            endpoint=s.endpoint,
            pending_endpoint=s.pending_endpoint.endpoint if s.pending_endpoint else None,
            external_id=None if caller.portal else s.external_id,
            portal=s.portal,
            status=status,
            status_reason=reason,
            health=s.effective_concern(info.topic) or "healthy",
            revision=s.revision,
            stopped_at=as_datetime(s.stopped_at) if s.stopped_at else None,
            confirm_by=s.settings.confirm_by,
            confirmation_sent=s.needs_confirming and s.confirmation_sent,
            confirmation_error=s.confirmation_error if s.needs_confirming else None,
            confirmation_expires_at=expires_at if s.needs_confirming else None,
            filter_policy=s.settings.filter_policy,
            filter_scope=s.settings.filter_scope,
            event_types=s.settings.event_types,
            delivery_policy=s.policy,
            redrive_policy=RedrivePolicy(s.settings.dlq),
            header_names=s.settings.header_names,
            events_topic_id=None if caller.portal else s.settings.events_topic_id,
            route_ids=s.settings.route_ids,
            failing_since=as_datetime(s.health.failing_since) if s.health.failing_since else None,
            breaker_open=s.health.breaker_open,
            created_at=as_datetime(s.created_at),
            warnings=s.warnings,
            sns_arn=s.arn(s.sns.topic_arn) if s.sns else None,
            progress=info.progress,
            delivery=UNSET if info.delivery is UNSET else MessageState.of(info.delivery),
            signing_secret=info.signing_secret,
            created=info.created,
            confirmation_requested=info.confirmation_requested,
        )


class SearchingQuery(PageQuery):
    search: SearchText = ""
    health: Concern | None = None
    expand: bool = False

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.search.strip(), self.health)


class SubscriptionQuery(SearchingQuery):
    external_id: Label | None = None


class TopicSubscriptionQuery(SearchingQuery):
    message_id: Id | None = None

    def __post_init__(self) -> None:
        if self.expand and self.message_id:
            raise ValueError("`expand` and `messageId` each add to every subscription; give one")


class SubscriptionPage(Model):
    subscriptions: list[SubscriptionView]
    next_page_token: str | None


class NewSecret(Model):
    signing_secret: str | None = None
    expire_old: bool = False


class SigningSecret(Model):
    signing_secret: str


class SubscriptionRoutes:
    def __init__(self, subscriptions: SubscriptionUseCases, lists: SubscriptionLists) -> None:
        self._subscriptions = subscriptions
        self._lists = lists

    @route("POST", "/v1/topics/{topicId}/subscriptions", status=201, portal=True)
    def subscribe(
        self, caller: Caller, topic_id: str, body: NewSubscription, query: ExpandQuery, request: Request
    ) -> SubscriptionView:
        """Subscribe to a topic.

        The same endpoint and `externalId` give the same subscription, and send a pending confirmation
        again; a stated setting that differs is a 409. `expand` adds `created`, which is false for a repeat,
        and `confirmationRequested`, which says whether this call sends a request.
        """
        info = self._subscriptions.subscribe(caller, topic_id, body, request.stated_settings())
        if not query.expand:
            info = info._replace(created=UNSET, confirmation_requested=UNSET)
        return SubscriptionView.of(caller, info)

    @route("GET", "/v1/topics/{topicId}/subscriptions", portal=True)
    def list_topic_subscriptions(
        self, caller: Caller, topic_id: str, query: TopicSubscriptionQuery
    ) -> SubscriptionPage:
        """List a topic's subscriptions: all for its owner, and their own for other accounts.

        To the caller's own, `expand` adds `progress`, and `messageId` adds what became of that message as
        `delivery`. With either, a page holds at most 25. `search` and `health` are as on the account's list:
        they find only the caller's own, and a portal token may not use them.
        """
        if any(query.wanted):
            listing = self._lists.own_on_topic(caller, topic_id, query.wanted)
        else:
            listing = self._lists.on_topic(caller, topic_id, query.page_size)
        expand = partial(self._lists.with_progress, caller) if query.expand else None
        if query.message_id:
            expand = partial(self._lists.with_delivery, caller, query.message_id)
        scope, view = (
            scope_of(f"subscriptions {topic_id}", *query.wanted),
            partial(SubscriptionView.of, caller),
        )
        return SubscriptionPage(*paginate(query, caller.tokens, scope, listing, view, expand))

    @route("GET", "/v1/subscriptions")
    def list_subscriptions(self, caller: Caller, query: SubscriptionQuery) -> SubscriptionPage:
        """List the account's subscriptions by name: the `externalId`, or else the endpoint's host.

        `search` is the start of a name, or of a webhook's host or URL, in any case. `externalId` is exact.
        `expand` adds `progress`, and holds a page to 25. A page may be short and still have a next one.
        """
        listing = self._lists.own(caller, query.external_id, query.wanted)
        expand = partial(self._lists.with_progress, caller) if query.expand else None
        scope = scope_of(f"labelled {query.external_id!r}", *query.wanted)
        view = partial(SubscriptionView.of, caller)
        return SubscriptionPage(*paginate(query, caller.tokens, scope, listing, view, expand))

    @route("GET", "/v1/subscriptions/{subscriptionId}", portal=True)
    def get_subscription(self, caller: Caller, subscription_id: str) -> SubscriptionView:
        """Get a subscription's settings, status and progress."""
        return SubscriptionView.of(caller, self._subscriptions.get(caller, subscription_id))

    @route("PATCH", "/v1/subscriptions/{subscriptionId}", portal=True)
    def update_subscription(
        self, caller: Caller, subscription_id: str, body: SubscriptionPatch
    ) -> SubscriptionView:
        """Change a subscription's endpoint, policies or headers, or pause or resume it.

        A new filter applies to the next publish. Messages that are waiting keep the one that they had.
        """
        return SubscriptionView.of(caller, self._subscriptions.update(caller, subscription_id, body))

    @route("DELETE", "/v1/subscriptions/{subscriptionId}", status=204, portal=True)
    def unsubscribe(self, caller: Caller, subscription_id: str) -> None:
        """Delete a subscription and its backlog. Its dead letters stay."""
        self._subscriptions.unsubscribe(caller, subscription_id)

    @route("POST", "/v1/subscriptions/{subscriptionId}/confirmation", status=202, portal=True)
    def request_confirmation(self, caller: Caller, subscription_id: str) -> None:
        """Send the confirmation request again: once at any time, and then once a minute."""
        self._subscriptions.ask_again(caller, subscription_id)

    @route("GET", "/v1/subscriptions/{subscriptionId}/secret", access="write", portal=True)
    def get_secret(self, caller: Caller, subscription_id: str) -> SigningSecret:
        """Get the signing secret. A read-only key or token may not."""
        return SigningSecret(self._subscriptions.reveal_secret(caller, subscription_id))

    @route("POST", "/v1/subscriptions/{subscriptionId}/rotate-secret", portal=True)
    def rotate_secret(self, caller: Caller, subscription_id: str, body: NewSecret) -> SigningSecret:
        """Change the signing secret. The last five that were replaced also sign, each for 24 hours.

        `expireOld` ends them all at once, for a secret that has leaked.
        """
        secret = self._subscriptions.rotate_secret(
            caller, subscription_id, body.signing_secret, body.expire_old
        )
        return SigningSecret(secret)

    @route("POST", "/v1/subscriptions/{subscriptionId}/seek")
    def seek(self, caller: Caller, subscription_id: str, body: Seek) -> SubscriptionView:
        """Move a pull subscription, or a paused FIFO push subscription, to a position.

        It voids every lease, and whatever was queued for the partitions that it moves. A position in one
        partition leaves the others.
        """
        return SubscriptionView.of(caller, self._subscriptions.seek(caller, subscription_id, body.to))
