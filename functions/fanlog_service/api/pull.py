from typing import Annotated

from msgspec import Meta

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Invalid
from fanlog_service.log.model import Offset
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.pull.acknowledger import Acknowledger
from fanlog_service.pull.puller import AckToken, PulledMessage, Puller, PullOptions, PullResult
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic, authorize
from fanlog_service.web.model import Model, Token
from fanlog_service.web.route import route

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


class Ack(Model):
    """After a partial ack the rest may be pulled again at once, unless `keepLease` is set."""

    ack_token: Token
    through_offset: Offset | None = None
    keep_lease: bool = False


class Hold(Model):
    ack_token: Token
    seconds: Annotated[int, Meta(ge=0, le=43_200)] | None = None


class Nack(Hold):
    """Messages after `throughOffset` were not tried, so this pull does not count as a delivery of them."""

    through_offset: Offset | None = None


class Settled(Model):
    pass


class PullRoutes:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._clock = platform.clock
        self._reader = reader
        self._subscriptions = SubscriptionStore(platform)
        self._puller = Puller(platform, reader)
        self._acknowledger = Acknowledger(platform)

    @route("POST", "/v1/subscriptions/{subscriptionId}/pull")
    def pull(self, caller: Caller, subscription_id: str, body: PullRequest) -> Pulled:
        """Lease one partition, and get its next messages. A paused subscription gives none."""
        deadline = self._clock.now() + body.wait_seconds
        interval = FIRST_POLL_SECONDS
        while True:
            # Read on every round, so that a seek, a pause or a revocation reaches a waiting consumer.
            subscription, topic = self._pull_subscription(caller, subscription_id)
            authorize(topic, topic.id, caller.account_id, "subscribe")
            options = PullOptions(subscription, topic, body.max_messages, body.ack_deadline_seconds)
            result = PullResult([], None, 0) if subscription.stopped else self._puller.pull(options)
            left = deadline - self._clock.now()
            if result.messages or left <= 0:
                break
            self._clock.sleep(min(interval, left))
            interval = min(interval * 1.5, LAST_POLL_SECONDS)
        ack_token = caller.tokens.issue(subscription_id, result.token) if result.token else None
        return Pulled(result.messages, ack_token, result.skipped)

    @route("POST", "/v1/subscriptions/{subscriptionId}/ack")
    def ack(self, caller: Caller, subscription_id: str, body: Ack) -> Settled:
        """Commit a pull's messages, or those up to and including `throughOffset`."""
        subscription, topic = self._pull_subscription(caller, subscription_id)
        token = caller.tokens.read(subscription_id, body.ack_token, AckToken, "ackToken")
        self._acknowledger.ack(subscription, token, body.through_offset, body.keep_lease)
        if topic.retention.until_acked:
            # Evict now, or deleting this subscription would bring the messages back.
            self._reader.window(topic, token.partition)
        return Settled()

    @route("POST", "/v1/subscriptions/{subscriptionId}/nack")
    def nack(self, caller: Caller, subscription_id: str, body: Nack) -> Settled:
        """Give a pull's messages back, to be handed out again after `seconds` (default 0)."""
        return self._hold(caller, subscription_id, body, 0, body.through_offset)

    @route("POST", "/v1/subscriptions/{subscriptionId}/extend")
    def extend(self, caller: Caller, subscription_id: str, body: Hold) -> Settled:
        """Keep a pull's lease for `seconds` from now (default 30)."""
        return self._hold(caller, subscription_id, body, DEFAULT_LEASE_SECONDS)

    def _hold(
        self,
        caller: Caller,
        subscription_id: str,
        body: Hold,
        default_seconds: int,
        through: int | None = None,
    ) -> Settled:
        subscription, _ = self._pull_subscription(caller, subscription_id)
        token = caller.tokens.read(subscription_id, body.ack_token, AckToken, "ackToken")
        seconds = default_seconds if body.seconds is None else body.seconds
        self._acknowledger.hold(subscription, token, seconds, through)
        return Settled()

    def _pull_subscription(self, caller: Caller, subscription_id: str) -> tuple[Subscription, Topic]:
        subscription, topic = self._subscriptions.owned(subscription_id, caller.account_id)
        if not subscription.pull:
            raise Invalid(f"this subscription's protocol is {subscription.protocol}, not pull")
        return subscription, topic
