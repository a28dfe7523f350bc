"""What travels in a subscription's queue: `<format version> <subscription id> <base64 of MessagePack>`.

Base64, because SQS refuses some characters, and JSON would write a control character in six bytes. The
subscription's id stands apart so that a message is encoded once for all of its subscribers.
"""

from base64 import b64decode, b64encode
from typing import Literal

import msgspec

from fanlog_service.aws.items import FORMAT_VERSION, UnknownFormat
from fanlog_service.aws.queues import Outgoing
from fanlog_service.ids import digest
from fanlog_service.messages.model import Message
from fanlog_service.queues import run_names
from fanlog_service.subscriptions.model import Subscription


class SnsSignature(msgspec.Struct, frozen=True, array_like=True):
    """Made at fan-out, so that a message is signed once and not once for each subscriber."""

    key_id: str
    version: str
    variant: str | None
    """The protocol whose own text it covers, if not the message's body."""
    value: bytes


class Delivery(msgspec.Struct, frozen=True, tag="delivery", array_like=True, omit_defaults=True):
    message: Message
    run: str = ""
    """Tells a replay, redrive or seek from the message's first run, so that each has its own attempts."""
    replay_id: str | None = None
    epoch: int = 0
    signature: SnsSignature | None = None

    @property
    def webhook_id(self) -> str:
        # A replay needs its own, or a receiver that deduplicates would discard it.
        return f"{self.message.id}_{self.replay_id}" if self.replay_id else self.message.id

    @property
    def test(self) -> bool:
        return self.run == run_names.TEST

    @property
    def letter(self) -> str | None:
        """For a redriven message, a name for its dead letter that is the same whichever redrive sent it."""
        return run_names.letter_of(self.run)

    def is_void(self, subscription: Subscription) -> bool:
        """Whether a seek has moved its partition since it was queued."""
        return self.epoch < subscription.start.epoch_at(self.message.place)


class Confirmation(msgspec.Struct, frozen=True, tag="confirmation", array_like=True):
    round: int


class Probe(msgspec.Struct, frozen=True, tag="probe", array_like=True):
    """How an earlier release asked for a probe. One may still be in the timer queue."""


class Timer(msgspec.Struct, frozen=True, tag="timer", array_like=True):
    """A wake-up that waits in the timer queue."""

    scheduled: bool = False


class DirectConfirmation(msgspec.Struct, frozen=True, tag="directConfirmation", array_like=True):
    """The confirmation request to a pending endpoint."""

    round: int
    sender: str
    """The same through all of its tries, which tells them from another request for the round."""
    tries: int = 0


class DirectTest(msgspec.Struct, frozen=True, tag="directTest", array_like=True):
    message: Message


InvitationType = Literal["UnsubscribeConfirmation", "SubscriptionConfirmation"]


class DirectInvitation(msgspec.Struct, frozen=True, tag="directInvitation", array_like=True):
    """To an endpoint that has unsubscribed by SNS's link, with the token that undoes that."""

    kind: InvitationType
    round: int
    tries: int = 0


class DirectDeadLetters(msgspec.Struct, frozen=True, tag="directDeadLetters", array_like=True):
    """To be copied to the queue of an SNS `RedrivePolicy`."""

    dlq: str
    letter_ids: tuple[str, ...]
    tries: int = 0


SnsDirect = DirectInvitation | DirectDeadLetters
Direct = DirectConfirmation | DirectTest | SnsDirect
"""What is sent past the subscription's queue, since that may be paused or hold a long backlog."""

Envelope = Delivery | Confirmation | Probe | Timer | Direct

_decoder = msgspec.msgpack.Decoder(Envelope)


def pack(envelope: Envelope) -> str:
    return b64encode(msgspec.msgpack.encode(envelope)).decode()


def body_of(subscription_id: str, envelope: Envelope, packed: str | None = None) -> str:
    return f"{FORMAT_VERSION} {subscription_id} {packed or pack(envelope)}"


def outgoing(subscription: Subscription, envelope: Delivery | Confirmation, packed: str) -> Outgoing:
    body = body_of(subscription.id, envelope, packed)
    if not subscription.fifo:
        return Outgoing(body)
    if isinstance(envelope, Confirmation):
        return Outgoing(body, "confirmation", f"confirmation-{envelope.round}")
    # With the epoch in it, a group that was blocked before a seek does not hold up what follows it.
    group = digest(envelope.message.content.group_id, envelope.epoch)
    return Outgoing(body, group, digest(envelope.message.id, envelope.run))


def unpack(body: str) -> tuple[str, Envelope]:
    """The subscription's id, and the envelope."""
    version, subscription_id, packed = body.split(" ")
    if int(version) > FORMAT_VERSION:
        raise UnknownFormat(f"a queued message has format version {version}")
    return subscription_id, _decoder.decode(b64decode(packed))


def unpack_direct(body: str) -> tuple[str, Direct]:
    subscription_id, envelope = unpack(body)
    if not isinstance(envelope, Direct):
        raise UnknownFormat(f"a {type(envelope).__name__} cannot be sent directly")
    return subscription_id, envelope
