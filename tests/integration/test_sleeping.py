"""A quiet subscription has no mapping, costs nothing, and is served all the same."""

import pytest

from fanlog_service.aws.items import Key
from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.delivery.schedule import WATCHDOG_SECONDS
from fanlog_service.provisioning.audit import EVERY_SECONDS
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS
from fanlog_service.topology import DELIVERIES_TABLE
from tests.support.publishing import publish_all
from tests.support.queues import mapping_of, queue_url


def management_calls(stack):
    lambda_calls = (call for call in stack.aws.calls if call.service == "lambda")
    return [call.operation for call in lambda_calls if call.operation != "Invoke"]


def without_the_audit(stack):
    stack.stop("provision")


def test_its_whole_life_needs_no_management_call_and_no_schedule(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "first")
    stack.settle()
    client.pause(subscription.id)
    client.publish(topic.id, "while paused")
    stack.settle()
    assert endpoint.bodies == ["first"]

    client.resume(subscription.id)
    stack.settle()
    assert endpoint.bodies == ["first", "while paused"]
    client.unsubscribe(subscription.id)
    stack.settle()
    assert management_calls(stack) == []


@pytest.mark.parametrize("state", ["unconfirmed", "idle", "paused", "disabled"])
def test_only_the_audit_asks_about_one_that_has_nothing_to_do(stack, client, topic, endpoint, state):
    if state == "unconfirmed":
        subscription = client.subscribe(topic.id, endpoint.url)
    else:
        subscription = stack.subscribe(topic.id, endpoint)
        client.publish(topic.id, "x")
        stack.settle()
    if state == "paused":
        client.pause(subscription.id)
    if state == "disabled":
        assert stack.request("POST", endpoint.notifications[0].json["unsubscribeUrl"]).status < 300
    stack.advance(10 * MINUTE)
    stack.aws.calls.clear()
    stack.advance(20 * DAY, max_ticks=10)

    about_it = {(c.function, c.operation) for c in stack.aws.calls if subscription.id in str(c.params)}
    assert about_it == {("provision", "GetQueueAttributes"), ("provision", "BatchGetItem")}


def test_a_message_for_one_long_paused_waits_its_ten_days_and_is_then_saved(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    client.pause(subscription.id)
    stack.advance(30 * DAY, max_ticks=10)
    without_the_audit(stack)
    client.publish(topic.id, "late")
    stack.advance(9 * DAY, max_ticks=20)
    assert list(client.list_dead_letters()) == []
    stack.advance(3 * DAY, max_ticks=20)
    assert [(letter.body, letter.reason) for letter in client.list_dead_letters()] == [("late", "expired")]


def test_a_timer_stands_in_for_a_wake_up_that_lambda_refuses(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    refusal = stack.aws.throttle("Invoke", function="fanout")
    client.publish(topic.id, "x")
    stack.settle()
    assert (refusal.hits, endpoint.bodies) == (1, ["x"])


def test_a_job_falls_back_on_a_timer_too(stack, client, topic, endpoint):
    client.publish(topic.id, "x")
    stack.settle()
    subscription = stack.subscribe(topic.id, endpoint)
    refusal = stack.aws.throttle("Invoke", function="jobs")
    client.replay(subscription.id, "earliest")
    stack.settle()
    assert (refusal.hits, endpoint.bodies) == (1, ["x"])


def test_so_does_a_confirmation_request(stack, client, topic, endpoint):
    refusal = stack.aws.throttle("Invoke", function="provision")
    client.subscribe(topic.id, endpoint.url)
    stack.settle()
    assert (refusal.hits, len(endpoint.confirmations)) == (1, 1)


def hold_slots(stack, numbers, seconds):
    table, expires = stack.platform().table(DELIVERIES_TABLE), stack.clock.now() + seconds
    for number in numbers:
        table.write(
            table.put(Key(f"SLOT#{stack.client.account_id}#{number}"), {"holder": "x", "expires": expires})
        )


def test_failing_subscriptions_leave_slots_for_a_paced_one(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"maxPerSecond": 5})
    hold_slots(stack, range(100), HOUR)
    client.publish(topic.id, "x")
    stack.settle()
    assert endpoint.bodies == ["x"]


def test_one_that_finds_no_slot_asks_less_and_less_often(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    without_the_audit(stack)
    hold_slots(stack, range(200), 10 * MINUTE)
    client.publish(topic.id, "x")
    stack.advance(10 * MINUTE)
    assert (endpoint.bodies, len(stack.aws.calls_by("push", "Invoke")) < 20) == ([], True)
    stack.advance(2 * MINUTE + 1)
    assert endpoint.bodies == ["x"]


def test_a_message_that_woke_nobody_counts_as_unsent(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    without_the_audit(stack)
    stack.aws.throttle("Invoke", function="fanout")
    stack.aws.fail("SendMessageBatch", function="fanout", resource="probe")
    client.publish(topic.id, "x")
    stack.settle()
    assert set(endpoint.bodies) == {"x"}


@pytest.mark.parametrize("call", range(9))
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_a_worker_may_crash_at_any_call(stack, client, topic, endpoint, call, after):
    subscription = stack.subscribe(topic.id, endpoint)
    without_the_audit(stack)
    made = iter(range(1000))
    crash = stack.aws.crash(function="push", after=after, where=lambda _: next(made) == call)
    client.publish(topic.id, "first")
    stack.settle()
    client.publish(topic.id, "second")
    stack.advance(LEASE_SECONDS + 5)
    assert (crash.hits, set(endpoint.bodies)) == (1, {"first", "second"})
    stack.advance(2 * WATCHDOG_SECONDS)
    assert client.get_subscription(subscription.id).progress.backlog == 0


def test_the_watchdog_outlasts_false_empty_receives_and_a_stale_count(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    without_the_audit(stack)
    stack.aws.sqs.count_lag = WATCHDOG_SECONDS + 10
    empties = stack.aws.receive_nothing(function="push", times=4)
    client.publish(topic.id, "x")
    stack.advance(HOUR)
    assert (empties.hits, endpoint.bodies) == (4, ["x"])
    stack.aws.calls.clear()
    stack.advance(HOUR)
    assert stack.aws.calls_by("push") == []


def test_a_wake_up_that_finds_the_lease_held_is_answered_by_its_holder(stack, client, topic, endpoint):
    def publish_meanwhile(call, proceed):
        client.publish(topic.id, "second")
        stack.settle()
        assert endpoint.bodies == ["first"]
        return proceed(call)

    stack.subscribe(topic.id, endpoint)
    stack.aws.inject(publish_meanwhile, "DeleteMessageBatch", function="push")
    client.publish(topic.id, "first")
    stack.settle()
    assert endpoint.bodies == ["first", "second"]


def test_the_audit_wakes_a_queue_whose_wake_up_was_lost(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    stack.aws.inject(lambda call, proceed: {}, "Invoke", function="fanout")
    client.publish(topic.id, "x")
    stack.settle()
    assert endpoint.bodies == []
    stack.advance(EVERY_SECONDS)
    assert endpoint.bodies == ["x"]


def test_the_audit_makes_a_deleted_queue_again(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.platform().clients.sqs.delete_queue(QueueUrl=queue_url(stack, subscription.id))
    stack.advance(2 * EVERY_SECONDS)
    client.publish(topic.id, "x")
    stack.settle()
    assert (endpoint.bodies, mapping_of(stack, subscription.id)) == (["x"], None)


def test_retries_of_many_messages_each_come_on_time_from_one_chain_of_timers(stack, client, topic, endpoint):
    times = {}
    endpoint.respond = lambda call: times.setdefault(call.json["body"], []).append(stack.clock.now()) or 500
    stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [7200]})
    without_the_audit(stack)
    for number in range(4):
        publish_all(client, topic.id, [number])
        stack.advance(10 * MINUTE)
    assert len(stack.aws.sqs.queues["fanlog-probe"].messages) <= 2
    stack.advance(3 * HOUR)
    assert [0.8 * 7200 <= second - first <= 7205 for first, second in times.values()] == [True] * 4
