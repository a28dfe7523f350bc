"""Remove the queues and mappings that CloudFormation does not know about. It bears being run again."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from botocore.exceptions import ClientError

from fanlog_service.aws.clients import ClientFactory, error_code
from fanlog_service.aws.table import chunks
from fanlog_service.clock import Clock

# Lambda allows an account 15 management calls a second, and the rest of the account needs some.
MAPPINGS_PER_SECOND = 12
QUEUES_AT_ONCE = 25
# How long a mapping that is gone may still be listed.
STALE_LISTING_SECONDS = 60

_GONE = {"ResourceNotFoundException", "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}
_NOT_NOW = {"ResourceInUseException", "TooManyRequestsException", "RequestThrottled", "ThrottlingException"}


class OutOfTime(Exception):
    pass


class Teardown:
    def __init__(self, client: ClientFactory, clock: Clock, deadline: float) -> None:
        self._client = client
        self._lambda = client("lambda", None)
        self._sqs = client("sqs", None)
        self._clock = clock
        self._deadline = deadline
        # SQS goes on listing a queue for a minute after it is deleted.
        self._deleted: set[str] = set()
        self._first_denied: dict[str, float] = {}

    def remove_queues(self, push_function: str, prefix: str, settle_seconds: float) -> None:
        """Go on until a pass finds nothing, and the listings have had `settle_seconds` to catch up."""
        settled_at = self._clock.now() + settle_seconds
        while True:
            settled = self._clock.now() >= settled_at
            try:
                found = self._remove_mappings(push_function, prefix) or self._remove_queues(prefix)
            except ClientError as error:
                if error_code(error) not in _NOT_NOW:
                    raise
                found = True
            if settled and not found:
                return
            self._pause_until(self._clock.now() + 1)

    def empty_bucket(self, bucket: str) -> None:
        s3 = self._client("s3", None)
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket):
            if objects := [{"Key": each["Key"]} for each in page.get("Contents", ())]:
                s3.delete_objects(Bucket=bucket, Delete={"Objects": objects})

    def _remove_mappings(self, push_function: str, prefix: str) -> bool:
        pages = self._lambda.get_paginator("list_event_source_mappings").paginate(FunctionName=push_function)
        ours = [
            mapping["UUID"]
            for page in pages
            for mapping in page["EventSourceMappings"]
            if mapping["EventSourceArn"].rpartition(":")[2].startswith(prefix)
            and mapping["State"] != "Deleting"
        ]
        for chunk in chunks(ours, MAPPINGS_PER_SECOND):
            next_second = self._clock.now() + 1
            _delete_each(self._delete_mapping, chunk)
            self._pause_until(next_second)
        return bool(ours)

    def _delete_mapping(self, uuid: str) -> None:
        """The role may delete only the mappings of `push`. One that is gone has no function, so Lambda
        denies the call instead of saying so. The denial is real only if the mapping stays listed."""
        try:
            self._lambda.delete_event_source_mapping(UUID=uuid)
        except ClientError as error:
            if error_code(error) != "AccessDeniedException":
                raise
            now = self._clock.now()
            if now - self._first_denied.setdefault(uuid, now) > STALE_LISTING_SECONDS:
                raise

    def _remove_queues(self, prefix: str) -> bool:
        # Without a page size, SQS stops at 1,000 queues and gives no token.
        pages = self._sqs.get_paginator("list_queues").paginate(
            QueueNamePrefix=prefix, PaginationConfig={"PageSize": 1000}
        )
        urls = [url for page in pages for url in page.get("QueueUrls", ()) if url not in self._deleted]
        for chunk in chunks(urls, QUEUES_AT_ONCE):
            self._deleted.update(_delete_each(lambda url: self._sqs.delete_queue(QueueUrl=url), chunk))
            self._pause_until(self._clock.now())
        return bool(urls)

    def _pause_until(self, moment: float) -> None:
        if moment >= self._deadline:
            raise OutOfTime("some subscriptions' queues remain; run `cdk destroy` again to carry on")
        self._clock.sleep(max(0, moment - self._clock.now()))


def _delete_each(delete: Callable[[str], object], names: list[str]) -> list[str]:
    """Return those that are gone. The next pass finds the ones that were busy or throttled."""

    def attempt(name: str) -> bool:
        try:
            delete(name)
        except ClientError as error:
            if error_code(error) not in _GONE | _NOT_NOW:
                raise
            return error_code(error) in _GONE
        return True

    with ThreadPoolExecutor(len(names)) as pool:
        return [name for name, gone in zip(names, pool.map(attempt, names), strict=True) if gone]
