"""Whoever reads the log for a subscription must not judge a message by settings older than the message."""

import pytest

RED, BLUE = {"colour": ["red"]}, {"colour": ["blue"]}


def before_the_heads_are_read(stack, function, act):
    def effect(call, proceed):
        act()
        return proceed(call)

    return stack.aws.inject(
        effect, "BatchGetItem", function=function, where=lambda c: "HEAD#" in str(c.params)
    )


def publish(stack, topic, colour):
    stack.client.publish(topic.id, colour, attributes={"colour": colour}, group_id="a")


@pytest.fixture
def guest(stack):
    return stack.new_client("guest")


@pytest.fixture
def topic(stack, guest):
    policy = {"subscribe": [guest.account_id]}
    return stack.client.create_topic("orders", type="fifo", partitions=1, access_policy=policy)


@pytest.mark.parametrize("function", ["fanout", "jobs"])
def test_fifo_fan_out_uses_a_filter_that_was_set_before_the_publish(stack, topic, endpoint, function):
    subscription = stack.subscribe(topic.id, endpoint, filter_policy=RED)

    def edit_and_publish():
        stack.client.update_subscription(subscription.id, filter_policy=BLUE)
        publish(stack, topic, "blue")

    race = before_the_heads_are_read(stack, function, edit_and_publish)
    if function == "jobs":
        stack.aws.throttle("SendMessageBatch", function="fanout")
    publish(stack, topic, "red")
    stack.settle()
    assert race.hits == 1
    assert "blue" in endpoint.bodies


def test_fifo_fan_out_sends_nothing_that_was_published_after_a_revocation(stack, topic, guest, endpoint):
    stack.subscribe(topic.id, endpoint, client=guest)

    def revoke_and_publish():
        stack.client.update_topic(topic.id, access_policy={"subscribe": []})
        publish(stack, topic, "blue")

    race = before_the_heads_are_read(stack, "fanout", revoke_and_publish)
    publish(stack, topic, "red")
    stack.settle()
    assert race.hits == 1
    assert "blue" not in endpoint.bodies


def test_a_pull_uses_a_filter_that_was_set_before_the_publish(stack, topic):
    subscription = stack.client.subscribe(topic.id, protocol="pull", filter_policy=RED)

    def edit_and_publish():
        stack.client.update_subscription(subscription.id, filter_policy=BLUE)
        publish(stack, topic, "blue")

    before_the_heads_are_read(stack, "consume", edit_and_publish)
    pulls = [stack.client.pull(subscription.id) for _ in range(2)]
    assert [message.body for pulled in pulls for message in pulled.messages] == ["blue"]


def test_a_job_that_meets_a_revocation_lets_go_of_its_cursor(stack, topic, guest, endpoint):
    stack.subscribe(topic.id, endpoint, client=guest)
    with stack.aws.throttle("SendMessageBatch", times=None):
        publish(stack, topic, "red")
        stack.settle()
        stack.client.update_topic(topic.id, access_policy={"subscribe": []})
        stack.advance(60)
    stack.client.update_topic(topic.id, access_policy={"subscribe": [guest.account_id]})
    publish(stack, topic, "blue")
    stack.settle()
    assert (endpoint.bodies, [letter.body for letter in guest.list_dead_letters()]) == (["blue"], ["red"])


def allow(stack, topic, *accounts):
    stack.client.update_topic(topic.id, access_policy={"subscribe": [each.account_id for each in accounts]})
    stack.settle()


def test_a_right_that_comes_back_brings_nothing_that_was_published_without_it(stack, topic, guest, endpoint):
    stack.subscribe(topic.id, endpoint, client=guest)
    allow(stack, topic)
    publish(stack, topic, "red")
    stack.settle()
    allow(stack, topic, guest)
    publish(stack, topic, "blue")
    stack.settle()
    assert endpoint.bodies == ["blue"]


def test_a_right_that_comes_back_resumes_without_another_publish(stack, topic, guest, endpoint):
    stack.subscribe(topic.id, endpoint, client=guest)
    with stack.aws.throttle("SendMessageBatch", times=None):
        publish(stack, topic, "red")
        stack.settle()
        allow(stack, topic)
        allow(stack, topic, guest)
    stack.advance(60)
    assert endpoint.bodies == ["red"]


def test_p7_progress_stands_still_for_an_account_without_the_right(stack, topic, guest, endpoint):
    pushed = stack.subscribe(topic.id, endpoint, client=guest)
    pulled = guest.subscribe(topic.id, protocol="pull", delivery_policy={"maxBacklog": 1})
    allow(stack, topic)

    def progress():
        return [guest.get_subscription(each.id).progress for each in (pushed, pulled)]

    before = progress()
    for colour in ("red", "green", "blue"):
        publish(stack, topic, colour)
    stack.settle()
    assert progress() == before


def test_a_message_that_a_seek_passed_over_is_no_longer_retrying(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint)
    message = client.publish(topic.id, "red", group_id="a")

    def state_after_seeking(position):
        stack.settle()
        client.update_subscription(subscription.id, paused=True)
        client.seek(subscription.id, position)
        client.update_subscription(subscription.id, paused=False)
        stack.advance(120)
        found = client.get_message_state(subscription.id, message.id)
        return found.state, found.next_attempt_at is not None

    assert state_after_seeking("latest") == ("noRecord", False)
    assert state_after_seeking("earliest") == ("retrying", True)
