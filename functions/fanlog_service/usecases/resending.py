"""Sending to one subscription on request: a test, one message again, or all that has failed."""

from typing import Annotated

from msgspec import Meta

from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.send_limit import SendLimit
from fanlog_service.deadletters.rivals import RedriveRounds
from fanlog_service.errors import Conflict, Invalid, Unavailable
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.catalogue import Catalogue
from fanlog_service.messages.model import Content, Message, message_id, new_publication_id
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.envelope import DirectTest
from fanlog_service.queues.waking import Waker
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights
from fanlog_service.usecases.recovery import Failures, Recover, Recovery
from fanlog_service.usecases.resender import Resender
from fanlog_service.web.model import Model, Name

MAX_TEST_BYTES = 64 * 1024


class NewTest(Model):
    """`body`, of up to 64 KiB, is by default the event type's example in the catalogue, or else `{}`."""

    event_type: Name | None = None
    body: Annotated[str, Meta(max_length=MAX_TEST_BYTES)] | None = None


class ResendUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._catalogue = Catalogue(platform)
        self._send_limit = SendLimit(platform)
        self._resender = Resender(platform, reader)
        self._recovery = Recovery(platform, reader)
        self._rounds = RedriveRounds(platform)
        self._jobs = JobStore(platform)

    def send_test(self, caller: Caller, subscription_id: str, test: NewTest) -> str:
        """Returns the id of the message, which is in no log."""
        subscription, topic = self._receiving(caller, subscription_id)
        if subscription.protocol == "sms":
            raise Invalid(
                "a test is for https, http and sqs subscriptions, since a text would be charged for"
            )
        content = Content(self._test_body(subscription, test), event_type=test.event_type)
        if content.size > MAX_TEST_BYTES:
            raise Invalid(f"body: it is {content.size:,} bytes; the limit for a test is {MAX_TEST_BYTES:,}")
        self._send_limit.admit(caller, "tests")
        publication_id = new_publication_id(self._platform.clock.now(), self._platform.rng)
        message = Message(message_id(publication_id, 0), topic.id, content)
        if not Waker(self._platform).send_directly(subscription.id, DirectTest(message)):
            raise Unavailable("the test could not be started, and may or may not be sent")
        return message.id

    def resend(self, caller: Caller, subscription_id: str, message_id: str) -> None:
        subscription, topic = self._receiving(caller, subscription_id)
        self._send_limit.admit(caller, "resends")
        self._resender.resend(subscription, topic, message_id, run_names.new_resend(self._platform.rng))

    def get_failures(self, caller: Caller, subscription_id: str, since: float) -> Failures:
        subscription, _ = rights.subscription(caller, "read", subscription_id, self._subscriptions)
        return self._recovery.count(subscription, since)

    def recover(self, caller: Caller, subscription_id: str, since: float) -> str:
        """Returns the job's id."""
        subscription, _ = self._receiving(caller, subscription_id)
        self._send_limit.admit(caller, "resends")
        until = self._platform.clock.now() + self._platform.settings.clock_skew_seconds
        task = Recover.of(subscription, since, self._rounds.open(subscription.account_id), until)
        return self._jobs.start(task, subscription.account_id, session_id=caller.session_id)

    def _receiving(self, caller: Caller, subscription_id: str) -> tuple[Subscription, Topic]:
        subscription, topic = rights.subscription(caller, "write", subscription_id, self._subscriptions)
        if subscription.pull:
            raise Invalid("nothing is sent to a pull subscription; use seek or a redrive for this one")
        if subscription.pending:
            raise Conflict("the subscription has not been confirmed yet")
        if not subscription.entitled(topic):
            raise Conflict("the topic's owner revoked the right to subscribe")
        return subscription, topic

    def _test_body(self, subscription: Subscription, test: NewTest) -> str:
        if test.body is not None:
            return test.body
        listed = self._catalogue.get(subscription.account_id, test.event_type) if test.event_type else None
        return (listed.example_body if listed else None) or "{}"
