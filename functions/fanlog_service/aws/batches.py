"""Stream and queue batches, and the reply that tells Lambda which records to bring again."""

from collections.abc import Callable, Iterable
from typing import Any

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType

from fanlog_service.aws.items import Item, from_wire
from fanlog_service.telemetry import Telemetry

Record = dict[str, Any]
Failures = dict[str, list[dict[str, str]]]


def image_of(record: Record) -> Item:
    """The item that a stream record wrote, or its key where the stream holds no more."""
    change = record["dynamodb"]
    return from_wire(change.get("NewImage") or change["Keys"])


def failures(records: Iterable[Record]) -> Failures:
    names = [record.get("messageId") or record["dynamodb"]["SequenceNumber"] for record in records]
    return {"batchItemFailures": [{"itemIdentifier": name} for name in names]}


def ids_of(record: Record) -> dict[str, str]:
    """What finds a record again, for a log line. A stream's key names its item, and never holds free text."""
    if change := record.get("dynamodb"):
        pk, sk = (change["Keys"][name]["S"] for name in ("pk", "sk"))
        return {"sequence_number": change["SequenceNumber"], "pk": pk, "sk": sk}
    return {"sqs_message_id": record["messageId"], "queue": record["eventSourceARN"].rpartition(":")[2]}


def report_failure(telemetry: Telemetry, message: str, **ids: object) -> None:
    """Call while handling an exception that leaves some of a batch's work undone."""
    telemetry.log.exception(message, extra=ids, stacklevel=3)
    telemetry.alert("RecordFailures")


def each_record(
    event: dict[str, Any],
    handle: Callable[[Record], object],
    telemetry: Telemetry,
    identify: Callable[[Record], dict[str, str]] = ids_of,
) -> Failures:
    """Handle records one at a time. One that raises is brought again, and does not fail the others."""

    def logged(record: Any) -> None:
        try:
            handle(record.raw_event)
        except Exception:
            report_failure(telemetry, "record failed", **identify(record.raw_event))
            raise

    records = event["Records"]
    kind = EventType.DynamoDBStreams if records and "dynamodb" in records[0] else EventType.SQS
    processor = BatchProcessor(kind, raise_on_entire_batch_failure=False)
    with processor(records, logged):
        processor.process()
    return {"batchItemFailures": list(processor.response()["batchItemFailures"])}  # type: ignore[arg-type]
