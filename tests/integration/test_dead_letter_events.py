"""Whichever function files a dead letter, the subscription's events topic hears of it."""

import json

import pytest

from fanlog_service.clock import HOUR
from tests.support.queues import queue_names


@pytest.fixture
def events(client):
    return client.create_topic("events")


def heard(client, events):
    bodies = [json.loads(message.body) for message in client.list_messages(events.id)]
    return [(body["type"], body["reason"]) for body in bodies]


def test_a_pulled_message_that_is_given_up_on_is_announced(stack, client, topic, events):
    subscription = client.subscribe(
        topic.id, protocol="pull", delivery_policy={"maxDeliveries": 1}, events_topic_id=events.id
    )
    client.publish(topic.id, "bad")
    stack.settle()
    client.nack(subscription.id, client.pull(subscription.id).ack_token)
    assert client.pull(subscription.id).messages == []
    stack.settle()
    assert heard(client, events) == [("subscription.deadLettered", "maxDeliveries")]


def test_what_the_safety_net_files_is_announced(stack, client, topic, events, endpoint):
    stack.subscribe(topic.id, endpoint, events_topic_id=events.id)
    (queue,) = [stack.aws.sqs.queues[name] for name in queue_names(stack)]
    queue.attributes["RedrivePolicy"] = json.dumps(queue.redrive | {"maxReceiveCount": 20})
    stack.aws.crash("ReceiveMessage", after=True, function="push", times=None)
    client.publish(topic.id, "x")
    stack.advance(HOUR, max_ticks=4)
    assert heard(client, events) == [("subscription.deadLettered", "receiveLimit")]
