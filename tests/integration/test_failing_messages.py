"""Messages that fail at an endpoint which takes others. SQS's limits of 120,000 are scaled down."""

import pytest
from msgspec.structs import replace

from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.subscriptions.health import Health
from fanlog_service.subscriptions.store import SubscriptionStore
from tests.support.publishing import publish_all

LIMIT = 60


def refusing_bad(endpoint):
    """Refuse each body that starts with `bad`, and return the list that collects the others."""
    accepted = []
    endpoint.respond = lambda call: (
        500 if call.json["body"].startswith("bad") else accepted.append(call.json["body"])
    )
    return accepted


def numbered(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def jobs_started(stack):
    records = [r for function, event in stack.invocations if function == "jobs" for r in event["Records"]]
    return {record["dynamodb"]["Keys"]["pk"]["S"] for record in records}


@pytest.mark.parametrize("policy", [{}, {"retryDelaysSeconds": [36_000]}], ids=["default", "one long wait"])
def test_waiting_retries_never_stop_the_good_messages(stack, client, topic, endpoint, policy):
    stack.limit_queues(LIMIT)
    accepted = refusing_bad(endpoint)
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=policy)
    for minute in range(20):
        publish_all(client, topic.id, numbered(f"bad{minute}.", 5))
        stack.settle()
        client.publish(topic.id, f"good{minute}")
        stack.settle()
        assert accepted == numbered("good", minute + 1)
        stack.advance(MINUTE)

    letters = list(client.list_dead_letters())
    assert {letter.reason for letter in letters} == {"queueFull"}
    assert len(letters) + client.get_subscription(subscription.id).progress.backlog == 100


def test_a_crowded_queue_still_gives_a_passing_failure_its_quick_retry(stack, client, topic, endpoint):
    stack.limit_queues(LIMIT)
    refusing_bad(endpoint)
    stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [5, 36_000]})
    publish_all(client, topic.id, numbered("bad", 42))
    stack.advance(MINUTE)
    client.publish(topic.id, "good")
    stack.settle()

    endpoint.respond = lambda call: 500 if call.json["attempt"] == 1 else 200
    published = client.publish(topic.id, "flaky")
    stack.advance(MINUTE)
    assert [call.json["attempt"] for call in endpoint.notifications[-2:]] == [1, 2]
    assert published.id not in {letter.message_id for letter in client.list_dead_letters()}


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_an_outage_that_fills_the_queue_makes_no_dead_letters(stack, client, endpoint, kind):
    stack.limit_queues(LIMIT)
    topic = client.create_topic("orders", type=kind)
    group = (lambda name: {"group_id": name}) if kind == "fifo" else (lambda name: {})
    stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "earlier", **group("b"))
    stack.advance(MINUTE)
    endpoint.status = 503
    publish_all(client, topic.id, numbered("m", 80), **group("a"))
    stack.advance(2 * HOUR, max_ticks=24)

    accepted = refusing_bad(endpoint)
    stack.advance(8 * HOUR, max_ticks=24)
    assert list(client.list_dead_letters()) == []
    assert (accepted if kind == "fifo" else sorted(accepted, key=lambda b: int(b[1:]))) == numbered("m", 80)


@pytest.mark.parametrize("queued", [50, 80], ids=["while others are delivered", "and hides the others"])
def test_a_blocked_group_that_fills_the_queue_makes_way(stack, client, fifo, endpoint, queued):
    stack.limit_queues(LIMIT)
    accepted = refusing_bad(endpoint)
    stack.subscribe(fifo.id, endpoint)
    blocked = ["bad", *numbered("behind", queued)]
    publish_all(client, fifo.id, blocked, group_id="a")
    for n in range(8):
        client.publish(fifo.id, f"good{n}", group_id="b")
        stack.advance(10 * MINUTE, max_ticks=5)

    assert accepted == numbered("good", 8)
    letters = list(client.list_dead_letters())
    assert [(letter.body, letter.reason) for letter in letters] == [(body, "queueFull") for body in blocked]

    endpoint.respond = lambda call: accepted.append(call.json["body"])
    client.redrive()
    stack.settle()
    assert accepted[8:] == blocked


def test_groups_that_wait_out_an_outage_are_not_cleared_when_it_ends(stack, client, fifo, endpoint):
    stack.limit_queues(LIMIT)
    stack.subscribe(fifo.id, endpoint)
    endpoint.status = 503
    for group in "abc":
        publish_all(client, fifo.id, numbered(group, 18), group_id=group)
        stack.advance(HOUR, max_ticks=6)
    accepted = refusing_bad(endpoint)
    client.publish(fifo.id, "first to arrive", group_id="z")
    stack.advance(6 * HOUR, max_ticks=24)
    assert list(client.list_dead_letters()) == []
    assert [[body for body in accepted if body[0] == g] for g in "abc"] == [numbered(g, 18) for g in "abc"]


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_an_open_breaker_finds_a_good_message_behind_many_bad_ones(stack, client, endpoint, kind):
    topic = client.create_topic("orders", type=kind)
    group = (lambda name: {"group_id": name}) if kind == "fifo" else (lambda name: {})
    accepted = refusing_bad(endpoint)
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [200] * 9})
    for name in "abcdef":
        publish_all(client, topic.id, numbered("bad", 20), **group(name))
    stack.advance(15 * MINUTE)
    assert client.get_subscription(subscription.id).breaker_open

    publish_all(client, topic.id, numbered("bad", 80), **group("a"))
    client.publish(topic.id, "good", **group("z"))
    stack.advance(3 * MINUTE)
    assert (accepted, client.get_subscription(subscription.id).breaker_open) == (["good"], False)


def test_a_resume_frees_a_full_queue_that_looked_like_an_outage(stack, client, fifo, endpoint):
    stack.limit_queues(120)
    accepted = refusing_bad(endpoint)
    subscription = stack.subscribe(fifo.id, endpoint)
    for group in "abcde":
        client.publish(fifo.id, "bad", group_id=group)
    publish_all(client, fifo.id, numbered("behind", 120), group_id="a")
    stack.settle()
    client.publish(fifo.id, "good", group_id="z")
    stack.advance(3 * HOUR, max_ticks=12)
    assert (accepted, client.get_subscription(subscription.id).breaker_open) == ([], True)
    client.resume(subscription.id)
    stack.advance(2 * HOUR, max_ticks=24)
    assert accepted == ["good"]


def test_a_breaker_that_an_earlier_release_opened_for_one_group_closes(stack, client, fifo, endpoint):
    refusing_bad(endpoint)
    subscription = stack.subscribe(fifo.id, endpoint)
    client.publish(fifo.id, "bad", group_id="a")
    stored = Health(failing_since=stack.clock.now(), breaker_open=True)
    SubscriptionStore(stack.platform()).change(subscription.id, lambda s, _: replace(s, health=stored))
    stack.advance(3 * MINUTE)
    assert not client.get_subscription(subscription.id).breaker_open


@pytest.mark.slow
def test_blocked_groups_neither_open_the_breaker_nor_disable(stack, client, fifo, endpoint):
    accepted = refusing_bad(endpoint)
    subscription = stack.subscribe(fifo.id, endpoint)
    for group in "abcdef":
        publish_all(client, fifo.id, ["bad", *numbered("behind", 20 if group == "a" else 0)], group_id=group)
        client.publish(fifo.id, "early", group_id="z")
        stack.settle()
    publish_all(client, fifo.id, numbered("behind", 100), group_id="a")
    for wait in (HOUR, 6 * DAY):
        stack.advance(wait, max_ticks=6)
        seen = client.get_subscription(subscription.id)
        assert (seen.status, seen.breaker_open) == ("Confirmed", False)
    client.publish(fifo.id, "late", group_id="z")
    stack.settle()
    assert accepted[-1] == "late"


@pytest.mark.parametrize("bad", [1, 10])
def test_old_failures_and_idle_days_do_not_disable(stack, client, topic, endpoint, bad):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [600]})
    publish_all(client, topic.id, range(bad))
    stack.advance(6 * DAY, max_ticks=6)
    client.publish(topic.id, "x")
    stack.settle()
    seen = client.get_subscription(subscription.id)
    assert seen.status == "Confirmed"
    assert seen.failing_since.timestamp() == pytest.approx(stack.clock.now(), abs=1)


def test_a_failure_long_ago_does_not_age_a_paused_backlog(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    client.publish(topic.id, "old")
    stack.advance(9.5 * DAY, max_ticks=3)
    client.pause(subscription.id)
    client.publish(topic.id, "new")
    stack.advance(2 * DAY, max_ticks=8)
    assert [letter.body for letter in client.list_dead_letters()] == ["old"]


def test_passing_failures_start_no_job(stack, client, topic, endpoint):
    endpoint.respond = lambda call: 500 if call.json["attempt"] == 1 else 200
    stack.subscribe(topic.id, endpoint)
    stack.invocations.clear()
    for n in range(10):
        client.publish(topic.id, str(n))
        stack.advance(2 * MINUTE)
    assert (len(endpoint.notifications), jobs_started(stack)) == (20, set())


def test_pausing_and_resuming_do_not_make_an_endpoint_healthy(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [3600] * 2})
    client.publish(topic.id, "x")
    stack.advance(MINUTE)
    since = client.get_subscription(subscription.id).failing_since
    client.pause(subscription.id)
    stack.advance(2 * DAY, max_ticks=2)
    assert client.resume(subscription.id).failing_since == since is not None
    stack.advance(MINUTE)
    assert (len(endpoint.notifications), client.get_subscription(subscription.id).failing_since) == (2, since)

    endpoint.status = 200
    stack.advance(HOUR)
    assert client.get_subscription(subscription.id).failing_since is None


def test_a_resumed_subscription_gets_five_more_days(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})

    def statuses_over(days):
        for _ in range(days):
            client.publish(topic.id, "x")
            stack.advance(DAY, max_ticks=2)
            yield client.get_subscription(subscription.id).status

    assert list(statuses_over(6))[-2:] == ["Confirmed", "Disabled"]
    client.resume(subscription.id)
    assert list(statuses_over(6)) == ["Confirmed"] * 5 + ["Disabled"]


def test_a_retry_is_on_time_when_sqs_fails_its_entry(stack, client, topic, endpoint):
    endpoint.respond = lambda call: 500 if call.json["attempt"] == 1 else 200
    stack.subscribe(topic.id, endpoint)
    stack.aws.fail_entries("ChangeMessageVisibilityBatch", function="push")
    client.publish(topic.id, "x")
    stack.advance(10)
    assert endpoint.bodies == ["x", "x"]
