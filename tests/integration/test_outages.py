"""A subscription over days: pausing, disabling, the breaker, and its events."""

import json

import pytest

from fanlog_service.clock import DAY, HOUR
from tests.support.publishing import publish_all
from tests.support.queues import mapping_of


def accepting(endpoint):
    """Make the endpoint healthy, and return the set that collects what it accepts."""
    accepted = set()
    endpoint.respond = lambda call: accepted.add(call.json["body"])
    return accepted


def hide_from_samples(stack):
    """SQS need not show its oldest messages to whoever takes a brief look."""
    stack.aws.inject(
        lambda call, proceed: {},
        "ReceiveMessage",
        function="jobs",
        times=None,
        where=lambda call: call.params["VisibilityTimeout"] == 1,
    )


@pytest.mark.slow
@pytest.mark.parametrize("hourly", [1, 5], ids=["retries run out", "the breaker opens"])
def test_after_two_days_down_one_redrive_delivers_everything(stack, client, topic, endpoint, hourly):
    endpoint.status = 503
    stack.subscribe(topic.id, endpoint)
    published = {f"{hour}.{n}" for hour in range(48) for n in range(hourly)}
    for hour in range(48):
        publish_all(client, topic.id, [f"{hour}.{n}" for n in range(hourly)])
        stack.advance(HOUR, max_ticks=3)
    accepted = accepting(endpoint)
    stack.advance(11 * HOUR)

    filed = {letter.body for letter in client.list_dead_letters()}
    assert (accepted | filed, accepted & filed) == (published, set())
    client.redrive()
    stack.settle()
    assert (accepted, list(client.list_dead_letters())) == (published, [])


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_a_subscription_paused_for_15_days_loses_nothing(stack, client, endpoint, kind):
    topic = client.create_topic("orders", type=kind, retention={"maxAgeSeconds": 3600})
    fields = {"group_id": "g"} if kind == "fifo" else {}
    subscription = stack.subscribe(topic.id, endpoint)
    client.pause(subscription.id)
    published = []
    for day in range(15):
        published += [f"{day}.{n}" for n in range(3)]
        publish_all(client, topic.id, published[-3:], **fields)
        stack.advance(DAY, max_ticks=6)
    assert endpoint.notifications == []
    assert {letter.reason for letter in client.list_dead_letters()} == {"expired"}

    client.resume(subscription.id)
    client.redrive()
    stack.advance(120)
    assert sorted(endpoint.bodies) == sorted(published)


@pytest.mark.slow
def test_a_backlog_that_was_old_when_paused_is_saved_too(stack, client, fifo, endpoint):
    endpoint.respond = lambda call: 500 if call.json["body"] == "stuck" else 200
    subscription = stack.subscribe(fifo.id, endpoint, delivery_policy={"retryDelaysSeconds": [36_000]})
    client.publish(fifo.id, "stuck", group_id="a")
    for _ in range(11):
        stack.advance(DAY, max_ticks=2)
        client.publish(fifo.id, "fine", group_id="b")
    stack.settle()
    client.pause(subscription.id)
    hide_from_samples(stack)
    stack.advance(5 * DAY)
    assert [letter.body for letter in client.list_dead_letters()] == ["stuck"]


def test_a_moments_resume_does_not_reset_the_backlogs_age(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    client.pause(subscription.id)
    client.publish(topic.id, "old")
    hide_from_samples(stack)
    stack.advance(9 * DAY, max_ticks=9)
    client.resume(subscription.id)
    client.pause(subscription.id)
    stack.advance(6 * DAY, max_ticks=24)
    assert [letter.body for letter in client.list_dead_letters()] == ["old"]


def test_an_idle_subscription_that_once_failed_is_not_watched_for_ever(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    client.publish(topic.id, "x")
    stack.advance(11 * DAY, max_ticks=11)
    stack.invocations.clear()
    stack.advance(DAY, max_ticks=4)
    assert "jobs" not in {function for function, _ in stack.invocations}
    assert client.get_subscription(subscription.id).status == "Confirmed"


def test_a_410_disables_and_what_follows_is_kept(stack, client, topic, endpoint):
    endpoint.status = 410
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    client.publish(topic.id, "first")
    stack.settle()
    client.publish(topic.id, "second")
    stack.advance(HOUR)
    disabled = client.get_subscription(subscription.id)
    assert (disabled.status, disabled.progress.backlog, endpoint.bodies) == ("Disabled", 2, ["first"])

    accepted = accepting(endpoint)
    client.resume(subscription.id)
    stack.advance(70)
    assert accepted == {"first", "second"}


@pytest.mark.parametrize(("good_day", "status"), [(None, "Disabled"), (3, "Confirmed")])
def test_five_days_of_nothing_but_failure_disable(stack, client, topic, endpoint, good_day, status):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    for day in range(6):
        assert client.get_subscription(subscription.id).status == "Confirmed"
        endpoint.status = 200 if day == good_day else 500
        client.publish(topic.id, "x")
        stack.advance(DAY, max_ticks=2)
    assert client.get_subscription(subscription.id).status == status


@pytest.mark.parametrize("active", [True, False], ids=["active", "asleep"])
def test_the_breaker_stops_the_sending_probes_and_closes(stack, client, topic, endpoint, active):
    endpoint.status = 500
    policy = {"retryDelaysSeconds": [200] * 9}
    subscription = stack.subscribe(topic.id, endpoint, active=active, delivery_policy=policy)
    publish_all(client, topic.id, range(100))
    stack.advance(600)
    assert client.get_subscription(subscription.id).breaker_open

    before = len(endpoint.notifications)
    stack.advance(600)
    assert mapping_of(stack, subscription.id) is None
    assert 4 <= len(endpoint.notifications) - before <= 11

    accepted = accepting(endpoint)
    stack.advance(600)
    assert (len(accepted), client.get_subscription(subscription.id).breaker_open) == (100, False)


def test_one_bad_message_does_not_open_the_breaker(stack, client, topic, endpoint):
    endpoint.respond = lambda call: 500 if call.json["body"] == "bad" else 200
    stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "bad")
    stack.advance(HOUR)
    client.publish(topic.id, "good")
    stack.settle()
    assert endpoint.bodies[-1] == "good"


def test_a_busy_subscription_gets_large_batches_until_it_is_quiet(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    publish_all(client, topic.id, range(500))
    stack.settle()
    busy = mapping_of(stack, subscription.id)
    stack.advance(300)
    quiet = mapping_of(stack, subscription.id)
    assert [(m["BatchSize"], m["MaximumBatchingWindowInSeconds"]) for m in (busy, quiet)] == [
        (100, 1),
        (10, 0),
    ]


def test_events_are_published_once_a_minute_and_cause_no_more(stack, client, topic, endpoints):
    events = client.create_topic("events")
    failing, listener = endpoints(), endpoints()
    failing.status = listener.status = 500
    options = {"events_topic_id": events.id, "delivery_policy": {"retryDelaysSeconds": []}}
    stack.subscribe(events.id, listener, **options)
    subscription = stack.subscribe(topic.id, failing, external_id="customer-7", **options)
    stack.advance(60 - stack.clock.now() % 60)
    for _ in range(3):
        client.publish(topic.id, "x")
        stack.settle()
    failing.status = 410
    client.publish(topic.id, "x")
    stack.advance(HOUR)

    heard = [json.loads(body) for body in listener.bodies]
    assert [event["type"] for event in heard] == ["subscription.deadLettered", "subscription.disabled"]
    assert {(e["subscriptionId"], e["externalId"]) for e in heard} == {(subscription.id, "customer-7")}
