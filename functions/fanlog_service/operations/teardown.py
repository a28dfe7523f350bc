"""Remove the queues and mappings that CloudFormation does not know about.

Each page of a listing is deleted before the next is read, so a run that is cut short keeps its progress, and
the next run starts with what is left.
"""

from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from botocore.exceptions import ClientError

from fanlog_service.aws.clients import MAX_CONNECTIONS, ClientFactory, error_code
from fanlog_service.aws.table import chunks
from fanlog_service.clock import Clock
from fanlog_service.subscriptions.model import QUEUE_NAME

# Lambda allows an account 15 management calls a second, and the rest of the account needs some.
MAPPINGS_PER_SECOND = 12
# A whole number of seconds' deletions, within Lambda's limit of 100.
MAPPINGS_PER_PAGE = 8 * MAPPINGS_PER_SECOND
# How long a mapping or queue that is gone may still be listed.
STALE_LISTING_SECONDS = 60

_GONE = {"ResourceNotFoundException", "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}
_NOT_NOW = {"ResourceInUseException", "TooManyRequestsException", "RequestThrottled", "ThrottlingException"}

_Outcome = Literal["deleted", "absent", "busy"]


class OutOfTime(Exception):
    pass


class Teardown:
    def __init__(self, client: ClientFactory, clock: Clock, deadline: float) -> None:
        self._client = client
        self._lambda = client("lambda", None)
        self._sqs = client("sqs", None)
        self._clock = clock
        self._deadline = deadline
        self._deleted_at: OrderedDict[str, float] = OrderedDict()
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
        found = False
        pages = self._lambda.get_paginator("list_event_source_mappings").paginate(
            FunctionName=push_function, PaginationConfig={"PageSize": MAPPINGS_PER_PAGE}
        )
        for page in pages:
            self._require_time()
            ours = [
                mapping["UUID"]
                for mapping in page["EventSourceMappings"]
                if _is_ours(mapping["EventSourceArn"].rpartition(":")[2], prefix)
                and mapping["State"] != "Deleting"
            ]
            for chunk in chunks(ours, MAPPINGS_PER_SECOND):
                found = True
                next_second = self._clock.now() + 1
                self._delete_each(self._delete_mapping, chunk)
                self._pause_until(next_second)
        return found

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
        found = False
        # Without a page size, SQS stops at 1,000 queues and gives no token.
        pages = self._sqs.get_paginator("list_queues").paginate(
            QueueNamePrefix=prefix, PaginationConfig={"PageSize": 1000}
        )
        for page in pages:
            self._require_time()
            new = (url for url in page.get("QueueUrls", ()) if url not in self._deleted_at)
            urls = [url for url in new if _is_ours(url.rpartition("/")[2], prefix)]
            outcomes = self._delete_each(lambda url: self._sqs.delete_queue(QueueUrl=url), urls)
            found |= any(outcome != "absent" for outcome in outcomes.values())
            self._remember([url for url, outcome in outcomes.items() if outcome != "busy"])
        return found

    def _remember(self, deleted: list[str]) -> None:
        """Only for as long as they may be listed, so that memory does not grow with the number of queues."""
        now = self._clock.now()
        self._deleted_at.update(dict.fromkeys(deleted, now))
        while self._deleted_at and now - next(iter(self._deleted_at.values())) > 2 * STALE_LISTING_SECONDS:
            self._deleted_at.popitem(last=False)

    def _delete_each(self, delete: Callable[[str], object], names: list[str]) -> dict[str, _Outcome]:
        """The next pass finds the ones that were busy or throttled."""

        def attempt(name: str) -> _Outcome:
            self._require_time()
            try:
                delete(name)
            except ClientError as error:
                if error_code(error) not in _GONE | _NOT_NOW:
                    raise
                return "absent" if error_code(error) in _GONE else "busy"
            return "deleted"

        with ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
            return dict(zip(names, pool.map(attempt, names), strict=True))

    def _pause_until(self, moment: float) -> None:
        seconds = max(0, moment - self._clock.now())
        self._require_time(seconds)
        self._clock.sleep(seconds)

    def _require_time(self, seconds: float = 0) -> None:
        if self._clock.now() + seconds >= self._deadline:
            raise OutOfTime("some subscriptions' queues remain")


def _is_ours(queue_name: str, prefix: str) -> bool:
    """`prefix` ends with the `sub_` that starts an id. Someone else's queue may start with it too."""
    own_name = queue_name.removeprefix(prefix.removesuffix("sub_"))
    return queue_name.startswith(prefix) and QUEUE_NAME.fullmatch(own_name) is not None
