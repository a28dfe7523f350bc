"""Publishing, one message or a batch."""

import base64
from collections.abc import Iterable

import msgspec

from fanlog.client.session import Capability, encode, route
from fanlog.records import Attributes, Record, stated

MAX_ATTRIBUTES = 32
MAX_BATCH_MESSAGES = 10
MAX_CALL_BYTES = 262_144
# JSON would carry the last two as base64 that nothing marks as such.
_BINARY = (bytes, bytearray, memoryview)


class Draft(msgspec.Struct, frozen=True):
    """A message that is not yet published."""

    body: str | bytes
    subject: str | None = None
    attributes: Attributes | None = None
    group_id: str | None = None
    deduplication_id: str | None = None
    event_type: str | None = None
    client_ref: str | None = None

    @property
    def size(self) -> int:
        """What this message counts toward `MAX_CALL_BYTES`. Bytes count as their base64."""
        text = self._text() + (self.subject or "")
        return len(text.encode(errors="replace")) + (len(encode(self.attributes)) if self.attributes else 0)

    def to_json(self) -> dict[str, object]:
        return stated(
            body=self._text(),
            bodyEncoding="base64" if isinstance(self.body, _BINARY) else None,
            subject=self.subject,
            attributes=self.attributes,
            groupId=self.group_id,
            deduplicationId=self.deduplication_id,
            eventType=self.event_type,
            clientRef=self.client_ref,
        )

    def _text(self) -> str:
        return base64.b64encode(self.body).decode() if isinstance(self.body, _BINARY) else self.body


class Published(Record, frozen=True):
    """A durable message. Only a FIFO topic knows the partition and offset this early.

    A `duplicate` repeated a deduplication id, and equals the record of the one message stored under it. This
    very call may have stored that message, if the client retried after a lost reply.
    """

    message_id: str
    partition: int | None = None
    offset: int | None = None
    duplicate: bool = False

    @property
    def id(self) -> str:
        return self.message_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Published) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[str, int | None, int | None]:
        return self.message_id, self.partition, self.offset


class _Batch(Record, frozen=True):
    messages: list[Published]


class Publishing(Capability):
    def publish(
        self,
        topic_id: str,
        body: str | bytes,
        *,
        subject: str | None = None,
        attributes: Attributes | None = None,
        group_id: str | None = None,
        deduplication_id: str | None = None,
        event_type: str | None = None,
        client_ref: str | None = None,
    ) -> Published:
        """Return once the message is durable.

        Without a `deduplication_id`, a second try would be a second message. So after a 5xx or a lost reply
        the error is raised, with `may_have_applied` set, and the choice is the caller's. `client_ref` is a
        label to find the message by, and does not make a repeat safe.
        """
        draft = Draft(body, subject, attributes, group_id, deduplication_id, event_type, client_ref)
        path = route("topics", topic_id, "messages")
        return self._session.call("POST", path, Published, draft.to_json(), repeatable=bool(deduplication_id))

    def publish_batch(self, topic_id: str, messages: Iterable[Draft | str | bytes]) -> list[Published]:
        """Publish up to `MAX_BATCH_MESSAGES` in order, all or nothing."""
        drafts = [message if isinstance(message, Draft) else Draft(message) for message in messages]
        return self._session.call(
            "POST",
            route("topics", topic_id, "messages", "batch"),
            _Batch,
            {"messages": [draft.to_json() for draft in drafts]},
            repeatable=all(draft.deduplication_id for draft in drafts),
        ).messages
