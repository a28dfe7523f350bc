"""A message is judged by the right that its subscriber had when it was published, however late fan-out is."""

import pytest

from fanlog_service.clock import MINUTE
from fanlog_service.topics.model import REMEMBERED_ACCESS_CHANGES


@pytest.fixture
def guest(stack):
    return stack.new_client("guest")


@pytest.fixture(params=["standard", "fifo"])
def topic(request, client, guest):
    return client.create_topic(
        "orders", type=request.param, partitions=1, access_policy={"subscribe": [guest.account_id]}
    )


@pytest.fixture
def publish(client, topic):
    return lambda body: client.publish(topic.id, body, group_id="g" if topic.type == "fifo" else None)


@pytest.fixture
def allow(client, topic):
    return lambda *accounts: client.update_topic(topic.id, access_policy={"subscribe": list(accounts)})


def letters(guest):
    return [(letter.body, letter.reason) for letter in guest.list_dead_letters()]


def test_what_was_published_before_a_revocation_becomes_a_dead_letter(
    stack, topic, guest, endpoint, publish, allow
):
    subscription = stack.subscribe(topic.id, endpoint, client=guest)
    publish("before")
    allow()
    publish("during")
    stack.settle()
    assert (endpoint.bodies, letters(guest)) == ([], [("before", "accessRevoked")])
    progress = guest.get_subscription(subscription.id).progress
    assert (progress.dead_lettered, progress.dropped) == (1, 0)


def test_what_a_job_was_still_trying_to_queue_becomes_a_dead_letter(
    stack, topic, guest, endpoint, publish, allow
):
    subscription = stack.subscribe(topic.id, endpoint, client=guest)
    with stack.aws.throttle("SendMessageBatch", resource=subscription.id, times=None):
        publish("before")
        stack.settle()
        allow()
        publish("during")
        stack.advance(5 * MINUTE)
    assert (endpoint.bodies, letters(guest)) == ([], [("before", "accessRevoked")])


@pytest.mark.parametrize("by_wildcard", [False, True])
def test_a_new_grant_brings_nothing_that_was_published_without_the_right(
    stack, topic, guest, endpoint, publish, allow, by_wildcard
):
    stack.subscribe(topic.id, endpoint, client=guest)
    publish("before")
    allow()
    publish("during")
    allow("*" if by_wildcard else guest.account_id)
    publish("after")
    stack.settle()
    assert (sorted(endpoint.bodies), letters(guest)) == (["after", "before"], [])


def test_clocks_that_differ_by_the_allowed_second_change_nothing(
    stack, topic, guest, endpoint, publish, allow
):
    def publish_by_a_clock_that_is_ahead(seconds, body):
        stack.clock._now += seconds
        publish(body)
        stack.clock._now -= seconds

    stack.configure(FANLOG_CLOCK_SKEW_SECONDS="1")
    stack.subscribe(topic.id, endpoint, client=guest)
    publish_by_a_clock_that_is_ahead(1, "before")
    allow()
    publish_by_a_clock_that_is_ahead(-1, "during")
    stack.advance(MINUTE)
    assert (endpoint.bodies, letters(guest)) == ([], [("before", "accessRevoked")])


def test_history_that_is_asked_for_with_the_right_includes_what_came_before_the_grant(
    stack, topic, guest, endpoint, publish, allow
):
    allow()
    publish("earlier")
    allow(guest.account_id)
    stack.subscribe(topic.id, endpoint, client=guest, start_from="earliest")
    assert endpoint.bodies == ["earlier"]


@pytest.mark.parametrize(("ends_allowed", "kept", "dropped"), [(True, ["during"], 0), (False, [], 1)])
def test_a_message_older_than_the_remembered_changes_is_never_pushed_and_never_vanishes(
    stack, topic, guest, endpoint, publish, allow, ends_allowed, kept, dropped
):
    subscription = stack.subscribe(topic.id, endpoint, client=guest)
    allow()
    publish("during")
    for number in range(REMEMBERED_ACCESS_CHANGES + 1):
        allow(f"other{number}", *[guest.account_id] * ends_allowed)
    stack.settle()
    assert (endpoint.bodies, [body for body, _ in letters(guest)]) == ([], kept)
    assert guest.get_subscription(subscription.id).progress.dropped == dropped


def test_history_that_a_revocation_cuts_off_becomes_dead_letters(
    stack, topic, guest, endpoint, publish, allow
):
    publish("earlier")
    stack.settle()
    stack.stop("jobs")
    stack.subscribe(topic.id, endpoint, client=guest, start_from="earliest")
    allow()
    publish("during")
    stack.start("jobs")
    stack.advance(MINUTE)
    assert (endpoint.bodies, letters(guest)) == ([], [("earlier", "accessRevoked")])
