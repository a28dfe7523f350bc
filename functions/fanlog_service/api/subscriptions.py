from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.api.subscription_views import SubscriptionView
from fanlog_service.aws.table import chunks
from fanlog_service.errors import Conflict, Invalid
from fanlog_service.log.model import Position
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.pull.puller import Puller
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import signing_secret
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic, authorize
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases.progress import ProgressReader
from fanlog_service.usecases.start_positions import StartPositions
from fanlog_service.usecases.subscription_editor import SubscriptionEditor
from fanlog_service.usecases.subscription_requests import NewSubscription, SubscriptionPatch
from fanlog_service.web.model import JsonObject, Label, Model
from fanlog_service.web.paging import PageQuery, paginate
from fanlog_service.web.patch import require_same
from fanlog_service.web.request import Request
from fanlog_service.web.route import route

_Entry = tuple[str, SubscriptionView | None]


class SubscriptionQuery(PageQuery):
    external_id: Label | None = None


class SubscriptionPage(Model):
    subscriptions: list[SubscriptionView]
    next_page_token: str | None


class NewSecret(Model):
    signing_secret: str | None = None


class SigningSecret(Model):
    signing_secret: str


class Seek(Model):
    to: Position


class SubscriptionRoutes:
    def __init__(self, platform: Platform, editor: SubscriptionEditor, reader: LogReader) -> None:
        self._rng = platform.rng
        self._editor = editor
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._starts = StartPositions(platform, reader)
        self._puller = Puller(platform, reader)
        self._progress = ProgressReader(platform, reader)

    @route("POST", "/v1/topics/{topicId}/subscriptions", status=201)
    def subscribe(
        self, caller: Caller, topic_id: str, body: NewSubscription, request: Request
    ) -> SubscriptionView:
        """Subscribe to a topic.

        The same endpoint and `externalId` give the same subscription, and send a pending confirmation
        again; a stated setting that differs is a 409.
        """
        topic = self._topics.authorized(topic_id, caller.account_id, "subscribe")
        draft = self._editor.draft(topic, caller.account_id, body)
        subscription = self._subscriptions.create(
            draft, caller.account, self._start, self._starts.catching_up
        )
        view = SubscriptionView.of(subscription, topic)
        if subscription.id != draft.id:
            require_same(request.json(JsonObject), view, "the subscription", whole=("filterPolicy",))
            self._editor.require_same_unshown(subscription, body)
            self._subscriptions.change(subscription.id, lambda latest, _: self._editor.asked_again(latest))
        return replace(view, signing_secret=self._editor.secrets(subscription).signing)

    @route("GET", "/v1/topics/{topicId}/subscriptions")
    def list_topic_subscriptions(self, caller: Caller, topic_id: str, query: PageQuery) -> SubscriptionPage:
        """List a topic's subscriptions: all for its owner, and their own for other accounts."""
        topic = self._topics.authorized(topic_id, caller.account_id, "see")

        def entries(after: str | None) -> Iterable[_Entry]:
            if caller.account_id == topic.owner_id:
                found = self._subscriptions.of_topic(topic_id, after, query.page_size + 1)
                return ((s.id, SubscriptionView.of(s, topic)) for s in found)
            own = self._subscriptions.of_account(caller.account_id, after, topic_id=topic_id)
            return ((position, SubscriptionView.of(s, topic)) for position, s in own)

        return SubscriptionPage(*paginate(query, caller.tokens, f"subscriptions {topic_id}", entries))

    @route("GET", "/v1/subscriptions")
    def list_subscriptions(self, caller: Caller, query: SubscriptionQuery) -> SubscriptionPage:
        """List the account's subscriptions, or those with one `externalId`."""

        def entries(after: str | None) -> Iterator[_Entry]:
            own = self._subscriptions.of_account(caller.account_id, after, external_id=query.external_id)
            for chunk in chunks(own, 50):
                topics = self._topics.get_many(s.topic_id for _, s in chunk)
                for position, s in chunk:
                    topic = topics.get(s.topic_id)
                    yield position, SubscriptionView.of(s, topic) if topic and not topic.deleted else None

        return SubscriptionPage(*paginate(query, caller.tokens, f"labelled {query.external_id!r}", entries))

    @route("GET", "/v1/subscriptions/{subscriptionId}")
    def get_subscription(self, caller: Caller, subscription_id: str) -> SubscriptionView:
        """Get a subscription's settings, status and progress."""
        return self._with_progress(*self._subscriptions.owned(subscription_id, caller.account_id))

    @route("PATCH", "/v1/subscriptions/{subscriptionId}")
    def update_subscription(
        self, caller: Caller, subscription_id: str, body: SubscriptionPatch
    ) -> SubscriptionView:
        """Change a subscription's policies or headers, or pause or resume it."""

        def edit(old: Subscription, topic: Topic) -> Subscription:
            new = self._editor.edited(old, body)
            bound_changes = old.policy.max_backlog not in (None, new.policy.max_backlog)
            if old.pull and bound_changes and topic.allows(caller.account_id, "subscribe"):
                self._puller.apply_overflow(old, topic)
            return new

        _, topic = self._subscriptions.owned(subscription_id, caller.account_id)
        edited = self._subscriptions.change(subscription_id, edit, account=caller.account)
        return self._with_progress(edited, topic)

    @route("DELETE", "/v1/subscriptions/{subscriptionId}", status=204)
    def unsubscribe(self, caller: Caller, subscription_id: str) -> None:
        """Delete a subscription and its backlog. Its dead letters stay."""
        self._subscriptions.owned(subscription_id, caller.account_id)
        self._subscriptions.delete(subscription_id)

    @route("POST", "/v1/subscriptions/{subscriptionId}/rotate-secret")
    def rotate_secret(self, caller: Caller, subscription_id: str, body: NewSecret) -> SigningSecret:
        """Change the signing secret. The old one also signs for 24 hours."""
        self._subscriptions.owned(subscription_id, caller.account_id)
        secret = signing_secret(body.signing_secret, self._rng)
        self._subscriptions.change(subscription_id, lambda latest, _: self._editor.rotated(latest, secret))
        return SigningSecret(secret)

    @route("POST", "/v1/subscriptions/{subscriptionId}/seek")
    def seek(self, caller: Caller, subscription_id: str, body: Seek) -> SubscriptionView:
        """Move a pull subscription, or a paused FIFO push subscription, to a position.

        It voids every lease, and whatever was queued for the partitions that it moves. A position in one
        partition leaves the others.
        """

        def move(subscription: Subscription, topic: Topic) -> Subscription:
            authorize(topic, topic.id, caller.account_id, "subscribe")
            if not (subscription.pull or subscription.fifo):
                raise Invalid("seek is for pull and FIFO subscriptions; use replay for this one")
            if not (subscription.pull or subscription.stopped):
                raise Conflict("a FIFO push subscription must be paused before a seek")
            return self._starts.after_seek(subscription, topic, body.to)

        _, topic = self._subscriptions.owned(subscription_id, caller.account_id)
        moved = self._subscriptions.change(subscription_id, move, follow_up=self._starts.catching_up)
        return self._with_progress(moved, topic)

    def _start(self, draft: Subscription, topic: Topic) -> Subscription:
        if draft.protocol in ("pull", "sms"):
            return self._starts.confirmed(draft, topic)
        self._starts.check(draft, topic)
        return draft

    def _with_progress(self, subscription: Subscription, topic: Topic) -> SubscriptionView:
        view = SubscriptionView.of(subscription, topic)
        return replace(view, progress=self._progress.read(subscription, topic))
