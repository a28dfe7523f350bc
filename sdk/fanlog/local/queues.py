"""The poller behind one event source mapping of a queue."""

from base64 import b64encode
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from fanlog.local.mappings import Mapping
from fanlog.local.polling import NEVER, Alarms, Context, Record, Work, first_batch, run_batch
from fanlog_service.aws.table import chunks
from fanlog_service.topology import FunctionSpec

DEFAULT_CONCURRENCY = 32


class QueuePoller:
    """A batch is what the queue holds now, up to the batch size: the batching window is never waited out."""

    def __init__(self, function: FunctionSpec, mapping: Mapping, context: Context) -> None:
        self.function = function
        self.name = mapping.queue_arn.rpartition(":")[2]
        self.alarms = Alarms(context)
        self._mapping = mapping
        self._context = context
        self._url = context.resources.queue_url(mapping.queue_arn)
        self._fifo = mapping.queue_arn.endswith(".fifo")
        self._receiving = False
        self._running = 0

    def due(self) -> float:
        alarm = self.alarms.next
        if alarm == NEVER or self._receiving:
            return NEVER
        if self._running >= (self._mapping.concurrency or DEFAULT_CONCURRENCY):
            return NEVER
        return max(alarm, self._mapping.polls_from(self._context.clock.now()))

    def claim(self) -> Work:
        self._receiving = True
        self._running += 1
        self.alarms.clear_due()
        return self._poll

    @property
    def _sqs(self) -> Any:
        return self._context.client("sqs")

    def _poll(self) -> None:
        try:
            self._deliver(self._receive())
        except self._sqs.exceptions.QueueDoesNotExist:
            pass  # A mapping outlives its queue.
        except (BotoCoreError, ClientError):
            self.alarms.ring_in(1)
            raise
        finally:
            with self._context.changed:
                self._running -= 1
                self._context.changed.notify_all()

    def _receive(self) -> list[Record]:
        records: list[Record] = []
        try:
            while wanted := min(10, self._mapping.batch_size - len(records)):
                messages = self._sqs.receive_message(
                    QueueUrl=self._url,
                    MaxNumberOfMessages=wanted,
                    WaitTimeSeconds=0,
                    MessageSystemAttributeNames=["All"],
                    MessageAttributeNames=["All"],
                ).get("Messages", [])
                records += map(self._record, messages)
                if len(messages) < wanted:
                    break
            else:
                self.alarms.ring_in()
        finally:
            with self._context.changed:
                self._receiving = False
                self._context.changed.notify_all()
        return records

    def _deliver(self, records: list[Record]) -> None:
        received_at = self._context.clock.now()
        waiting, undeleted = records, len(records)
        while waiting:
            batch = first_batch(waiting, len(waiting))
            ids = [record["messageId"] for record in batch]
            failed = run_batch(
                self._context.functions, self.function, batch, ids, partial=self._mapping.reports_failures
            )
            self._delete([record for record in batch if record["messageId"] not in failed])
            undeleted -= len(batch) - len(failed)
            waiting = [] if failed and self._fifo else waiting[len(batch) :]
        if undeleted:
            reply = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=["VisibilityTimeout"])
            visible_at = received_at + int(reply["Attributes"]["VisibilityTimeout"])
            self.alarms.ring_in(visible_at - self._context.clock.now() + 0.001)
        if records and self._fifo:
            self.alarms.ring_in()  # Their groups are no longer blocked.

    def _delete(self, records: list[Record]) -> None:
        for chunk in chunks(records, 10):
            entries = [
                {"Id": str(index), "ReceiptHandle": record["receiptHandle"]}
                for index, record in enumerate(chunk)
            ]
            if self._sqs.delete_message_batch(QueueUrl=self._url, Entries=entries).get("Failed"):
                self.alarms.ring_in()  # Their visibility ran out, so they are back in the queue.

    def _record(self, message: dict[str, Any]) -> Record:
        attributes = message.get("MessageAttributes", {})
        return {
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message.get("Attributes", {}),
            "messageAttributes": {name: _attribute(value) for name, value in attributes.items()},
            "md5OfBody": message["MD5OfBody"],
            "eventSource": "aws:sqs",
            "eventSourceARN": self._mapping.queue_arn,
            "awsRegion": self._context.resources.region,
        }


def _attribute(value: dict[str, Any]) -> dict[str, Any]:
    content = (
        {"binaryValue": b64encode(value["BinaryValue"]).decode()}
        if "BinaryValue" in value
        else {"stringValue": value["StringValue"]}
    )
    return {**content, "stringListValues": [], "binaryListValues": [], "dataType": value["DataType"]}
