import re
from collections.abc import Iterable
from random import Random
from typing import Any, Literal

from msgspec import Struct, field, json
from msgspec.structs import replace

from fanlog_service.accounts.model import Usage
from fanlog_service.filtering.policy import Policy, Scope, parse_policy
from fanlog_service.ids import as_uuid, digest, from_uuid, random_hex
from fanlog_service.jobs.model import Task
from fanlog_service.log.model import Position
from fanlog_service.messages.model import Message, Place
from fanlog_service.subscriptions.health import Health
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.topics.model import Topic

Protocol = Literal["https", "http", "sqs", "sms", "pull"]
Status = Literal["PendingConfirmation", "Confirmed", "Paused", "Disabled"]
Concern = Literal["failing", "disabled", "paused", "pending"]
ConfirmBy = Literal["link", "reply"]
MappingState = Literal["none", "wanted", "enabled", "leaving"]
"""They follow one another in this order, and round again. In all but `enabled`, senders wake the worker."""

# The others ask their endpoint first.
CONFIRMED_AT_ONCE: tuple[Protocol, ...] = ("pull", "sms")
WEBHOOKS: tuple[Protocol, ...] = ("https", "http")
DEFAULT_DLQ = "default"
MAX_EARLIER_DLQS = 10
_CONCERNS: dict[Status, Concern] = {
    "PendingConfirmation": "pending",
    "Paused": "paused",
    "Disabled": "disabled",
}

# The id holds its topic's, so a subscription is one item, found by id and listed by topic without an index.
SUBSCRIPTION_ID = re.compile(r"sub_([0-9a-f]{20})[0-9a-f]{16}")
QUEUE_NAME = re.compile(rf"{SUBSCRIPTION_ID.pattern}(\.fifo)?")
"""That of a subscription's queue, without the stack's prefix."""


def new_subscription_id(topic_id: str, rng: Random) -> str:
    return f"sub_{topic_id.removeprefix('top_')}{random_hex(rng, 16)}"


def id_in_arn(topic_id: str, uuid: str) -> str | None:
    """None if it is of no subscription to this topic, such as one to an earlier topic of its name."""
    digits, topic = from_uuid(uuid, 30), topic_id.removeprefix("top_")
    return f"sub_{topic}{digits[:16]}" if digits and topic.startswith(digits[16:]) else None


def topic_of(subscription_id: str) -> str | None:
    parsed = SUBSCRIPTION_ID.fullmatch(subscription_id)
    return f"top_{parsed[1]}" if parsed else None


class SnsSettings(Struct, frozen=True, omit_defaults=True):
    """A subscription that has these was made through SNS's protocol, and gets SNS's envelopes."""

    topic_arn: str
    delivery_policy: str | None = None
    """As it was given, like `redrive_policy`."""
    redrive_policy: str | None = None
    redrive_queue: str | None = None
    listed_queue: str | None = None
    """Its endpoint, if the operator's list confirmed that, and no handshake."""
    username: str | None = None
    """From its URL. The password is sealed among its headers."""
    authenticated: bool = False
    authenticate_on_unsubscribe: bool = False
    applied_policy: str | None = None
    """What its own `DeliveryPolicy` and its topic's came to when they were last applied."""
    filter_text: str | None = None
    """A short filter, as it was given. The JSON API may have replaced it since."""


class SubscriptionSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the subscriber chose, and may change."""

    filter_policy: dict[str, Any] | None = None
    filter_scope: Scope = "attributes"
    event_types: tuple[str, ...] | None = None
    """Part of the filter. None is all."""
    filter_since: float = 0
    """When the filter was last edited. `FilterHistory` has those of earlier messages."""
    policy: DeliveryPolicy
    dlq: str = DEFAULT_DLQ
    events_topic_id: str | None = None
    route_ids: tuple[str, ...] = ()
    header_names: tuple[str, ...] = ()
    confirm_by: ConfirmBy = "link"
    sns: SnsSettings | None = None
    sealed_secrets: bytes
    sealed_account_key: bytes | None = None
    """The account's key, as KMS sealed it, under which the secrets are sealed. None if KMS sealed them."""

    @property
    def filter_identity(self) -> tuple[bytes, Scope, tuple[str, ...] | None]:
        """As JSON, because Python takes `true` and `1` for equal and a filter does not."""
        return json.encode(self.filter_policy), self.filter_scope, self.event_types

    @property
    def filtered(self) -> bool:
        return bool(self.filter_policy or self.event_types)

    def parsed_filter(self) -> Policy | None:
        return None if self.filter_policy is None else parse_policy(self.filter_policy, self.filter_scope)


class Start(Struct, frozen=True, omit_defaults=True):
    """Where the subscription starts in its topic's log. Confirmation and each seek set it."""

    position: Position = field(default="latest", name="start_from")
    joined_version: int = 0
    """The topic's version at which fan-out first saw it."""
    not_before: float = 0
    """Messages published earlier are not its own, however late they are fanned out."""
    offsets: tuple[int, ...] = field(default=(), name="start_offsets")
    """Where each partition's cursor stands until it first moves in this epoch."""
    epoch: int = 0
    """A seek starts a new one, which voids every cursor and lease of the last."""
    partition_epochs: tuple[int, ...] = ()
    """The epoch in which a seek last moved each partition. What was queued for it before that is void."""
    placed_at: float = 0
    """When it was confirmed, or a seek last moved every partition."""
    partitions_placed_at: tuple[tuple[int, float], ...] = ()
    """Each partition that a seek has moved by itself since, and when."""

    def due_at(self, message: Message) -> float:
        """The time whose filter and rights apply: its publishing, or the later call that asked for it."""
        partition = message.place.partition if message.place else None
        placed_at = next((at for n, at in self.partitions_placed_at if n == partition), self.placed_at)
        return max(message.published_at, placed_at)

    def epoch_at(self, place: Place | None) -> int:
        return self.partition_epochs[place.partition] if place and self.partition_epochs else self.epoch


class PendingEndpoint(Struct, frozen=True):
    """An endpoint that will take the place of a subscription's own once it confirms."""

    protocol: Protocol
    endpoint: str
    chosen_by_token: bool


class Subscription(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is stored flat, so no two of its parts may have a field of the same name."""

    id: str
    topic_id: str
    account_id: str
    guest: bool = False
    """Whether the topic is another account's, which may revoke the right to it."""
    fifo: bool
    protocol: Protocol
    endpoint: str | None = None
    chosen_by_token: bool = False
    """Whether a portal token chose the endpoint. It may then not be in the operator's extra ranges."""
    pending_endpoint: PendingEndpoint | None = None
    external_id: str | None = None
    portal: bool = False
    """Whether its topic's portal tokens can see it."""
    created_at: float
    settings: SubscriptionSettings
    status: Status = "PendingConfirmation"
    status_reason: str | None = None
    confirmation_round: int = 0
    confirmation_asked_at: float = 0
    first_confirmation_round: int = 1
    """The round in which the latest endpoint was first asked."""
    confirmation_sent: bool = False
    """Whether the endpoint accepted this round's request."""
    confirmation_error: str | None = None
    stopped_at: float | None = None
    start: Start = Start()
    health: Health = Health()
    mapping: MappingState = "enabled"
    """The default is for one that was stored when every push subscription had a mapping."""
    mapping_since: float = 0
    replayed_at: float = 0
    """When a replay was last asked for. What a replay queues has no record until it is tried."""
    earlier_dlqs: tuple[str, ...] = ()
    """Other queues that may hold its dead letters. More than `MAX_EARLIER_DLQS` means a list cut short."""
    earlier_dlqs_known: bool = False
    """False for one stored before that list was kept, until its account's queues have been searched."""

    @property
    def policy(self) -> DeliveryPolicy:
        return self.settings.policy

    @property
    def pull(self) -> bool:
        return self.protocol == "pull"

    @property
    def sns(self) -> SnsSettings | None:
        return self.settings.sns

    def arn(self, topic_arn: str) -> str:
        return f"{topic_arn}:{as_uuid(self.id[-16:] + self.id[4:18])}"

    @property
    def pending(self) -> bool:
        return self.status == "PendingConfirmation"

    @property
    def needs_confirming(self) -> bool:
        """Whether an endpoint has yet to confirm: its first, or one that is to replace it."""
        return self.pending or self.pending_endpoint is not None

    @property
    def stopped(self) -> bool:
        return self.status in ("Paused", "Disabled")

    @property
    def halted(self) -> bool:
        """Whether its queue fills without being read."""
        return self.stopped or self.health.breaker_open

    @property
    def served_by_worker(self) -> bool:
        return self.mapping != "enabled" and not self.halted

    @property
    def dlqs(self) -> list[str]:
        """The queues that are known to hold, or to have held, its dead letters."""
        return list(dict.fromkeys([self.settings.dlq, *self.earlier_dlqs[:MAX_EARLIER_DLQS]]))

    @property
    def queue_name(self) -> str:
        """Without the stack's prefix."""
        return f"{self.id}.fifo" if self.fifo else self.id

    @property
    def usage(self) -> Usage:
        return Usage(subscriptions=1, concurrency=0 if self.pull else self.policy.max_concurrency)

    @property
    def ids(self) -> dict[str, str]:
        """For a log line."""
        return {"subscription_id": self.id, "topic_id": self.topic_id, "account_id": self.account_id}

    def entitled(self, topic: Topic) -> bool:
        """Whether its account still has the right to the topic."""
        return topic.allows(self.account_id, "subscribe")

    def entitled_to(self, message: Message, topic: Topic) -> bool | None:
        """Whether its account had the right when the message became due. None if that is forgotten."""
        return topic.could_subscribe(self.account_id, self.start.due_at(message)) if self.guest else True

    def effective_status(self, topic: Topic) -> tuple[Status, str | None]:
        """Its status and the reason. A revocation is not stored here, since it may be undone."""
        if self.entitled(topic):
            return self.status, self.status_reason
        return "Disabled", "the topic's owner revoked the right to subscribe"

    @property
    def concern(self) -> Concern | None:
        """Why it is not healthy, as far as its own item says."""
        return _CONCERNS.get(self.status, "failing" if self.health.failing_since else None)

    def effective_concern(self, topic: Topic) -> Concern | None:
        return self.concern if self.entitled(topic) else "disabled"

    @property
    def revision(self) -> str:
        """Changes with whatever an editor shows. Secrets are left out, since each sealing differs."""
        settings = replace(self.settings, sealed_secrets=b"", sealed_account_key=None, filter_since=0)
        return digest(json.encode([settings, self.endpoint, self.pending_endpoint, self.portal]), digits=16)

    @property
    def warnings(self) -> list[str]:
        """About settings that are allowed, but may not do what their owner expects."""
        if self.pull and self.policy.max_backlog and self.settings.filtered:
            return [
                "deliveryPolicy.maxBacklog: on pull it also counts messages that filterPolicy passes over, "
                "so those can push out one that matches"
            ]
        return []

    def at_pending_endpoint(self) -> "Subscription":
        new = self.pending_endpoint
        if new is None:
            return self
        return replace(
            self,
            protocol=new.protocol,
            endpoint=new.endpoint,
            chosen_by_token=new.chosen_by_token,
            pending_endpoint=None,
        )

    def with_settings(self, **changes: object) -> "Subscription":
        return replace(self, settings=replace(self.settings, **changes))

    def with_earlier_dlqs(self, names: Iterable[str]) -> "Subscription":
        # Once the list is too long it stays so, since what was cut from it is not known.
        merged = tuple(dict.fromkeys([*self.earlier_dlqs, *names]))
        return replace(self, earlier_dlqs=merged[: MAX_EARLIER_DLQS + 1])

    def with_start(self, **changes: object) -> "Subscription":
        return replace(self, start=replace(self.start, **changes))

    def with_health(self, **changes: object) -> "Subscription":
        return replace(self, health=replace(self.health, **changes))


class ConfirmByReply(Task, frozen=True):
    """Confirm an endpoint that answered a round's request with a 2xx."""

    kind = "confirmByReply"
    subscription_id: str
    round: int


class RemoveSubscription(Task, frozen=True):
    """Remove what a deleted subscription leaves in the tables."""

    kind = "removeSubscription"
    subscription_id: str
    partitions: int
