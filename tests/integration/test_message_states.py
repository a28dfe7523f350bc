"""What the API says became of a message is what happened, or `unknown`."""

import pytest

from fanlog_service.clock import DAY, MINUTE

RED, BLUE = {"colour": ["red"]}, {"colour": ["blue"]}
NO_RETRIES = {"retryDelaysSeconds": []}


@pytest.fixture
def told(stack):
    def told(subscription, message):
        reply = stack.signed("GET", f"/v1/subscriptions/{subscription.id}/messages/{message.id}").json()
        return reply["state"], reply.get("detail")

    return told


@pytest.fixture
def publish(stack, client, topic):
    def publish(colour="red"):
        published = client.publish(topic.id, colour, attributes={"colour": colour})
        stack.settle()
        return published

    return publish


def drain(client, subscription):
    client.ack(subscription.id, client.pull(subscription.id).ack_token)


@pytest.mark.parametrize("protocol", ["pull", "http"])
def test_an_edit_does_not_change_what_became_of_a_message(
    stack, client, topic, endpoint, publish, told, protocol
):
    if protocol == "pull":
        subscription = client.subscribe(topic.id, protocol="pull", filter_policy=RED)
    else:
        subscription = stack.subscribe(topic.id, endpoint, filter_policy=RED)
    red, blue = publish("red"), publish("blue")
    if protocol == "pull":
        drain(client, subscription)
    client.update_subscription(subscription.id, filter_policy=BLUE)
    assert [told(subscription, m) for m in (red, blue)] == [
        ("delivered", "delivered"),
        ("noRecord", "filteredOut"),
    ]
    assert [client.get_message_state(subscription.id, m.id).matches_filter for m in (red, blue)] == [
        True,
        False,
    ]


def test_a_pushed_message_before_the_subscription_then_queued_then_dropped(
    stack, client, topic, endpoint, publish, told
):
    earlier = publish()
    stack.advance(1)
    subscription = stack.subscribe(
        topic.id, endpoint, delivery_policy={"maxBacklog": 1, "overflow": "dropNewest"}
    )
    client.pause(subscription.id)
    messages = [earlier, publish(), publish()]
    stack.advance(10 * MINUTE)
    assert [told(subscription, m)[1] for m in messages] == ["beforeSubscription", "queued", "dropped"]


def test_a_pulled_message_before_the_subscription_then_dropped_then_queued(
    stack, client, topic, publish, told
):
    earlier = publish()
    subscription = client.subscribe(topic.id, protocol="pull", delivery_policy={"maxBacklog": 1})
    messages = [earlier, publish(), publish()]
    assert [told(subscription, m)[1] for m in messages] == ["beforeSubscription", "dropped", "queued"]
    drain(client, subscription)
    assert [told(subscription, m)[1] for m in messages] == ["beforeSubscription", "dropped", "delivered"]


def test_a_pushed_message_is_not_dead_lettered_once_it_is_redriven(
    stack, client, topic, endpoint, publish, told
):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=NO_RETRIES)
    endpoint.status = 500
    message = publish()
    assert told(subscription, message) == ("deadLettered", "deadLettered")
    endpoint.status = 200
    client.pause(subscription.id)
    client.redrive()
    stack.settle()
    assert told(subscription, message) == ("noRecord", "unknown")
    client.resume(subscription.id)
    stack.advance(MINUTE)
    assert told(subscription, message) == ("delivered", "delivered")


@pytest.fixture
def given_up(client, topic, publish):
    subscription = client.subscribe(topic.id, protocol="pull", delivery_policy={"maxDeliveries": 1})
    message = publish()
    client.nack(subscription.id, client.pull(subscription.id).ack_token)
    assert client.pull(subscription.id).messages == []
    return subscription, message


def test_a_pulled_message_is_queued_once_it_is_redriven(stack, client, given_up, told):
    assert told(*given_up) == ("deadLettered", "deadLettered")
    client.redrive()
    stack.settle()
    assert told(*given_up) == ("noRecord", "queued")


def test_a_dead_letter_that_is_acknowledged_after_a_seek_was_delivered(client, given_up, told):
    subscription, _ = given_up
    client.seek(subscription.id, "earliest")
    drain(client, subscription)
    assert told(*given_up) == ("delivered", "delivered")


def test_a_pulled_dead_letter_is_not_called_delivered_once_its_record_expires(
    stack, client, topic, request, told
):
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    given_up = request.getfixturevalue("given_up")
    stack.advance(20 * DAY, max_ticks=2)
    assert told(*given_up) == ("noRecord", "unknown")


@pytest.mark.parametrize(("days", "detail"), [(0, "delivered"), (10, "unknown")])
def test_a_failed_replay_does_not_undo_a_delivery(
    stack, client, topic, endpoint, publish, told, days, detail
):
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=NO_RETRIES)
    message = publish()
    stack.advance(days * DAY + 1, max_ticks=2)
    endpoint.status = 500
    client.replay(subscription.id, "earliest")
    stack.settle()
    assert len(list(client.list_dead_letters())) == 1
    assert told(subscription, message)[1] == detail


def test_a_delivery_that_was_not_recorded_is_unknown(stack, topic, endpoint, publish, told):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.aws.fail("PutItem", function="push")
    message = publish()
    stack.advance(10 * MINUTE)
    assert (endpoint.bodies, told(subscription, message)) == (["red"], ("noRecord", "unknown"))


def test_what_a_seek_passed_over_is_unknown(client, topic, publish, told):
    subscription = client.subscribe(topic.id, protocol="pull")
    message = publish()
    client.seek(subscription.id, "latest")
    assert told(subscription, message) == ("noRecord", "unknown")


def test_a_retry_whose_success_went_unrecorded_is_not_still_retrying(stack, topic, endpoint, publish, told):
    subscription = stack.subscribe(topic.id, endpoint)
    endpoint.respond = lambda call: 500 if call.json["attempt"] == 1 else 200
    message = publish()
    with stack.aws.fail("BatchWriteItem", function="push", times=None):
        stack.advance(2 * MINUTE)
    assert (len(endpoint.notifications), told(subscription, message)) == (2, ("noRecord", "unknown"))
