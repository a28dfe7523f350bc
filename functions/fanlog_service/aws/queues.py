"""SQS calls, batched by count and bytes, with what failed inside a 200 reported."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fanlog_service.aws.clients import AWS_FAILURES, Clients
from fanlog_service.aws.table import chunks

MAX_BATCH_ENTRIES = 10
MAX_BATCH_BYTES = 1024 * 1024
ENTRY_TRIES = 3


class Outgoing(NamedTuple):
    body: str
    """ASCII, so that its length is its size and SQS accepts every character."""
    group: str | None = None
    deduplication_id: str | None = None
    delay_seconds: int = 0


class Sent(NamedTuple):
    unsent: list[int]
    """The indexes of the messages that may not have been sent."""
    message_ids: list[str] | None
    """SQS's ids for all that went into the queue. None if a failed call may have put in others."""


class Received(NamedTuple):
    message_id: str
    receipt_handle: str
    body: str
    sent_at: float
    receive_count: int

    @classmethod
    def from_event(cls, record: Mapping[str, Any]) -> "Received":
        return cls._of(record["messageId"], record["receiptHandle"], record["body"], record["attributes"])

    @classmethod
    def _of(
        cls, message_id: str, receipt_handle: str, body: str, attributes: Mapping[Any, str]
    ) -> "Received":
        sent_at = int(attributes["SentTimestamp"]) / 1000
        return cls(message_id, receipt_handle, body, sent_at, int(attributes["ApproximateReceiveCount"]))


class Queue:
    def __init__(self, clients: Clients, url: str) -> None:
        self._clients = clients
        self.url = url

    def send(self, messages: Sequence[Outgoing]) -> list[int]:
        """Return the indexes of the messages that may not have been sent."""
        return self.send_with_ids(messages).unsent

    def send_with_ids(self, messages: Sequence[Outgoing]) -> Sent:
        """It stops at the first call that fails in any part, so no message overtakes one of its group."""
        unsent, ids, repeated = dict(enumerate(messages)), [], False
        for batch in _batches(messages):
            entries: Any = [_entry(index, messages[index]) for index in batch]
            try:
                reply = self._clients.sqs.send_message_batch(QueueUrl=self.url, Entries=entries)
            except AWS_FAILURES:
                break
            for sent in reply.get("Successful", ()):
                del unsent[int(sent["Id"])]
                ids.append(sent["MessageId"])
            repeated |= bool(reply["ResponseMetadata"].get("RetryAttempts"))
            if reply.get("Failed"):
                break
        return Sent(list(unsent), None if unsent or repeated else ids)

    def receive(self, limit: int, visibility_seconds: int, wait: bool = True) -> list[Received]:
        """Only a poll that waits asks every server, and even that can miss a message."""
        try:
            reply = self._clients.sqs.receive_message(
                QueueUrl=self.url,
                MaxNumberOfMessages=limit,
                VisibilityTimeout=visibility_seconds,
                WaitTimeSeconds=int(wait),
                MessageSystemAttributeNames=["SentTimestamp", "ApproximateReceiveCount"],
            )
        except self._clients.sqs.exceptions.OverLimit:
            # Too many are in flight. A poll that waits is told so by an empty reply.
            return []
        return [
            Received._of(
                message["MessageId"], message["ReceiptHandle"], message["Body"], message["Attributes"]
            )
            for message in reply.get("Messages", ())
        ]

    def delete(self, messages: Sequence[Received]) -> int:
        """Return how many may not have been deleted. They come again, which every reader allows for."""
        return self.delete_by_handle([message.receipt_handle for message in messages])

    def delete_by_handle(self, receipt_handles: Sequence[str]) -> int:
        entries = [{"ReceiptHandle": handle} for handle in receipt_handles]
        return self._in_batches(self._clients.sqs.delete_message_batch, entries)

    def postpone(self, delays: Sequence[tuple[Received, int]]) -> int:
        """Return how many may not have been postponed."""
        entries = [{"ReceiptHandle": m.receipt_handle, "VisibilityTimeout": seconds} for m, seconds in delays]
        return self._in_batches(self._clients.sqs.change_message_visibility_batch, entries) if entries else 0

    def count(self, *attributes: Any) -> int:
        """The sum of some of SQS's approximate counts. A queue not yet made holds nothing."""
        sqs = self._clients.sqs
        try:
            reply = sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=list(attributes))
        except sqs.exceptions.QueueDoesNotExist:
            return 0
        return sum(int(count) for count in reply["Attributes"].values())

    def _in_batches(self, call: Callable[..., Any], entries: Sequence[Mapping[str, object]]) -> int:
        return sum(self._one_batch(call, chunk) for chunk in chunks(entries, MAX_BATCH_ENTRIES))

    def _one_batch(self, call: Callable[..., Any], chunk: Sequence[Mapping[str, object]]) -> int:
        entries = [{"Id": str(n), **entry} for n, entry in enumerate(chunk)]
        # The SDK tries a failed call again, but not an entry that failed inside a 200.
        for _ in range(ENTRY_TRIES):
            try:
                reply = call(QueueUrl=self.url, Entries=entries)
            except AWS_FAILURES:
                break
            failed = {entry["Id"] for entry in reply.get("Failed", ())}
            if not (entries := [entry for entry in entries if entry["Id"] in failed]):
                break
        return len(entries)


def _entry(index: int, message: Outgoing) -> dict[str, str | int]:
    entry: dict[str, str | int] = {"Id": str(index), "MessageBody": message.body}
    if message.group:
        entry["MessageGroupId"] = message.group
    if message.deduplication_id:
        entry["MessageDeduplicationId"] = message.deduplication_id
    if message.delay_seconds:
        entry["DelaySeconds"] = message.delay_seconds
    return entry


def _batches(messages: Sequence[Outgoing]) -> Iterator[list[int]]:
    """A batch holds one entry per group, since an entry can succeed after the one before it failed."""
    waiting = list(range(len(messages)))
    while waiting:
        batch: list[int] = []
        later: list[int] = []
        groups: set[str | None] = set()
        size = 0
        for position, index in enumerate(waiting):
            message = messages[index]
            if len(batch) == MAX_BATCH_ENTRIES or (batch and size + len(message.body) > MAX_BATCH_BYTES):
                later += waiting[position:]
                break
            if message.group and message.group in groups:
                later.append(index)
                continue
            batch.append(index)
            groups.add(message.group)
            size += len(message.body)
        yield batch
        waiting = later
