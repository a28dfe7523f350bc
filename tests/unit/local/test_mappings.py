import json

import pytest
from botocore.exceptions import ClientError

from tests.support.strict.aws import RecursiveInvocation

PARTIAL = {"FunctionResponseTypes": ["ReportBatchItemFailures"]}


class Mapped:
    """A queue, and the calls that map it to `push`."""

    def __init__(self, stack, name="q", **attributes):
        platform = stack.platform()
        self.sqs, self.api, self.settings = platform.clients.sqs, platform.clients.lambda_, platform.settings
        attributes = {"VisibilityTimeout": "360", **attributes}
        self.url = self.sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
        self.arn = self.settings.queue_arn_base + name

    def map(self, **options):
        params = {"FunctionName": self.settings.push_function, "EventSourceArn": self.arn, **options}
        self.uuid = self.api.create_event_source_mapping(**params)["UUID"]
        return self

    def state(self):
        return self.api.get_event_source_mapping(UUID=self.uuid)["State"]

    def send(self, bodies, **fields):
        for body in bodies:
            self.sqs.send_message(QueueUrl=self.url, MessageBody=str(body), **fields)


def fail_all(event, platform):
    return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record in event["Records"]]}


@pytest.mark.parametrize(
    ("queue", "options", "words"),
    [
        ({"VisibilityTimeout": "30"}, {}, "less than Function timeout"),
        ({}, {"BatchSize": 11}, "batching window"),
        ({}, {"BatchSize": 10_001, "MaximumBatchingWindowInSeconds": 1}, "at most 10000"),
        ({}, {"ScalingConfig": {"MaximumConcurrency": 1001}}, "2 to 1000"),
        ({}, {"StartingPosition": "LATEST"}, "StartingPosition"),
        ({}, {"FunctionName": "nothing"}, "Function not found"),
        ({}, {"EventSourceArn": "arn:aws:sqs:us-east-1:123456789012:nothing"}, "does not exist"),
        ({"name": "q.fifo", "FifoQueue": "true"}, {"MaximumBatchingWindowInSeconds": 1}, "no window"),
    ],
)
def test_refuses_a_mapping(stack, queue, options, words):
    with pytest.raises(ClientError, match=words):
        Mapped(stack, **queue).map(**options)


def test_a_mapping_changes_state_slowly_and_is_locked_meanwhile(stack):
    queue = Mapped(stack).map()
    api, uuid = queue.api, queue.uuid
    assert queue.state() == "Creating"
    with pytest.raises(api.exceptions.ResourceConflictException):
        queue.map()
    with pytest.raises(api.exceptions.ResourceInUseException):
        api.update_event_source_mapping(UUID=uuid, BatchSize=1)
    stack.settle()
    assert api.update_event_source_mapping(UUID=uuid, BatchSize=1)["State"] == "Updating"
    with pytest.raises(api.exceptions.ResourceInUseException):
        api.delete_event_source_mapping(UUID=uuid)
    stack.settle()
    api.delete_event_source_mapping(UUID=uuid)
    assert queue.state() == "Deleting"
    stack.settle()
    with pytest.raises(api.exceptions.ResourceNotFoundException):
        queue.state()


def test_listing_pages_and_shows_the_topologys_own_mappings(stack):
    queues = [Mapped(stack, name).map() for name in "abc"]
    paginator = queues[0].api.get_paginator("list_event_source_mappings")
    pages = paginator.paginate(FunctionName="fanlog-push", PaginationConfig={"PageSize": 3})
    names = [m["EventSourceArn"].rpartition(":")[2] for page in pages for m in page["EventSourceMappings"]]
    assert sorted(names) == ["a", "b", "c", "fanlog-probe"]


def test_a_disabled_mapping_leaves_messages_until_it_is_enabled(stack, toys):
    queue = Mapped(stack).map(Enabled=False, BatchSize=15, MaximumBatchingWindowInSeconds=1)
    queue.send(range(20))
    stack.advance(60)
    assert toys["push"].events == []
    queue.api.update_event_source_mapping(UUID=queue.uuid, Enabled=True)
    stack.advance(3600)
    assert list(map(len, toys["push"].batches)) == [15, 5]


@pytest.mark.parametrize(("options", "batches"), [(PARTIAL, [["a", "b"], ["a"]]), ({}, [["a", "b"]])])
def test_a_reported_failure_comes_back_only_if_the_mapping_asks_for_reports(stack, toys, options, batches):
    toys["push"].answer = lambda event, platform: fail_all({"Records": event["Records"][:1]}, platform)
    Mapped(stack).map(**options).send("ab")
    stack.advance(400)
    assert toys["push"].batches == batches


def test_a_change_of_visibility_sets_the_retry_and_redrive_ends_it(stack, toys):
    target = stack.platform().settings.queue_arn_base + "fanlog-dead"
    queue = Mapped(stack, RedrivePolicy=json.dumps({"deadLetterTargetArn": target, "maxReceiveCount": 3}))
    times = []

    def answer(event, platform):
        times.append(platform.clock.now())
        handle = event["Records"][0]["receiptHandle"]
        platform.clients.sqs.change_message_visibility(
            QueueUrl=queue.url, ReceiptHandle=handle, VisibilityTimeout=7
        )
        return fail_all(event, platform)

    toys["push"].answer = answer
    queue.map(**PARTIAL).send("a")
    stack.advance(30)
    assert [time - times[0] for time in times] == [0, 7, 14]
    assert toys["deadletter"].batches == [["a"]]


def test_no_more_batches_run_at_once_than_the_mapping_allows(stack, toys):
    running = []

    def answer(event, platform):
        running.append(running[-1] + 1 if running else 1)
        stack.settle()  # Whatever else may start now does so inside this invocation.
        running.append(running[-1] - 1)

    toys["push"].answer = answer
    queue = Mapped(stack).map(BatchSize=1, ScalingConfig={"MaximumConcurrency": 3})
    stack.settle()
    queue.send(range(8))
    stack.settle()
    assert (max(running), len(toys["push"].events)) == (3, 8)


def test_a_function_that_resends_to_its_own_queue_is_stopped_after_16_hops(stack, toys):
    stack.allow_failures()
    queue = Mapped(stack).map(FunctionName="fanlog-deadletter")
    toys["deadletter"].answer = lambda event, platform: queue.send("a")
    queue.send("a")
    stack.settle()
    assert len(toys["deadletter"].events) == 16
    assert [type(error) for _, error in stack.failures] == [RecursiveInvocation]
