from math import ceil
from typing import NamedTuple

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.send_limit import SendLimit
from fanlog_service.aws.table import Write
from fanlog_service.errors import Conflict, Invalid, QuotaExceeded, Throttled
from fanlog_service.log.model import Position
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.pull.puller import Puller
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.model import CONFIRMED_AT_ONCE, WEBHOOKS, SnsSettings, Subscription
from fanlog_service.subscriptions.portal_list import MAX_FOR_TOKENS, PortalFull
from fanlog_service.subscriptions.secrets import signing_secret
from fanlog_service.subscriptions.store import Change, SubscriptionStore
from fanlog_service.subscriptions.transitions import RESEND_SECONDS, may_ask_again
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import portal_settings, rights
from fanlog_service.usecases.cutover import Cutover
from fanlog_service.usecases.progress import Progress, ProgressReader
from fanlog_service.usecases.repeats import Stated
from fanlog_service.usecases.start_positions import StartPositions
from fanlog_service.usecases.subscription_editor import SubscriptionEditor
from fanlog_service.usecases.subscription_requests import NewSubscription, SubscriptionPatch
from fanlog_service.usecases.tracing import Trace


class SubscriptionInfo(NamedTuple):
    subscription: Subscription
    topic: Topic
    progress: Progress | UnsetType = UNSET
    signing_secret: str | UnsetType = UNSET
    created: bool | UnsetType = UNSET
    confirmation_requested: bool | UnsetType = UNSET
    delivery: Trace | UnsetType = UNSET


class SubscriptionUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._rng = platform.rng
        self._clock = platform.clock
        self._send_limit = SendLimit(platform)
        self._editor = SubscriptionEditor(platform)
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._starts = StartPositions(platform, reader)
        self._filters = FilterHistory(platform)
        self._cutover = Cutover(platform)
        self._puller = Puller(platform, reader)
        self._progress = ProgressReader(platform, reader)

    def subscribe(
        self,
        caller: Caller,
        topic_id: str,
        wanted: NewSubscription,
        stated: Stated = None,
        sns: SnsSettings | None = None,
    ) -> SubscriptionInfo:
        def start(draft: Subscription, latest: Topic) -> Subscription:
            rights.topic(caller, "subscribe", topic_id, latest)
            if draft.protocol in CONFIRMED_AT_ONCE or (sns and sns.listed_queue):
                return self._starts.confirmed(draft, latest)
            self._starts.check(draft, latest)
            return draft

        topic = rights.topic(caller, "subscribe", topic_id, self._topics.get(topic_id))
        if caller.portal:
            portal_settings.check_new(wanted, stated)
        draft = self._editor.draft(caller, topic, wanted, sns)
        self._send_limit.admit(caller, "confirmations")
        subscription = self._create(caller, draft, start)
        created, asked = subscription.id == draft.id, subscription.pending
        if not created:
            rights.still_visible(caller, subscription)
            if caller.portal and wanted.headers and not subscription.chosen_by_token:
                # To compare them would let a customer try guesses at the owner's.
                raise Conflict("headers: the subscription already exists; edit it to change its headers")
            self._editor.require_repeat(subscription, wanted, stated)
            latest = self._subscriptions.change(
                subscription.id, lambda s, _: s if s.pending_endpoint else self._editor.asked_again(s)
            )
            asked = latest.confirmation_round > subscription.confirmation_round
        return SubscriptionInfo(
            subscription,
            topic,
            signing_secret=self._editor.secrets(subscription).signing,
            created=created,
            confirmation_requested=asked,
        )

    def get(self, caller: Caller, subscription_id: str) -> SubscriptionInfo:
        found = rights.subscription(caller, "read", subscription_id, self._subscriptions)
        return self._with_progress(*found)

    def get_repeated(
        self, caller: Caller, topic: Topic, wanted: NewSubscription, sns: SnsSettings
    ) -> Subscription | None:
        """The caller's subscription that this request would repeat."""
        return self._subscriptions.same_as(self._editor.draft(caller, topic, wanted, sns))

    def update(self, caller: Caller, subscription_id: str, patch: SubscriptionPatch) -> SubscriptionInfo:
        return self._with_progress(*self.edit(caller, subscription_id, patch))

    def edit(
        self,
        caller: Caller,
        subscription_id: str,
        patch: SubscriptionPatch,
        also: Change = lambda new, _: new,
    ) -> tuple[Subscription, Topic]:
        """`also` changes what `patch` has no field for."""
        replaced_filter: list[Write] = []

        def edit(old: Subscription, topic: Topic) -> Subscription:
            rights.still_visible(caller, old)
            if patch.if_revision is not UNSET and patch.if_revision != old.revision:
                raise Conflict("ifRevision: the subscription has been changed since that revision was read")
            new = also(self._editor.edited(caller, old, patch), topic)
            if new.pending_endpoint and new.pending_endpoint != old.pending_endpoint:
                # Confirming asks too, but by then nobody may be there to be told.
                self._subscriptions.require_unique(new.at_pending_endpoint(), "endpoint")
            replaced_filter.clear()
            if not old.pending and old.settings.filter_identity != new.settings.filter_identity:
                since = self._cutover.choose(max(old.settings.filter_since, old.start.placed_at))
                replaced_filter.append(self._filters.keeping(old, since, topic))
                new = new.with_settings(filter_since=since)
            bound_changes = old.policy.max_backlog not in (None, new.policy.max_backlog)
            if old.pull and bound_changes and rights.may_read(caller, topic):
                self._puller.apply_overflow(old, topic)
            return new

        found, topic = rights.subscription(caller, "write", subscription_id, self._subscriptions)
        if caller.portal:
            portal_settings.check_patch(patch)
        self._send_limit.admit(caller, "edits")
        if patch.endpoint not in (UNSET, found.endpoint) or (
            found.needs_confirming and (patch.endpoint is not UNSET or patch.confirm_by == "reply")
        ):
            self._send_limit.admit(caller, "confirmations")
        edited = self._subscriptions.change(
            subscription_id, edit, account=caller.account, follow_up=lambda _: replaced_filter
        )
        self._cutover.wait_for(edited.settings.filter_since)
        return edited, topic

    def unsubscribe(self, caller: Caller, subscription_id: str) -> None:
        rights.subscription(caller, "write", subscription_id, self._subscriptions)
        self._subscriptions.delete(subscription_id)

    def ask_again(self, caller: Caller, subscription_id: str) -> None:
        def asked(latest: Subscription, _: Topic) -> Subscription:
            now = self._clock.now()
            if not latest.needs_confirming:
                raise Conflict("the subscription has no endpoint that is waiting to be confirmed")
            if not may_ask_again(latest, now):
                wait = ceil(latest.confirmation_asked_at + RESEND_SECONDS - now)
                raise Throttled(f"the endpoint has just been asked; ask again in {wait} s", wait)
            return self._editor.asked_again(latest)

        rights.subscription(caller, "write", subscription_id, self._subscriptions)
        self._send_limit.admit(caller, "confirmations")
        self._subscriptions.change(subscription_id, asked)

    def reveal_secret(self, caller: Caller, subscription_id: str) -> str:
        """It counts as a write, since whoever has the secret can sign as we do."""
        subscription, _ = rights.subscription(caller, "write", subscription_id, self._subscriptions)
        return self._editor.secrets(subscription).signing

    def rotate_secret(
        self, caller: Caller, subscription_id: str, imported: str | None, expire_old: bool
    ) -> str:
        rights.subscription(caller, "write", subscription_id, self._subscriptions)
        secret = signing_secret(imported, self._rng)
        self._send_limit.admit(caller, "edits")
        self._subscriptions.change(
            subscription_id, lambda latest, _: self._editor.rotated(latest, secret, expire_old)
        )
        return secret

    def seek(self, caller: Caller, subscription_id: str, to: Position) -> SubscriptionInfo:
        def move(subscription: Subscription, topic: Topic) -> Subscription:
            rights.topic(caller, "read", topic.id, topic)
            if not (subscription.pull or subscription.fifo):
                raise Invalid("seek is for pull and FIFO subscriptions; use replay for this one")
            if not (subscription.pull or subscription.stopped):
                raise Conflict("a FIFO push subscription must be paused before a seek")
            return self._starts.after_seek(subscription, topic, to)

        _, topic = rights.subscription(caller, "write", subscription_id, self._subscriptions)
        moved = self._subscriptions.change(subscription_id, move, follow_up=self._starts.catching_up)
        return self._with_progress(moved, topic)

    def _create(self, caller: Caller, draft: Subscription, start: Change) -> Subscription:
        """The new subscription, or the one that it repeats."""
        follow_up = self._starts.catching_up
        if caller.portal is None:
            # To its owner, a subscription is the same one whether or not the portal shows it. But a
            # customer must not get control of one by subscribing the owner's endpoint first.
            twin = replace(draft, portal=not draft.portal)
            same = self._subscriptions.same_as(twin) if draft.protocol in WEBHOOKS else None
            if same and not same.chosen_by_token:
                return self._subscriptions.same_as(draft) or same
            return self._subscriptions.create(draft, caller.account, start, follow_up)
        for visible in self._subscriptions.in_portal(draft.topic_id):
            # Whatever its label, which a token can neither see nor state.
            if visible.endpoint == draft.endpoint:
                return visible
        try:
            return self._subscriptions.create(draft, caller.account, start, follow_up, MAX_FOR_TOKENS)
        except PortalFull:
            raise
        except QuotaExceeded:
            # Its message would tell a customer how many endpoints all the others have.
            raise QuotaExceeded("no more endpoints can be added just now; ask the provider") from None

    def _with_progress(self, subscription: Subscription, topic: Topic) -> SubscriptionInfo:
        return SubscriptionInfo(subscription, topic, self._progress.read(subscription, topic))
