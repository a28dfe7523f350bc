"""Give a function the stream records that it missed: from a parked batch, or rebuilt from the table."""

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any, NamedTuple

from fanlog_service.aws.items import WireItem
from fanlog_service.ids import time_hex

# Lambda takes 6 MB, and fan-out is sized for a hundred records.
MAX_BATCH_BYTES = 4 * 1024 * 1024
MAX_BATCH_RECORDS = 100

StreamRecord = dict[str, Any]


class BatchReport(NamedTuple):
    batch: str
    records: int
    failure: str | None


def parked_batches(s3: Any, bucket: str) -> Iterator[dict[str, Any]]:
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket):
        yield from page.get("Contents", ())


def replay_parked(s3: Any, lambda_: Any, bucket: str) -> Iterator[BatchReport]:
    """Hand each batch back to the function that failed it. Only one that is handled in full is deleted."""
    for key in (batch["Key"] for batch in parked_batches(s3, bucket)):
        try:
            parked = json.load(s3.get_object(Bucket=bucket, Key=key)["Body"])
            function, records = (
                parked["requestContext"]["functionArn"],
                json.loads(parked["payload"])["Records"],
            )
        except (ValueError, KeyError, TypeError):
            yield BatchReport(key, 0, "this object is not a parked batch")
            continue
        failure = _invoke(lambda_, function, records)
        if failure is None:
            s3.delete_object(Bucket=bucket, Key=key)
        yield BatchReport(key, len(records), failure)


def backfill(
    dynamodb: Any, lambda_: Any, table: str, function: str, window: tuple[float, float]
) -> Iterator[BatchReport]:
    """Fan out again every publish call made within `window`. Its key starts with the time of the call."""
    start, end = window
    pages = dynamodb.get_paginator("scan").paginate(
        TableName=table,
        ConsistentRead=True,
        FilterExpression="pk BETWEEN :start AND :end",
        ExpressionAttributeValues={":start": {"S": time_hex(start)}, ":end": {"S": time_hex(end) + "~"}},
    )
    items = (item for page in pages for item in page["Items"])
    for number, batch in enumerate(_batches(_insertion(item, n) for n, item in enumerate(items, 1)), 1):
        yield BatchReport(f"batch {number}", len(batch), _invoke(lambda_, function, batch))


def _insertion(item: WireItem, number: int) -> StreamRecord:
    image = {
        name: {"B": b64encode(typed["B"]).decode()} if "B" in typed else typed for name, typed in item.items()
    }
    change = {
        "Keys": {"pk": item["pk"], "sk": item["sk"]},
        "NewImage": image,
        "SequenceNumber": f"{number:021d}",
    }
    return {
        "eventID": item["pk"]["S"],
        "eventName": "INSERT",
        "eventSource": "aws:dynamodb",
        "dynamodb": change,
    }


def _batches(records: Iterator[StreamRecord]) -> Iterator[list[StreamRecord]]:
    batch: list[StreamRecord] = []
    total = 0
    for record in records:
        size = len(json.dumps(record))
        if len(batch) == MAX_BATCH_RECORDS or total + size > MAX_BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(record)
        total += size
    if batch:
        yield batch


def _invoke(lambda_: Any, function: str, records: list[StreamRecord]) -> str | None:
    """Return why the function did not handle every record, if it did not."""
    reply = lambda_.invoke(
        FunctionName=function, Payload=json.dumps({"Records": records}, separators=(",", ":"))
    )
    result = json.load(reply["Payload"]) or {}
    if "FunctionError" in reply:
        return f"the function failed: {result.get('errorMessage', reply['FunctionError'])}"
    return "the function reported failed records; see its log" if result.get("batchItemFailures") else None
