"""A topic whose fan-out fails goes to a job, so that Lambda repeats nothing of its neighbours in a batch."""

import pytest

from fanlog_service import topology
from fanlog_service.clock import DAY, HOUR, MINUTE
from tests.support.publishing import bodies, publish_all

TEN = [str(number) for number in range(10)]
READS = ["GetItem", "BatchGetItem"]


@pytest.fixture
def neighbour(stack, endpoints):
    """Ends a stream batch with ten messages of another account, and returns their endpoint."""
    other, endpoint = stack.new_client("other"), endpoints()
    topic = other.create_topic("healthy")
    stack.subscribe(topic.id, endpoint, client=other)

    def publish():
        publish_all(other, topic.id, TEN)
        return endpoint

    return publish


def naming(topic, operations):
    """The calls of these kinds that fan-out makes about the topic, alone or together with others."""
    return lambda call: (
        call.function in ("fanout", "jobs") and call.operation in operations and topic.id in str(call.params)
    )


def logged(client, topic):
    return sorted(
        m.body for n in range(topic.partitions) for m in client.list_messages(topic.id, partition=n)
    )


@pytest.mark.parametrize(
    ("kind", "operations"),
    [("standard", READS), ("standard", ["SendMessageBatch"]), ("fifo", ["BatchGetItem"])],
)
def test_a_failing_topic_repeats_nothing_of_another_and_loses_nothing(
    stack, client, endpoint, neighbour, kind, operations
):
    topic = client.create_topic("failing", type=kind, partitions=1)
    stack.subscribe(topic.id, endpoint)
    publish_all(client, topic.id, "ab", **({"group_id": "g"} if kind == "fifo" else {}))
    healthy = neighbour()
    with stack.aws.throttle(where=naming(topic, operations), times=None):
        stack.advance(10 * MINUTE)
        assert (sorted(healthy.bodies), endpoint.bodies) == (TEN, [])
    stack.advance(10 * MINUTE)
    assert (sorted(endpoint.bodies), logged(client, topic)) == (["a", "b"], ["a", "b"])


def test_the_job_logs_only_what_the_stream_did_not(stack, client):
    topic = client.create_topic("failing", partitions=4)
    stack.stop("jobs")
    for body in TEN:
        client.publish(topic.id, body)
    stack.aws.fail_entries(function="fanout", times=2)
    stack.settle()
    assert 0 < len(logged(client, topic)) < 10
    # Long enough, and busy enough, for both SQS and the log's heads to forget the first appends.
    for _ in range(25):
        for _ in range(16):
            client.publish(topic.id, "later")
        stack.settle()
    stack.advance(HOUR)
    stack.start("jobs")
    stack.advance(MINUTE)
    assert [body for body in logged(client, topic) if body != "later"] == TEN


def test_a_subscription_whose_history_ended_meanwhile_gets_the_message_from_the_job(
    stack, client, topic, endpoint
):
    with stack.aws.throttle("SendMessageBatch", where=lambda call: "msg_" in str(call.params), times=None):
        client.publish(topic.id, "x")
        stack.subscribe(topic.id, endpoint, start_from="earliest")
    stack.advance(10 * MINUTE)
    assert endpoint.bodies == ["x"]


@pytest.mark.parametrize("kind", ["standard", "fifo"])
@pytest.mark.parametrize("operation", ["UpdateItem", "GetItem"], ids=["correcting", "reading the topic"])
def test_a_throttled_ttl_correction_repeats_nothing_and_is_made_later(
    stack, client, endpoint, neighbour, kind, operation
):
    topic = client.create_topic("t", type=kind, partitions=1, retention={"maxAgeSeconds": 100})
    group = {"group_id": "g"} if kind == "fifo" else {}
    stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "a", **group)
    stack.settle()
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    client.publish(topic.id, "b", **group)
    healthy = neighbour()
    where = naming(topic, READS) if operation == "GetItem" else lambda call: call.operation == operation
    function, times = ("fanout", None) if operation == "GetItem" else ("jobs", 3)
    with stack.aws.throttle(function=function, where=where, times=times) as throttled:
        stack.advance(29 * DAY)
    stack.expire_items()
    assert throttled.hits
    assert (sorted(healthy.bodies), endpoint.bodies) == (TEN, ["a", "b"])
    assert bodies(client.read_log(topic.id)) == ["b"]


def test_a_ttl_is_corrected_again_if_the_publish_is_written_again(stack, client):
    topic = client.create_topic("t", retention={"maxAgeSeconds": 100})
    client.publish(topic.id, "a")
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    client.publish(topic.id, "b")
    stack.settle()
    # As botocore does when the reply was lost.
    stack.platform().clients.dynamodb.put_item(**stack.aws.calls_by("publish", "PutItem")[-1].params)
    stack.advance(29 * DAY, max_ticks=29)
    assert bodies(client.read_log(topic.id))[-1:] == ["b"]


def test_a_record_comes_again_if_its_job_cannot_be_written(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    stack.aws.throttle("GetItem", function="fanout")
    refused = stack.aws.throttle("PutItem", function="fanout", resource=topology.JOBS_TABLE.name)
    client.publish(topic.id, "x")
    stack.advance(MINUTE)
    assert (refused.hits, endpoint.bodies, logged(client, topic)) == (1, ["x"], ["x"])
