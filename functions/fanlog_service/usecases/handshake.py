"""What an endpoint does with a token from one of our requests. The token stands in for a caller."""

import hmac
from collections.abc import Callable
from contextlib import suppress
from math import ceil

from msgspec.structs import replace

from fanlog_service.accounts.store import AccountStore
from fanlog_service.errors import Conflict, Forbidden, Invalid, NotFound, Throttled
from fanlog_service.jobs.model import Job, Step
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.model import ConfirmByReply, Subscription, topic_of
from fanlog_service.subscriptions.secrets import SubscriptionSecrets, subscription_named_by
from fanlog_service.subscriptions.store import Change, FollowUp, SubscriptionStore
from fanlog_service.subscriptions.transitions import (
    CONFIRMATION_SECONDS,
    RESEND_SECONDS,
    UNSUBSCRIBED,
    after_confirmation_request,
    awaits_confirmation,
    disabled,
    has_unsubscribed,
    with_paused,
)
from fanlog_service.topics.model import Topic
from fanlog_service.usecases.start_positions import StartPositions
from fanlog_service.usecases.subscription_editor import SubscriptionEditor

_BAD_TOKEN = "token: it is unknown, used or expired"


class HandshakeUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._accounts = AccountStore(platform)
        self._editor = SubscriptionEditor(platform)
        self._starts = StartPositions(platform, reader)
        self._events = LifecycleEvents(platform)

    def confirm(self, token: str) -> None:
        def check(subscription: Subscription) -> None:
            _require_equal(token, SubscriptionSecrets.open(self._platform.vault, subscription).confirm_token)

        self._confirm(subscription_named_by(token), check)

    def confirm_or_restore(self, token: str, also: Change) -> Subscription:
        """SNS's way: a token works as often as it is used in its two days, and the one that an endpoint got
        on unsubscribing undoes that. `also` may refuse, or change more."""

        def confirmed(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(token, self._editor.secrets(subscription).confirm_token)
            if self._platform.clock.now() - subscription.confirmation_asked_at >= CONFIRMATION_SECONDS:
                raise NotFound(_BAD_TOKEN)
            subscription = also(subscription, topic)
            if subscription.needs_confirming:
                return self._confirmed(subscription, topic)
            return _restored(subscription)

        return self._starting(subscription_named_by(token), confirmed)

    def unsubscribe_restorably(self, token: str, also: Change) -> Subscription:
        """SNS's way: it gets a new token for `confirm_or_restore`, which the caller must send to it."""

        def disable(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(token, self._editor.secrets(subscription).unsubscribe_token)
            subscription = also(subscription, topic)
            _require_open_link(subscription)
            if has_unsubscribed(subscription):
                return subscription
            told = self._editor.with_new_token(subscription)
            return disabled(replace(told, first_confirmation_round=told.confirmation_round), UNSUBSCRIBED)

        return self._disable(token, disable)

    def confirm_listed_queue(self, subscription_id: str) -> Subscription:
        """For a repeated subscribe, once the caller has found its queue on the operator's list."""

        def confirmed(latest: Subscription, topic: Topic) -> Subscription:
            assert latest.sns
            latest = latest.with_settings(
                sns=replace(latest.sns, listed_queue=latest.endpoint, authenticated=True)
            )
            return self._starts.confirmed(latest, topic) if latest.pending else _restored(latest)

        return self._starting(subscription_id, confirmed)

    def invite_back(self, subscription_id: str) -> Subscription:
        """Give an endpoint that has unsubscribed a new token, which the caller must send to it."""

        def invited(latest: Subscription, _: Topic) -> Subscription:
            if not has_unsubscribed(latest):
                return latest
            # Limited as asking again is, and likewise free the first time.
            waited = self._platform.clock.now() - latest.confirmation_asked_at
            if latest.confirmation_round > latest.first_confirmation_round and waited < RESEND_SECONDS:
                raise Throttled("the endpoint has just been asked to confirm", ceil(RESEND_SECONDS - waited))
            return self._editor.with_new_token(latest)

        return self._subscriptions.change(subscription_id, invited)

    def confirm_by_reply(self, task: ConfirmByReply, job: Job) -> Step:
        def check(subscription: Subscription) -> None:
            account = self._accounts.account(subscription.account_id)
            allowed = account and account.may_confirm_by_reply(self._platform.settings)
            wanted = subscription.settings.confirm_by == "reply"
            # A later round may be that of another endpoint, which has not answered.
            if not (allowed and wanted and subscription.confirmation_round == task.round):
                raise NotFound(_BAD_TOKEN)

        try:
            self._confirm(task.subscription_id, check)
        except NotFound:
            return Step(skipped=1)
        except (Conflict, Invalid) as error:
            self._note_refusal(task, str(error))
            return Step(skipped=1)
        return Step(processed=1)

    def unsubscribe(self, token: str) -> None:
        def disable(subscription: Subscription, topic: Topic) -> Subscription:
            _require_equal(
                token, SubscriptionSecrets.open(self._platform.vault, subscription).unsubscribe_token
            )
            _require_open_link(subscription)
            return disabled(subscription, UNSUBSCRIBED)

        self._disable(token, disable)

    def _disable(self, token: str, disable: Change) -> Subscription:
        subscription = self._change(subscription_named_by(token), disable)
        self._events.emit(subscription, "subscription.disabled", UNSUBSCRIBED)
        return subscription

    def _confirmed(self, subscription: Subscription, topic: Topic) -> Subscription:
        moved = self._editor.endpoint_confirmed(subscription)
        return self._starts.confirmed(moved, topic) if subscription.pending else moved

    def _confirm(self, subscription_id: str, check: Callable[[Subscription], None]) -> None:
        def confirmed(subscription: Subscription, topic: Topic) -> Subscription:
            check(subscription)
            if not awaits_confirmation(subscription, self._platform.clock.now()):
                raise NotFound(_BAD_TOKEN)
            return self._confirmed(subscription, topic)

        self._starting(subscription_id, confirmed)

    def _starting(self, subscription_id: str, confirm: Change) -> Subscription:
        """Apply a change that confirms. One that was pending then gets what is already in the log."""
        starting = False

        def noted(subscription: Subscription, topic: Topic) -> Subscription:
            nonlocal starting
            starting = subscription.pending
            return confirm(subscription, topic)

        return self._change(
            subscription_id, noted, lambda new: self._starts.catching_up(new) if starting else []
        )

    def _note_refusal(self, task: ConfirmByReply, why: str) -> None:
        """Nobody is waiting for a reply that would say so."""

        def noted(latest: Subscription, _: Topic) -> Subscription:
            return (
                after_confirmation_request(latest, why) if latest.confirmation_round == task.round else latest
            )

        with suppress(NotFound):
            self._subscriptions.change(task.subscription_id, noted)

    def _change(
        self, subscription_id: str, change: Change, follow_up: FollowUp | None = None
    ) -> Subscription:
        if topic_of(subscription_id) is None:
            raise NotFound(_BAD_TOKEN)
        try:
            return self._subscriptions.change(subscription_id, change, follow_up=follow_up)
        except NotFound:
            # The same words whether or not the subscription exists.
            raise NotFound(_BAD_TOKEN) from None


def _require_open_link(subscription: Subscription) -> None:
    if subscription.sns and subscription.sns.authenticate_on_unsubscribe:
        raise Forbidden("this subscription was confirmed with AuthenticateOnUnsubscribe; sign the request")


def _restored(subscription: Subscription) -> Subscription:
    return with_paused(subscription, False) if has_unsubscribed(subscription) else subscription


def _require_equal(given: str, expected: str) -> None:
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise NotFound(_BAD_TOKEN)
