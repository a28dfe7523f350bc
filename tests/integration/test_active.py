"""Gaining a mapping, and losing it."""

import json

import pytest

from fanlog_service.aws.items import Key
from fanlog_service.clock import HOUR, MINUTE
from fanlog_service.provisioning import audit
from fanlog_service.provisioning.resources import QueueResources
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.subscriptions.mapping_plan import LEAVING_SECONDS, leaving, mapping_plan
from fanlog_service.subscriptions.model import topic_of
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topology import CONTROL_TABLE, JOBS
from tests.support.publishing import publish_all
from tests.support.queues import mapping_of


def trickle(stack, topic, count, every):
    for number in range(count):
        stack.client.publish(topic.id, f"m{number}")
        stack.advance(every)


def mappings_counted(stack):
    return sum(int(item["used"]["N"]) for item in stack.items(CONTROL_TABLE) if item["pk"]["S"] == "MAPPINGS")


def fall_quiet(stack, subscription):
    SubscriptionStore(stack.platform()).change(subscription.id, lambda s, _: leaving(s, stack.clock.now()))


def test_steady_traffic_earns_a_mapping_that_less_keeps_and_quiet_ends(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    trickle(stack, topic, 20, every=30)
    assert mapping_of(stack, subscription.id) is None

    trickle(stack, topic, 60, every=2)
    stack.aws.calls.clear()
    trickle(stack, topic, 30, every=30)
    assert mapping_of(stack, subscription.id)["State"] == "Enabled"
    assert stack.aws.calls_by("fanout", "Invoke") == []
    assert client.get_subscription(subscription.id).progress.delivered == 110

    stack.advance(20 * MINUTE)
    assert (mapping_of(stack, subscription.id), mappings_counted(stack)) == (None, 0)
    trickle(stack, topic, 1, every=0)
    assert len(endpoint.bodies) == client.get_subscription(subscription.id).progress.delivered == 111
    assert len(list(client.list_attempts(subscription.id))) == 111


def test_a_short_burst_earns_none(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    publish_all(client, topic.id, range(100))
    stack.advance(10 * MINUTE)
    assert (len(endpoint.bodies), mapping_of(stack, subscription.id)) == (100, None)


def test_past_the_stacks_limit_a_subscription_is_served_without_one(stacks, endpoints):
    stack = stacks(environ={"FANLOG_MAX_MAPPINGS": "1"})
    topic, receivers = stack.client.create_topic("orders"), [endpoints(), endpoints()]
    subscriptions = [stack.subscribe(topic.id, each) for each in receivers]
    trickle(stack, topic, 40, every=2)
    mapped = [each for each in subscriptions if mapping_of(stack, each.id)]
    assert (len(mapped), [len(each.bodies) for each in receivers]) == (1, [40, 40])

    stack.client.unsubscribe(mapped[0].id)
    trickle(stack, topic, 40, every=2)
    assert (len(stack.runtime.created_mappings()), mappings_counted(stack)) == (1, 1)


def test_a_sender_that_last_saw_the_mapping_enabled_is_outwaited(stack, client, topic, endpoint):
    def stall(call, proceed):
        fall_quiet(stack, subscription)
        stack.advance(JOBS.timeout_seconds - 10)
        return proceed(call)

    client.publish(topic.id, "x")
    stack.settle()
    subscription = stack.subscribe(topic.id, endpoint, active=True)
    stalled = stack.aws.inject(stall, "SendMessageBatch", function="jobs", resource=subscription.id)
    client.replay(subscription.id, "earliest")
    stack.settle()
    assert (stalled.hits, endpoint.bodies) == (1, ["x"]), "the message was left in a queue that nothing reads"


def test_a_retry_that_the_mapping_postponed_outlives_it(stack, client, topic, endpoint):
    policy = {"retryDelaysSeconds": [HOUR]}
    subscription = stack.subscribe(topic.id, endpoint, active=True, delivery_policy=policy)
    endpoint.status = 500
    client.publish(topic.id, "x")
    stack.advance(20 * MINUTE)
    assert mapping_of(stack, subscription.id) is None
    stack.stop("provision")
    endpoint.status = 200
    stack.advance(45 * MINUTE)
    assert endpoint.bodies == ["x", "x"]


def test_nothing_waits_at_any_moment_of_losing_the_mapping(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, active=True)
    fall_quiet(stack, subscription)
    for count in range(1, (LEAVING_SECONDS + 2 * MINUTE) // 15):
        client.publish(topic.id, "x")
        stack.settle()
        assert len(endpoint.bodies) == count
        stack.advance(15)
    assert mapping_of(stack, subscription.id) is None


def as_the_release_left_it(stack, subscription, **fields):
    """With a mapping that is not counted, and no record of it."""
    platform = stack.platform()
    table, key = (
        platform.table(CONTROL_TABLE),
        Key(f"TOPIC#{topic_of(subscription.id)}", f"SUB#{subscription.id}"),
    )
    doc = json.loads(table.get(key)["doc"])
    del doc["mapping"]
    table.write(table.update(key, assign={"doc": json.dumps(doc | fields).encode()}))
    released = SubscriptionStore(platform).get(subscription.id)
    QueueResources(platform).provide_mapping(released.queue_name, mapping_plan(released))
    stack.recycle()
    stack.settle()


@pytest.mark.parametrize("policy", [{}, {"maxConcurrency": 1}], ids=["default", "one at a time"])
def test_an_upgrade_deletes_idle_mappings_and_loses_nothing(stack, client, topic, endpoints, policy):
    idle, retrying, paused = endpoints(), endpoints(), endpoints()
    policy = policy | {"retryDelaysSeconds": [HOUR]}
    subscriptions = [stack.subscribe(topic.id, e, delivery_policy=policy) for e in (idle, retrying, paused)]
    client.pause(subscriptions[2].id)
    for subscription in subscriptions:
        as_the_release_left_it(stack, subscription)
    retrying.status = 500
    client.publish(topic.id, "x")
    stack.advance(20 * MINUTE)
    assert (stack.runtime.created_mappings(), mappings_counted(stack)) == ([], 0)

    retrying.status = 200
    client.resume(subscriptions[2].id)
    stack.advance(HOUR)
    assert [each.bodies for each in (idle, retrying, paused)] == [["x"], ["x", "x"], ["x"]]


def test_an_upgrade_deletes_the_mapping_of_an_endpoint_that_died_long_ago(stack, topic, endpoint):
    subscription, long_ago = stack.subscribe(topic.id, endpoint), stack.clock.now() - 100 * HOUR
    as_the_release_left_it(
        stack, subscription, failing_since=long_ago, failed_at=long_ago + HOUR, failed_messages=5
    )
    stack.advance(20 * MINUTE)
    assert (stack.runtime.created_mappings(), mappings_counted(stack)) == ([], 0)


def test_successes_are_counted_at_once_when_many_environments_share_heavy_traffic(stack, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, active=True)
    stack.advance(2 * MINUTE)
    CounterStore(stack.platform()).add(subscription.id, Counts(delivered=10_000))
    stack.advance(6 * MINUTE)
    stack.aws.calls.clear()
    trickle(stack, topic, 1, every=0)
    assert len(stack.aws.calls_by("push", "UpdateItem")) == 1


def test_an_upgrade_keeps_a_mapping_that_is_in_use(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    as_the_release_left_it(stack, subscription)
    before = mapping_of(stack, subscription.id)["UUID"]
    trickle(stack, topic, 40, every=30)
    assert (mapping_of(stack, subscription.id)["UUID"], mappings_counted(stack)) == (before, 1)


def test_an_upgrade_goes_in_slices_within_lambdas_rate_of_management_calls(
    stack, topic, endpoint, monkeypatch
):
    monkeypatch.setattr(audit, "ITEMS_PER_PAGE", 5)
    monkeypatch.setattr(audit, "INHERITED_PER_RUN", 20)
    stack.stop("sweep")
    for number in range(40):
        subscription = stack.client.subscribe(topic.id, f"{endpoint.url}/{number}")
        stack.settle()
        as_the_release_left_it(stack, subscription)
    attempts = []
    stack.aws.intercept(lambda call, proceed: attempts.append(call.attempt) or proceed(call))
    stack.sweep()
    assert 20 <= mappings_counted(stack) < 25
    stack.advance(15 * MINUTE)
    assert (stack.runtime.created_mappings(), max(attempts)) == ([], 1)
