from typing import Annotated

from msgspec import Meta

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Invalid
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.pull.acknowledger import Acknowledger
from fanlog_service.pull.partitions import PartitionView
from fanlog_service.pull.puller import AckToken, PulledMessage, Puller, PullOptions, PullResult
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights
from fanlog_service.web.model import Model

DEFAULT_LEASE_SECONDS = 30
# A long poll looks again after this long: soon at first, then less often.
FIRST_POLL_SECONDS = 0.1
LAST_POLL_SECONDS = 0.5


class PullRequest(Model):
    max_messages: Annotated[int, Meta(ge=1, le=100)] = 10
    wait_seconds: Annotated[float, Meta(ge=0, le=20)] = 0
    ack_deadline_seconds: Annotated[int, Meta(ge=1, le=3600)] = DEFAULT_LEASE_SECONDS


class Pulled(Model):
    messages: list[PulledMessage]
    ack_token: str | None
    skipped: int


class PullUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._clock = platform.clock
        self._reader = reader
        self._subscriptions = SubscriptionStore(platform)
        self._puller = Puller(platform, reader)
        self._acknowledger = Acknowledger(platform)

    def pull(self, caller: Caller, subscription_id: str, wanted: PullRequest) -> Pulled:
        deadline = self._clock.now() + wanted.wait_seconds
        interval = FIRST_POLL_SECONDS
        view = PartitionView(self._platform)
        while True:
            # Read on every round, so that a seek, a pause or a revocation reaches a waiting consumer.
            subscription, topic = self._pull_subscription(caller, subscription_id)
            rights.topic(caller, "read", topic.id, topic)
            options = PullOptions(subscription, topic, wanted.max_messages, wanted.ack_deadline_seconds)
            result = PullResult([], None, 0) if subscription.stopped else self._puller.pull(options, view)
            left = deadline - self._clock.now()
            if result.messages or left <= 0:
                break
            self._clock.sleep(min(interval, left))
            interval = min(interval * 1.5, LAST_POLL_SECONDS)
        ack_token = caller.tokens.issue(subscription_id, result.token) if result.token else None
        return Pulled(result.messages, ack_token, result.skipped)

    def ack(
        self, caller: Caller, subscription_id: str, ack_token: str, through: int | None, keep_lease: bool
    ) -> None:
        subscription, topic = self._pull_subscription(caller, subscription_id)
        token = caller.tokens.read(subscription_id, ack_token, AckToken, "ackToken")
        self._acknowledger.ack(subscription, token, through, keep_lease)
        if topic.retention.until_acked:
            # Evict now, or deleting this subscription would bring the messages back.
            self._reader.window(topic, token.partition)

    def hold(
        self, caller: Caller, subscription_id: str, ack_token: str, seconds: int, through: int | None = None
    ) -> None:
        """Both nack and extend: nobody is handed these messages for `seconds`."""
        subscription, _ = self._pull_subscription(caller, subscription_id)
        token = caller.tokens.read(subscription_id, ack_token, AckToken, "ackToken")
        self._acknowledger.hold(subscription, token, seconds, through)

    def _pull_subscription(self, caller: Caller, subscription_id: str) -> tuple[Subscription, Topic]:
        subscription, topic = rights.subscription(caller, "write", subscription_id, self._subscriptions)
        if not subscription.pull:
            raise Invalid(f"this subscription's protocol is {subscription.protocol}, not pull")
        return subscription, topic
