"""What an endpoint does with a token from one of our requests. The token stands in for a caller."""

import hmac
from collections.abc import Callable
from contextlib import suppress

from fanlog_service.accounts.store import AccountStore
from fanlog_service.errors import Conflict, Invalid, NotFound
from fanlog_service.jobs.model import Job, Step
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.model import ConfirmByReply, Subscription, topic_of
from fanlog_service.subscriptions.secrets import SubscriptionSecrets, subscription_named_by
from fanlog_service.subscriptions.store import Change, FollowUp, SubscriptionStore
from fanlog_service.subscriptions.transitions import after_confirmation_request, awaits_confirmation, disabled
from fanlog_service.topics.model import Topic
from fanlog_service.usecases.start_positions import StartPositions
from fanlog_service.usecases.subscription_editor import SubscriptionEditor

_UNSUBSCRIBED = "the endpoint unsubscribed"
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
            return disabled(subscription, _UNSUBSCRIBED)

        self._events.emit(
            self._change(subscription_named_by(token), disable), "subscription.disabled", _UNSUBSCRIBED
        )

    def _confirm(self, subscription_id: str, check: Callable[[Subscription], None]) -> None:
        starting = False

        def confirmed(subscription: Subscription, topic: Topic) -> Subscription:
            nonlocal starting
            check(subscription)
            if not awaits_confirmation(subscription, self._platform.clock.now()):
                raise NotFound(_BAD_TOKEN)
            starting = subscription.pending
            subscription = self._editor.endpoint_confirmed(subscription)
            return self._starts.confirmed(subscription, topic) if starting else subscription

        self._change(
            subscription_id, confirmed, lambda new: self._starts.catching_up(new) if starting else []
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


def _require_equal(given: str, expected: str) -> None:
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise NotFound(_BAD_TOKEN)
