"""The AWS calls of each hot path, once warm. Each is billed, so one more must be a decision."""

from collections import Counter

import pytest

from fanlog import Draft
from fanlog_service.delivery.health import BUSY_BACKLOG, BUSY_DELIVERIES
from fanlog_service.topology import LOG_TABLE
from tests.support.publishing import publish_all


def calls(stack, function):
    return [call.operation for call in stack.aws.calls_by(function)]


def warm(stack, action):
    """Run it twice, and keep the calls and invocations of the second time."""
    for _ in range(2):
        stack.aws.calls.clear()
        stack.invocations.clear()
        action()
        stack.settle()


def push_batches(stack):
    return list(map(len, stack.pushed_batches()))


@pytest.mark.parametrize("count", [1, 10])
def test_a_publish_is_one_write(stack, client, topic, count):
    warm(stack, lambda: publish_all(client, topic.id, range(count)))
    assert calls(stack, "publish") == ["PutItem"]


def test_a_fifo_publish_reads_its_head_and_makes_one_transaction(stack, client, fifo):
    warm(stack, lambda: publish_all(client, fifo.id, range(10), group_id="g"))
    assert calls(stack, "publish") == ["BatchGetItem", "TransactWriteItems"]


def test_deduplication_adds_one_read_to_a_batch(stack, client, fifo):
    drafts = (Draft("x", group_id="g", deduplication_id=str(number)) for number in range(20))
    warm(stack, lambda: client.publish_batch(fifo.id, [next(drafts) for _ in range(10)]))
    assert calls(stack, "publish") == ["BatchGetItem", "BatchGetItem", "TransactWriteItems"]


def test_fan_out_reads_the_topic_around_its_append_and_sends_full_batches(stack, client, topic, endpoints):
    for _ in range(3):
        stack.subscribe(topic.id, endpoints(), active=True)
    warm(stack, lambda: publish_all(client, topic.id, range(20)))
    assert calls(stack, "fanout") == ["GetItem", "SendMessageBatch", "GetItem"] + ["SendMessageBatch"] * 3 * 2


def test_a_batch_is_sequenced_in_one_transaction(stack, client, topic):
    warm(stack, lambda: publish_all(client, topic.id, range(50)))
    assert calls(stack, "sequence") == ["BatchGetItem", "TransactWriteItems"]


def test_a_cached_topic_does_not_bring_back_an_erased_log(stack, client, topic):
    warm(stack, lambda: client.publish(topic.id, "x"))
    stack.stop("sequence")
    client.publish(topic.id, "late")
    stack.settle()
    client.delete_topic(topic.id)
    stack.settle()
    stack.start("sequence")
    stack.settle()
    assert not [item for item in stack.items(LOG_TABLE) if item["pk"]["S"].startswith("HEAD#")]


@pytest.mark.parametrize(("count", "counting"), [(1, []), (10, []), (20, ["UpdateItem"])])
def test_a_mapped_batch_is_one_read_and_one_write_or_two(stack, client, topic, endpoint, count, counting):
    stack.subscribe(topic.id, endpoint, active=True)
    warm(stack, lambda: publish_all(client, topic.id, range(count)))
    assert calls(stack, "push") == ["GetItem", "PutItem", *counting] * len(stack.pushed_batches())


@pytest.mark.parametrize("count", [1, 10])
def test_a_wake_up_makes_no_empty_receive_and_sets_no_timer(stack, client, topic, endpoint, count):
    stack.subscribe(topic.id, endpoint)
    warm(stack, lambda: publish_all(client, topic.id, range(count)))
    assert calls(stack, "fanout")[-2:] == ["SendMessageBatch", "Invoke"]
    lease_and_slot, sending = (
        ["UpdateItem", "GetItem", "PutItem"],
        ["ReceiveMessage", "PutItem", "UpdateItem"],
    )
    assert calls(stack, "push") == [
        *lease_and_slot,
        *sending,
        "DeleteMessageBatch",
        "DeleteItem",
        "UpdateItem",
    ]


@pytest.mark.parametrize("count", [1, 10])
def test_the_calls_of_a_pull_and_its_ack_do_not_depend_on_its_size(stack, client, topic, count):
    subscription = client.subscribe(topic.id, protocol="pull")
    for _ in range(2):
        publish_all(client, topic.id, range(count))
        stack.settle()
        stack.aws.calls.clear()
        pulled = client.pull(subscription.id, max_messages=10)
        pull = calls(stack, "consume")
        client.ack(subscription.id, pulled.ack_token)
    assert len(pulled.messages) == count
    assert Counter(pull) == {"GetItem": 4, "Query": 3, "BatchGetItem": 4, "PutItem": 1}
    assert calls(stack, "consume")[len(pull) :] == ["GetItem", "GetItem", "BatchGetItem", "PutItem"]


def test_a_fast_subscription_gets_large_batches_until_it_quietens(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    publish_all(client, topic.id, range(BUSY_DELIVERIES))
    stack.settle()
    stack.invocations.clear()
    publish_all(client, topic.id, range(100))
    stack.settle()
    assert push_batches(stack) == [100]

    stack.advance(300)
    stack.invocations.clear()
    publish_all(client, topic.id, range(20))
    stack.settle()
    assert push_batches(stack) == [10, 10]


def test_a_slow_endpoint_with_a_backlog_gets_large_batches(stack, client, topic, endpoint):
    def slowly(call, proceed):
        stack.clock.sleep(1)
        return proceed(call)

    stack.subscribe(topic.id, endpoint, active=True)
    stack.aws.inject(slowly, "PutItem", function="push", times=None)
    publish_all(client, topic.id, range(BUSY_BACKLOG + 100))
    stack.settle()
    assert max(push_batches(stack)) == 100
