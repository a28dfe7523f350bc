"""A message as it is offered, stored and shown."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import datetime
from random import Random
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from fanlog_service.clock import as_datetime
from fanlog_service.ids import as_uuid, from_uuid, random_hex, shard, time_hex
from fanlog_service.web.model import Label, Model, Name

MAX_ATTRIBUTES = 32

Scalar = str | int | float | bool | None
Attributes = Annotated[dict[Label, Scalar | list[Scalar]], Meta(max_length=MAX_ATTRIBUTES)]
_Short = Annotated[str, Meta(min_length=1, max_length=128)]
_decode_array = msgspec.json.Decoder(list[Scalar]).decode

# `msg_`, the time of the publish call, its random part, and the message's place in the call.
_MESSAGE_ID = re.compile(r"msg_[0-9a-f]{11}[0-9a-f]{16}[0-9]")


class Draft(Model):
    """A message to publish. For bytes, send base64 in `body` with `bodyEncoding`.

    `clientRef` is a label by which it can be found, such as an invoice number. It does not deduplicate.
    """

    body: str
    body_encoding: Literal["base64"] | None = None
    subject: str | None = None
    attributes: Attributes | None = None
    group_id: _Short | None = None
    deduplication_id: _Short | None = None
    event_type: Name | None = None
    client_ref: Label | None = None


class TypedAttribute(Struct, frozen=True, array_like=True, omit_defaults=True):
    """An attribute as SNS's protocol has it. Receivers get this, and filters its `value`."""

    name: str
    type: str
    text: str
    data: bytes = b""
    """A binary one has this instead of text."""

    @property
    def printable(self) -> str:
        return self.text or b64encode(self.data).decode()

    @property
    def value(self) -> Scalar | list[Scalar]:
        text = self.printable
        if self.type.startswith("Number"):
            return int(text) if text.lstrip("+-").isdecimal() else float(text)
        if self.type.startswith("String.Array"):
            with suppress(msgspec.DecodeError):
                return _decode_array(text)
        return text


class SnsContent(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What a message that was published by SNS's protocol has beyond its body and subject."""

    attributes: tuple[TypedAttribute, ...] = ()
    """Kept in this form alone, since two forms of the largest would not fit an item."""
    deduplication_id: str | None = None
    group_id: str | None = None
    """On a standard topic, where it orders nothing and is only passed on."""
    variants: tuple[tuple[str, str], ...] | None = None
    """With `MessageStructure`, each protocol that has a text of its own."""

    @property
    def size(self) -> int:
        attributes = sum(len((a.name + a.type + a.text).encode()) + len(a.data) for a in self.attributes)
        return attributes + sum(len(text.encode()) for _, text in self.variants or ())


class Content(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What the publisher sent. Stored by position, so fields are only ever added at the end."""

    body: str
    attributes: bytes = b""
    """Compact JSON, which keeps the order of keys and integers of any size."""
    subject: str | None = None
    binary: bool = False
    group_id: str | None = None
    lifecycle: bool = False
    """One of our own events about a subscription, which must never cause another."""
    event_type: str | None = None
    client_ref: str | None = None
    sns: SnsContent | None = None

    @classmethod
    def of(cls, draft: Draft, lifecycle: bool = False) -> "Content":
        attributes = msgspec.json.encode(draft.attributes) if draft.attributes else b""
        return cls(
            draft.body,
            attributes,
            draft.subject,
            bool(draft.body_encoding),
            draft.group_id,
            lifecycle,
            draft.event_type,
            draft.client_ref,
        )

    @property
    def size(self) -> int:
        """The bytes that count toward a call's limit and a topic's `maxBytes`."""
        if self.sns:
            # SNS does not count the subject.
            return len(self.body.encode()) + self.sns.size
        return len(self.body.encode()) + len((self.subject or "").encode()) + len(self.attributes)

    @property
    def payload(self) -> bytes:
        return b64decode(self.body) if self.binary else self.body.encode()

    @property
    def attributes_json(self) -> bytes:
        return msgspec.json.encode(self.decoded_attributes()) if self.sns else self.attributes or b"{}"

    def decoded_attributes(self, *, binary: bool = True) -> dict[str, Any]:
        """A binary attribute is base64, or without `binary` is left out."""
        if self.sns:
            return {a.name: a.value for a in self.sns.attributes if binary or a.text}
        return msgspec.json.decode(self.attributes, type=dict) if self.attributes else {}


class Place(Struct, frozen=True, array_like=True):
    partition: int
    offset: int


class Message(Struct, frozen=True, array_like=True):
    id: str
    topic_id: str
    content: Content
    place: Place | None = None
    """Where it is in the log: known at once on a FIFO topic, and on reading for a standard one."""

    @property
    def published_at(self) -> float:
        return published_at(self.id)


class TopicName(Struct, frozen=True, array_like=True):
    account_id: str
    name: str


class Publication(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One publish call, which is one item. Kept small: each started kilobyte is a write unit."""

    topic_id: str
    contents: tuple[Content, ...]
    places: tuple[Place, ...] = ()
    named: TopicName | None = None
    """Where the call gave a name, which may since have passed to another topic."""

    def messages(self, publication_id: str) -> list[Message]:
        return [
            Message(
                message_id(publication_id, n), self.topic_id, content, self.places[n] if self.places else None
            )
            for n, content in enumerate(self.contents)
        ]


def new_publication_id(now: float, rng: Random) -> str:
    return time_hex(now) + random_hex(rng, 16)


def message_id(publication_id: str, index: int) -> str:
    return f"msg_{publication_id}{index}"


def is_message_id(text: str) -> bool:
    return _MESSAGE_ID.fullmatch(text) is not None


def message_uuid(message_id: str) -> str:
    """Its `MessageId` in SNS's protocol."""
    return as_uuid(message_id.removeprefix("msg_"))


def own_message_id(text: str) -> str:
    """The id that a `message_uuid` stands for. Any other text is returned as it is."""
    return f"msg_{digits}" if (digits := from_uuid(text, 28)) else text


def publication_of(message_id: str) -> str:
    return message_id[4:-1]


def partition_of(message_id: str, partitions: int) -> int:
    """Where a standard topic logs a message. The messages of one call stay together."""
    return shard(publication_of(message_id), partitions)


def published_at(message_id: str) -> float:
    return int(message_id[4:15], 16) / 1000


def as_message_time(time: float) -> float:
    """Cut to the millisecond, as a message's own time is."""
    return round(time * 1_000_000) // 1000 / 1000


class MessageView(Model):
    message_id: str
    topic_id: str
    published_at: datetime
    subject: str | None
    body: str
    attributes: Annotated[Raw, Meta(extra_json_schema={"type": "object"})]
    body_encoding: Literal["base64"] | UnsetType = UNSET
    group_id: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    event_type: str | UnsetType = UNSET
    client_ref: str | UnsetType = UNSET


def message_fields(message: Message) -> dict[str, Any]:
    """The arguments of `MessageView`, for it and for the models that extend it."""
    content, place = message.content, message.place
    return {
        "message_id": message.id,
        "topic_id": message.topic_id,
        "published_at": as_datetime(message.published_at),
        "subject": content.subject,
        "body": content.body,
        "attributes": Raw(content.attributes_json),
        "body_encoding": "base64" if content.binary else UNSET,
        "group_id": content.group_id or UNSET,
        "partition": place.partition if place else UNSET,
        "offset": place.offset if place else UNSET,
        "event_type": content.event_type or UNSET,
        "client_ref": content.client_ref or UNSET,
    }
