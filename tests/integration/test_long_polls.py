"""A waiting pull reads little while nothing happens, and still answers promptly when something does."""

import pytest

from tests.support.publishing import bodies

PARTITIONS = 256


def keys_read(stack):
    batches = stack.aws.calls_by("consume", "BatchGetItem")
    batched = sum(
        len(request["Keys"]) for call in batches for request in call.params["RequestItems"].values()
    )
    return batched + len(stack.aws.calls_by("consume")) - len(batches)


@pytest.fixture(params=["standard", "fifo"])
def wide(request, client):
    return client.create_topic("wide", type=request.param, partitions=PARTITIONS)


@pytest.fixture
def publish(stack, client, wide):
    def publish(body):
        client.publish(wide.id, body, group_id=body if wide.type == "fifo" else None)
        stack.settle()

    return publish


def pull_while(stack, subscription, act, after_seconds=5):
    """Return the bodies, and how long after `act` they came."""
    due = stack.clock.now() + after_seconds

    def effect(call, proceed):
        act()
        return proceed(call)

    stack.aws.inject(effect, function="consume", where=lambda call: stack.clock.now() >= due)
    return bodies(stack.client.pull(subscription.id, wait_seconds=20)), stack.clock.now() - due


def test_an_idle_long_poll_reads_each_partition_once(stack, client, wide):
    subscription = client.subscribe(wide.id, protocol="pull")
    stack.aws.calls.clear()
    assert client.pull(subscription.id, wait_seconds=20).messages == []
    assert keys_read(stack) < 2 * PARTITIONS + 200


def test_a_long_poll_soon_sees_a_message_in_any_partition(stack, client, wide, publish):
    subscription = client.subscribe(wide.id, protocol="pull")
    pulled, delay = pull_while(stack, subscription, lambda: publish("late"))
    assert (pulled, delay < 1.1) == (["late"], True)


def test_a_long_poll_sees_an_append_that_an_earlier_signal_stands_for(stack, client, wide, publish):
    subscription = client.subscribe(wide.id, protocol="pull", filter_policy={"a": [{"exists": False}]})
    publish("passed over")

    def publish_wanted():
        client.publish(wide.id, "late", attributes={"b": 1}, group_id="g" if wide.type == "fifo" else None)
        stack.settle()

    pulled, delay = pull_while(stack, subscription, publish_wanted, after_seconds=0.4)
    assert (pulled, delay < 1.1) == (["late"], True)


@pytest.mark.parametrize("freed_by", ["nack", "seek"])
def test_a_long_poll_soon_sees_messages_that_come_free(stack, client, wide, publish, freed_by):
    subscription = client.subscribe(wide.id, protocol="pull")
    publish("held")
    token = client.pull(subscription.id).ack_token
    if freed_by == "seek":
        client.ack(subscription.id, token)
    free = {
        "nack": lambda: client.nack(subscription.id, token),
        "seek": lambda: client.seek(subscription.id, "earliest"),
    }[freed_by]
    pulled, delay = pull_while(stack, subscription, free)
    assert (pulled, delay < 1.1) == (["held"], True)


@pytest.mark.parametrize(("pulled", "signals"), [(False, 0), (True, 1)])
def test_a_second_of_publishing_writes_one_signal_and_only_if_someone_pulls(
    stack, client, wide, publish, pulled, signals
):
    if pulled:
        client.subscribe(wide.id, protocol="pull")
    for number in range(5):
        publish(str(number))
    writers = [call.function for call in stack.aws.calls if "APPENDED#" in str(call.params)]
    assert len(writers) == signals
    assert "publish" not in writers


def test_a_signal_that_fails_only_delays_a_message_to_the_next_pull(stack, client, wide, publish):
    subscription = client.subscribe(wide.id, protocol="pull")
    refused = stack.aws.throttle("PutItem", where=lambda call: "APPENDED#" in str(call.params), times=None)
    pull_while(stack, subscription, lambda: publish("late"))
    assert (refused.hits, stack.errors_logged(), bodies(client.pull(subscription.id))) == (1, [], ["late"])
