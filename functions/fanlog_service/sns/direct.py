"""What `push` sends for SNS's protocol past a subscription's queue, and tries again by a timer."""

import asyncio

from msgspec.structs import replace

from fanlog_service.deadletters.store import DeadLetterQueue
from fanlog_service.delivery.rules import Wait, after_confirmation
from fanlog_service.delivery.slots import WorkerSlots
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import DirectDeadLetters, DirectInvitation, SnsDirect
from fanlog_service.queues.waking import DIRECT_RETRY_SECONDS, Waker
from fanlog_service.sns.transport import SnsTransport
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import has_unsubscribed

# About a day. The dead letters stay in Fanlog's own queue whatever happens.
MAX_COPY_TRIES = 100


class SnsDirectSender:
    def __init__(self, platform: Platform, transport: SnsTransport, loop: asyncio.AbstractEventLoop) -> None:
        self._platform = platform
        self._transport = transport
        self._loop = loop
        self._subscriptions = SubscriptionStore(platform)
        self._slots = WorkerSlots(platform)
        self._waker = Waker(platform)

    def __call__(self, subscription_id: str, envelope: SnsDirect) -> None:
        subscription = self._subscriptions.get(subscription_id)
        if subscription is None:
            return
        secrets = SubscriptionSecrets.open(self._platform.vault, subscription)
        with self._slots.holding(subscription, self._platform.clock.now() + LEASE_SECONDS) as found:
            if not found:
                self._waker.retry_directly(subscription.id, envelope, DIRECT_RETRY_SECONDS)
            elif isinstance(envelope, DirectInvitation):
                self._invite(subscription, secrets, envelope)
            else:
                self._copy(subscription, secrets, envelope)

    def _invite(
        self, subscription: Subscription, secrets: SubscriptionSecrets, invitation: DirectInvitation
    ) -> None:
        if not (has_unsubscribed(subscription) and invitation.round == subscription.confirmation_round):
            return
        sending = self._transport.request_confirmation(subscription, secrets, invitation.kind)
        tries = invitation.tries + 1
        if isinstance(verdict := after_confirmation(tries, self._loop.run_until_complete(sending)), Wait):
            self._waker.retry_directly(subscription.id, replace(invitation, tries=tries), verdict.seconds)

    def _copy(
        self, subscription: Subscription, secrets: SubscriptionSecrets, copy: DirectDeadLetters
    ) -> None:
        """A letter that has been redriven or deleted meanwhile is not copied."""
        arn = subscription.sns and subscription.sns.redrive_queue
        if not arn:
            return None
        letters = DeadLetterQueue(self._platform, subscription.account_id, copy.dlq).get_many(copy.letter_ids)
        for number, letter in enumerate(letters):
            result = self._transport.copy_dead_letter(subscription, secrets, letter.delivery, arn)
            if result.error is None:
                continue
            self._platform.telemetry.log.warning(
                "dead letter not copied", error=result.error, extra=subscription.ids
            )
            if not result.final and copy.tries < MAX_COPY_TRIES:
                left = DirectDeadLetters(
                    copy.dlq, tuple(each.id for each in letters[number:]), copy.tries + 1
                )
                return self._waker.retry_directly(
                    subscription.id, left, DIRECT_RETRY_SECONDS << min(copy.tries, 8)
                )
            self._platform.telemetry.count("DeadLettersNotCopied")
        return None
