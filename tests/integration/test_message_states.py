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
    assert told(subscription, message) == ("noRecord", "queued")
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
    stack.aws.fail("PutItem", function="push", where=lambda call: "ATTEMPTS#" in str(call.params))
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


@pytest.mark.parametrize(("delays", "detail"), [([], "deadLettered"), ([3600], "retrying")])
@pytest.mark.parametrize("missed_by", ["subscribing later", "its filter"])
def test_a_failed_replay_of_an_old_message_that_was_never_sent_is_reported(
    stack, client, topic, endpoint, publish, told, missed_by, delays, detail
):
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    policy = {"retryDelaysSeconds": delays}
    if missed_by == "its filter":
        subscription = stack.subscribe(topic.id, endpoint, delivery_policy=policy, filter_policy=BLUE)
    message = publish()
    stack.advance(8 * DAY, max_ticks=2)
    if missed_by == "subscribing later":
        subscription = stack.subscribe(topic.id, endpoint, delivery_policy=policy)
    client.update_subscription(subscription.id, filter_policy=RED)
    endpoint.status = 500
    client.replay(subscription.id, "earliest")
    stack.advance(5)
    assert told(subscription, message) == (detail, detail)
    assert bool(client.get_message_state(subscription.id, message.id).next_attempt_at) == bool(delays)


@pytest.mark.parametrize(("days_before", "days_after"), [(0, 10), (1, 18)])
def test_a_replay_shows_its_next_attempt_although_an_earlier_delivery_is_forgotten(
    stack, client, topic, endpoint, publish, told, days_before, days_after
):
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    message = publish()
    stack.advance(days_before * DAY + 1, max_ticks=2)
    subscription = stack.subscribe(
        topic.id, endpoint, start_from="earliest", delivery_policy={"retryDelaysSeconds": [3600]}
    )
    stack.advance(MINUTE)
    assert endpoint.bodies == ["red"]
    stack.advance(days_after * DAY, max_ticks=2)
    endpoint.status = 500
    client.replay(subscription.id, "earliest")
    stack.advance(5)
    assert told(subscription, message) == ("noRecord", "unknown")
    assert client.get_message_state(subscription.id, message.id).next_attempt_at


def test_an_acknowledged_message_is_not_filtered_out_by_a_seek_through_a_new_filter(
    stack, client, topic, publish, told
):
    subscription = client.subscribe(topic.id, protocol="pull", filter_policy=RED)
    red = publish("red")
    drain(client, subscription)
    client.update_subscription(subscription.id, filter_policy=BLUE)
    green = publish("green")
    stack.advance(2)
    client.seek(subscription.id, "earliest")
    assert [told(subscription, m)[1] for m in (red, green)] == ["unknown", "filteredOut"]
    assert client.get_message_state(subscription.id, red.id).matches_filter is None


def test_an_acknowledged_message_is_not_dropped_by_an_overflow_after_a_seek(
    stack, client, topic, publish, told
):
    subscription = client.subscribe(topic.id, protocol="pull", delivery_policy={"maxBacklog": 1})
    message = publish()
    drain(client, subscription)
    stack.advance(2)
    client.seek(subscription.id, "earliest")
    publish()
    assert told(subscription, message)[1] == "unknown"


def test_a_message_that_a_replay_may_have_queued_is_not_ruled_out(
    stack, client, topic, endpoint, publish, told
):
    earlier = publish("blue")
    stack.advance(200)
    subscription = stack.subscribe(topic.id, endpoint, filter_policy=RED)
    blue = publish("blue")
    stack.advance(2)
    client.update_subscription(subscription.id, filter_policy=BLUE, paused=True)
    messages = [earlier, blue, publish("green")]
    stack.advance(40)
    assert [told(subscription, m)[1] for m in messages] == ["beforeSubscription", *["filteredOut"] * 2]
    client.replay(subscription.id, "earliest")
    stack.advance(5)
    assert client.get_subscription(subscription.id).progress.backlog == 2
    assert [told(subscription, m)[1] for m in messages] == ["unknown", "unknown", "filteredOut"]

    later = publish("red")
    stack.advance(2)
    client.update_subscription(subscription.id, filter_policy=RED)
    assert told(subscription, later)[1] == "filteredOut"
