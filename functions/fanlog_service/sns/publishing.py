"""`Publish` and `PublishBatch`."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.clock import MINUTE
from fanlog_service.errors import Invalid, shown
from fanlog_service.ids import digest
from fanlog_service.messages.model import Content, Place, SnsContent, message_uuid
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Published, Publisher
from fanlog_service.publishing.rules import MAX_BYTES, MAX_MESSAGES
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.errors import SnsError
from fanlog_service.sns.message_attributes import Attribute, typed_attributes
from fanlog_service.sns.query import Parameters
from fanlog_service.sns.replies import Result
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights

# Shorter than the JSON API's. With content-based ids, a longer one would drop messages that SNS delivers.
DEDUPLICATION_SECONDS = 5 * MINUTE

_PROTOCOLS = ("http", "https", "sqs")
_SUBJECT = re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,100}")
_FIFO_ID = re.compile(r"[!-~]{1,128}")
_ENTRY_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")


class _Message(Parameters):
    message: str = ""
    subject: str | None = None
    message_structure: str | None = None
    message_attributes: tuple[Attribute, ...] = ()
    message_group_id: str | None = None
    message_deduplication_id: str | None = None


class Publish(_Message):
    topic_arn: str | None = None
    target_arn: str | None = None
    phone_number: str | None = None


class Entry(_Message):
    id: str = ""


class PublishBatch(Parameters):
    topic_arn: str
    publish_batch_request_entries: tuple[Entry, ...] = ()


class _Checked(NamedTuple):
    content: Content
    size: int
    """As SNS counts it."""


def sequence_number(place: Place) -> str:
    """Twenty digits, as SNS's are, that rise within a group and are unique in the topic."""
    return str(10**19 + place.offset * 1000 + place.partition)


class PublishActions:
    def __init__(self, platform: Platform, arns: Arns) -> None:
        self._arns = arns
        self._publisher = Publisher(platform)

    def publish(self, caller: Caller, request: Publish) -> Result:
        if request.phone_number is not None:
            raise Invalid("PhoneNumber: Fanlog does not send SMS through this protocol; use POST /v1/sms")
        if request.topic_arn and request.target_arn:
            raise Invalid("TargetArn: give it or TopicArn, not both")
        if ":endpoint/" in (request.target_arn or ""):
            raise Invalid("TargetArn: Fanlog does not support mobile push")
        topic = self._topic(caller, request.target_arn or request.topic_arn or "")
        message = _checked(request, topic)
        if message.size > (limit := _size_limit(topic)):
            raise Invalid(
                f"Message: with its attributes it is {message.size:,} bytes; the limit is {limit:,}"
            )
        return _result(*self._store(caller, topic, [message]))

    def publish_batch(self, caller: Caller, request: PublishBatch) -> Result:
        """All or nothing, so `Failed` is always empty."""
        topic, entries = self._topic(caller, request.topic_arn), request.publish_batch_request_entries
        _check_ids(entries)
        messages = [_checked_entry(entry, topic) for entry in entries]
        if (size := sum(message.size for message in messages)) > (limit := _size_limit(topic)):
            raise SnsError(
                "BatchRequestTooLong", f"the entries come to {size:,} bytes; the limit is {limit:,}"
            )
        stored = zip(entries, self._store(caller, topic, messages), strict=True)
        return {"Successful": [{"Id": entry.id, **_result(each)} for entry, each in stored], "Failed": []}

    def _topic(self, caller: Caller, arn: str) -> Topic:
        rights.account(caller, "write")
        return rights.topic(caller, "publish", arn, self._arns.cached(caller, self._arns.parse(arn)))

    def _store(self, caller: Caller, topic: Topic, messages: Sequence[_Checked]) -> list[Published]:
        contents = tuple(message.content for message in messages)
        names = [content.sns.deduplication_id if content.sns else None for content in contents]
        if topic.sns_attributes.get("FifoThroughputScope") == "MessageGroup":
            names = [digest(content.group_id, name) for content, name in zip(contents, names, strict=True)]
        if not (owner := rights.owns(caller, topic)):
            # Passed on to a queue, a guest's id could make it drop another account's message.
            contents = tuple(
                replace(each, sns=each.sns and replace(each.sns, deduplication_id=None)) for each in contents
            )
        # A guest's right to this topic is no right to the next one of its name.
        return self._publisher.store(
            caller.account.id, topic, contents, names, by_name=owner, window=DEDUPLICATION_SECONDS
        )


def _result(published: Published) -> dict[str, Any]:
    partition, offset = published.partition, published.offset
    placed = (
        isinstance(partition, int) and isinstance(offset, int) and sequence_number(Place(partition, offset))
    )
    return {"MessageId": message_uuid(published.message_id), "SequenceNumber": placed or None}


def _size_limit(topic: Topic) -> int:
    return int(topic.sns_attributes.get("MaximumMessageSize", MAX_BYTES))


def _check_ids(entries: Sequence[Entry]) -> None:
    if not entries:
        raise SnsError("EmptyBatchRequest", "a batch needs at least one entry")
    if len(entries) > MAX_MESSAGES:
        raise SnsError("TooManyEntriesInBatchRequest", f"a batch may have {MAX_MESSAGES} entries")
    for entry in entries:
        if not _ENTRY_ID.fullmatch(entry.id):
            raise SnsError("InvalidBatchEntryId", f"Id: {shown(entry.id)} is not 1 to 80 of [A-Za-z0-9_-]")
    if len({entry.id for entry in entries}) < len(entries):
        raise SnsError("BatchEntryIdsNotDistinct", "two entries of the batch have the same Id")


def _checked_entry(entry: Entry, topic: Topic) -> _Checked:
    try:
        return _checked(entry, topic)
    except (Invalid, SnsError) as error:
        error.args = (f"the entry {entry.id}: {error}",)
        raise


def _checked(request: _Message, topic: Topic) -> _Checked:
    if not request.message:
        raise Invalid("Message: it may not be empty")
    if request.subject is not None and not _SUBJECT.fullmatch(request.subject):
        raise Invalid("Subject: it must be 1 to 100 characters, with no line breaks or control characters")
    group_id, deduplication_id = _ids(request, topic)
    attributes = typed_attributes(request.message_attributes)
    body, variants = _texts(request)
    sns = SnsContent(attributes, deduplication_id, None if topic.fifo else group_id, variants)
    content = Content(body, subject=request.subject, group_id=group_id if topic.fifo else None, sns=sns)
    return _Checked(content, len(request.message.encode()) + SnsContent(attributes).size)


def _ids(request: _Message, topic: Topic) -> tuple[str | None, str | None]:
    group_id, deduplication_id = request.message_group_id, request.message_deduplication_id
    for field, value in (("MessageGroupId", group_id), ("MessageDeduplicationId", deduplication_id)):
        if value is not None and not _FIFO_ID.fullmatch(value):
            raise Invalid(f"{field}: it must be 1 to 128 printable ASCII characters, without spaces")
    if not topic.fifo:
        if deduplication_id:
            raise Invalid("MessageDeduplicationId: only a FIFO topic takes one")
        return group_id, None
    if group_id is None:
        raise Invalid("MessageGroupId: a FIFO topic needs one")
    if deduplication_id is None and topic.sns_attributes.get("ContentBasedDeduplication") != "true":
        raise Invalid(
            "MessageDeduplicationId: a FIFO topic needs one, unless it has ContentBasedDeduplication"
        )
    return group_id, deduplication_id or hashlib.sha256(request.message.encode()).hexdigest()


def _texts(request: _Message) -> tuple[str, tuple[tuple[str, str], ...] | None]:
    if request.message_structure is None:
        return request.message, None
    if request.message_structure != "json":
        raise Invalid("MessageStructure: it can only be json")
    try:
        members = msgspec.json.decode(request.message, type=dict[str, msgspec.Raw])
        strings = {name: members[name] for name in ("default", *_PROTOCOLS) if name in members}
        texts = {
            name: msgspec.json.decode(raw) for name, raw in strings.items() if bytes(raw).startswith(b'"')
        }
    except (msgspec.DecodeError, RecursionError):
        raise Invalid("Message: with MessageStructure it must be a JSON object") from None
    if "default" not in texts:
        raise Invalid("Message: with MessageStructure it needs a string under `default`")
    return texts.pop("default"), tuple(texts.items())
