"""A filter edit applies to the next publish, and to nothing that was already waiting."""

import pytest

from fanlog_service import topology
from fanlog_service.aws.items import Key
from fanlog_service.clock import DAY
from tests.support.publishing import bodies


@pytest.fixture(params=["standard", "fifo"])
def topic(request, client):
    return client.create_topic("orders", type=request.param, partitions=1)


@pytest.fixture
def publish(client, topic):
    def publish(*bodies):
        for body in bodies:
            group_id = "g" if topic.type == "fifo" else None
            client.publish(topic.id, body, attributes={"colour": body.split()[0]}, group_id=group_id)

    return publish


def only(colour):
    return {"colour": [colour]}


def test_a_pull_hands_out_what_matched_when_it_was_published(stack, client, topic, publish):
    subscription = client.subscribe(topic.id, protocol="pull", filter_policy=only("red"))
    publish("red 1", "blue 1")
    client.update_subscription(subscription.id, filter_policy=only("blue"))
    publish("red 2", "blue 2")
    client.update_subscription(subscription.id, filter_policy=None)
    publish("green 3")
    stack.settle()
    assert sorted(bodies(client.pull(subscription.id))) == ["blue 2", "green 3", "red 1"]


def test_a_late_fan_out_sends_what_matched_when_it_was_published(stack, client, topic, endpoint, publish):
    subscription = stack.subscribe(topic.id, endpoint, filter_policy=only("red"))
    publish("red 1", "blue 1")
    client.update_subscription(subscription.id, filter_policy=only("blue"))
    publish("red 2", "blue 2")
    stack.settle()
    assert sorted(endpoint.bodies) == ["blue 2", "red 1"]


def test_many_edits_skip_nothing_and_leave_the_subscription_small(stack, client, topic, publish):
    def size():
        (item,) = (item for item in stack.items(topology.CONTROL_TABLE) if item["sk"]["S"].startswith("SUB#"))
        return len(item["doc"]["B"])

    subscription = client.subscribe(topic.id, protocol="pull", filter_policy=only("c0"))
    before = size()
    for number in range(40):
        publish(f"c{number} wanted", f"c{number + 1} early")
        client.update_subscription(subscription.id, filter_policy=only(f"c{number + 1}"))
    stack.advance(6 * DAY, max_ticks=2)
    stack.expire_items()
    assert bodies(client.pull(subscription.id, max_messages=100)) == [f"c{n} wanted" for n in range(40)]
    assert size() < before + 50


def test_a_seek_reads_the_log_through_the_present_filter(stack, client, topic, publish):
    subscription = client.subscribe(topic.id, protocol="pull", filter_policy=only("red"))
    publish("red", "blue")
    stack.settle()
    client.update_subscription(subscription.id, filter_policy=only("blue"))
    client.seek(subscription.id, "earliest")
    assert bodies(client.pull(subscription.id)) == ["blue"]


def test_a_message_whose_filter_is_no_longer_kept_is_handed_out(stack, client, topic, publish):
    subscription = client.subscribe(topic.id, protocol="pull", filter_policy=only("red"))
    publish("red")
    client.update_subscription(subscription.id, filter_policy=only("blue"))
    stack.advance(4 * DAY, max_ticks=2)
    log = stack.platform().table(topology.LOG_TABLE)
    (kept,) = log.query(f"FILTER#{subscription.id}")
    log.write(log.delete(Key.of(kept)))
    (message,) = client.pull(subscription.id).messages
    state = stack.signed("GET", f"/v1/subscriptions/{subscription.id}/messages/{message.id}").json()
    assert (message.body, state["matchesFilter"]) == ("red", None)
