"""What the users asked for, were told and received. None of it is read from the service's tables.

A call takes time, and may take effect at any point of it. So order is kept as spans of one counter:
`a.ended < b.began` means that `a` was answered before `b` was sent.
"""

from base64 import b64decode
from dataclasses import dataclass, field
from itertools import count
from math import inf
from typing import NamedTuple

MAX_SMS_CHARACTERS = 1600


class Broken(AssertionError):
    """A promise was not kept."""


def require(holds, promise, problem):
    if not holds:
        raise Broken(f"{promise}: {problem}")


@dataclass
class Span:
    began: float = inf
    ended: float = inf


class PortalToken(NamedTuple):
    value: str


@dataclass(eq=False)
class Topic:
    id: str
    owner: object
    fifo: bool
    partitions: int
    trimmed: bool
    """Whether retention evicts at any time in a run."""
    guest: object
    """The one other account that may publish and subscribe, except during `revocations`."""
    revocations: list = field(default_factory=list)
    retentions: list = field(default_factory=list)
    """The first is the one that it was made with."""
    messages: dict = field(default_factory=dict)
    """By subject, which is unique."""
    portal: PortalToken | None = None
    busy: bool = False
    doomed: bool = False
    """One user makes it, uses it and deletes it, so its subscribers are owed nothing."""


class Retention(NamedTuple):
    max_age_seconds: int
    max_messages: int | None
    set: Span


@dataclass
class Revocation:
    revoked: Span
    restored: Span = field(default_factory=Span)
    restored_at: float = inf
    """The time at which the restoring call was first sent."""


@dataclass(eq=False)
class Message:
    draft: dict
    published: Span
    """It never ends if the call failed, and then the message may or may not exist."""
    sent_at: float
    call: list = field(repr=False)
    reply: dict | None = None

    @property
    def subject(self):
        return self.draft["subject"]

    @property
    def payload(self):
        body = self.draft["body"]
        return b64decode(body) if "bodyEncoding" in self.draft else body.encode()


class Filter(NamedTuple):
    colours: tuple | None
    set: Span

    def matches(self, message):
        return self.colours is None or message.draft["attributes"]["colour"] in self.colours


class Seek(NamedTuple):
    to: object
    span: Span


class Replay(NamedTuple):
    id: str
    messages: list
    """Those that had been read from its part of the log before it was asked for."""
    asked: int


class Resend(NamedTuple):
    message: Message
    span: Span
    """It never ends if the call failed."""
    was_delivered: bool
    """Whether the API had said so."""


@dataclass(eq=False)
class Url:
    """One that a webhook subscription was made with, or was asked to change to."""

    address: str
    by_reply: bool = False
    accepts: bool = True
    """Whether it answers a confirmation request with 2xx."""
    confirm_url: str | None = None
    consented: float = inf
    withdrawn: float = inf
    """When a call that named another URL was answered."""
    replaced_at: float = inf
    """The time at which it was first seen to be neither in use nor pending."""

    def consent(self, now):
        if now < self.withdrawn:
            self.consented = min(self.consented, now)


@dataclass
class Arrival:
    message: Message
    at: int
    time: float
    place: tuple | None
    """Partition and offset."""
    replay_id: str | None = None
    webhook_id: str | None = None
    taken: float = inf
    """When the subscriber answered 2xx, or set about acknowledging it."""
    acknowledged: float = inf
    """When an ack of it was answered with 200."""


@dataclass(eq=False)
class Subscription:
    name: str
    topic: Topic
    account: object
    settings: dict
    filters: list
    id: str | None = None
    confirm_url: str | None = None
    confirmed: Span = field(default_factory=Span)
    deleted: bool = False
    busy: bool = False
    health: str = "well"
    seeks: list = field(default_factory=list)
    replays: list = field(default_factory=list)
    resends: list = field(default_factory=list)
    recoveries: list = field(default_factory=list)
    urls: dict = field(default_factory=dict)
    """By address."""
    cancellations: int = 0
    tests: dict = field(default_factory=dict)
    """How often each test's body arrived."""
    arrivals: list = field(default_factory=list)
    tried: set = field(default_factory=set)
    """The messages of all requests to it, also of those that it refused to connect."""
    dead_lettered: set = field(default_factory=set)
    """The subjects that were seen in its dead-letter queue."""
    redriven: set = field(default_factory=set)
    """The subject, id and time of each letter whose redrive was asked for, however often."""
    starts: list = field(default_factory=list)
    """When each request to it began."""
    open_requests: list = field(default_factory=list)
    """The invocation behind each request that has not been answered."""
    seek_calls: int = 0
    unanswered: int = 0
    """How many messages the pulls that failed could have been given."""

    def __str__(self):
        return f"{self.id} ({'FIFO' if self.topic.fifo else 'standard'}, {self.protocol})"

    @property
    def protocol(self):
        return self.settings["protocol"]

    @property
    def pull(self):
        return self.protocol == "pull"

    @property
    def policy(self):
        return self.settings["deliveryPolicy"]

    @property
    def at_most_once(self):
        return self.policy.get("guarantee") == "atMostOnce"

    @property
    def live(self):
        return self.confirmed.ended < inf and not self.deleted

    @property
    def changed_endpoint(self):
        return len(self.urls) > 1

    @property
    def revocations(self):
        return self.topic.revocations if self.account is self.topic.guest else []

    def can_take(self, message):
        is_text = "bodyEncoding" not in message.draft and len(message.draft["body"]) <= MAX_SMS_CHARACTERS
        return is_text or self.protocol != "sms"

    def times_redriven(self, message):
        return sum(subject == message.subject for subject, *_ in self.redriven)

    def times_resent(self, message):
        """At most. A recovery does not say which messages it took."""
        return len(self.recoveries) + sum(each.message is message for each in self.resends)

    def due_spans(self, message):
        """When the message may have become due: as it was published, or by a later confirmation or seek."""
        asked = [self.confirmed, *(seek.span for seek in self.seeks)]
        return [message.published, *(span for span in asked if span.ended > message.published.began)]

    def verdicts(self, message, replayed=False):
        """What each filter says that may have been in force then. A replay takes any later one."""
        spans = [Span(message.published.began)] if replayed else self.due_spans(message)
        replaced = [later.set.ended for later in self.filters[1:]] + [inf]
        return {
            each.matches(message)
            for each, until in zip(self.filters, replaced, strict=True)
            if any(each.set.began < span.ended and span.began < until for span in spans)
        }


@dataclass(eq=False)
class Route:
    id: str
    account: object
    url: str
    status_topic_id: str
    deadline_seconds: int
    outbounds: list = field(default_factory=list)
    offered: set = field(default_factory=set)
    """Each (reference, status) that the carrier sent, acknowledged or not."""
    acknowledged: set = field(default_factory=set)


@dataclass(eq=False)
class Outbound:
    references: list
    id: str | None = None
    seen: set = field(default_factory=set)
    """Each (version, state) that was shown."""


class History:
    def __init__(self):
        self.topics = []
        self.doomed_topics = []
        self.subscriptions = []
        self.routes = []
        self.tick = count().__next__

    def begin(self):
        return Span(self.tick())

    def end(self, span):
        span.ended = self.tick()
