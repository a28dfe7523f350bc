"""`deliveryPolicy.maxPerSecond`."""

from functools import partial

import pytest

from fanlog import Invalid
from fanlog_service.clock import MINUTE
from fanlog_service.delivery.http import HttpReply
from fanlog_service.lambdas import push
from fanlog_service.queues.backlog import Backlog
from fanlog_service.subscriptions.store import SubscriptionStore
from tests.support.publishing import publish_all
from tests.support.queues import mapping_of


class Limited:
    """An endpoint that answers 429 past its rate. It stands in for the HTTP client, to see the fake clock."""

    def __init__(self, stack, rate):
        self.starts, self.refused, self.status = [], 0, 200
        self._clock, self._rate = stack.clock, rate
        stack.replace("push", partial(push.build, poster=self))

    async def post(self, url, headers, body, timeout):
        self.starts.append(self._clock.now())
        too_fast = len(self.starts) > self._rate and self.starts[-1] - self.starts[-1 - self._rate] < 1
        self.refused += too_fast
        return HttpReply(429 if too_fast else self.status, {}, b"")

    async def close(self):
        pass


@pytest.mark.parametrize(("rate", "count"), [(1, 70), (5, 60), (100, 400)])
@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_it_keeps_the_pace_with_one_attempt_and_one_receive_each(stack, client, endpoint, kind, rate, count):
    topic = client.create_topic("orders", type=kind)
    policy = {"maxPerSecond": rate, "maxConcurrency": 5}
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=policy)
    limited, received = Limited(stack, rate), []

    def count_received(call, proceed):
        reply = proceed(call)
        received.extend(reply.get("Messages", ()))
        return reply

    stack.aws.inject(count_received, "ReceiveMessage", times=None)
    publish_all(client, topic.id, range(count), **({"group_id": "g"} if kind == "fifo" else {}))
    stack.settle()

    assert (limited.refused, len(limited.starts), len(received)) == (0, count, count)
    assert count / (limited.starts[-1] - limited.starts[0]) >= rate / 2
    assert mapping_of(stack, subscription.id) is None


def test_without_it_the_same_endpoint_is_overrun(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"maxConcurrency": 5})
    limited = Limited(stack, 5)
    publish_all(client, topic.id, range(60))
    stack.settle()
    assert limited.refused > 40


def test_it_holds_from_one_wake_up_to_the_next(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"maxPerSecond": 2})
    limited = Limited(stack, 2)
    for _ in range(10):
        client.publish(topic.id, "x")
        stack.settle()
    assert (limited.refused, len(limited.starts)) == (0, 10)


def test_it_holds_across_retries_redrives_and_replays(stack, client, topic, endpoint):
    policy = {"maxPerSecond": 5, "retryDelaysSeconds": [0, 3]}
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=policy)
    limited = Limited(stack, 5)
    limited.status = 500
    publish_all(client, topic.id, range(20))
    stack.advance(MINUTE)
    limited.status = 200
    client.redrive()
    client.replay(subscription.id, "earliest")
    stack.advance(MINUTE)
    assert (limited.refused, len(limited.starts)) == (0, 20 * (3 + 1 + 1))


def test_it_applies_at_once_to_an_active_subscription_which_gives_up_its_mapping(
    stack, client, topic, endpoint
):
    subscription = stack.subscribe(topic.id, endpoint, active=True)
    limited = Limited(stack, 5)
    edited = client.update_subscription(subscription.id, delivery_policy={"maxPerSecond": 5})
    publish_all(client, topic.id, range(30))
    stack.settle()
    assert (edited.delivery_policy.max_per_second, limited.refused, len(limited.starts)) == (5, 0, 30)
    stack.advance(5 * MINUTE)
    assert mapping_of(stack, subscription.id) is None


def test_a_probe_receives_no_more_than_it_can_send(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"maxPerSecond": 1})
    store = SubscriptionStore(stack.platform())
    halted = store.change(subscription.id, lambda s, _: s.with_health(breaker_open=True))
    limited = Limited(stack, 1)
    limited.status = 500
    publish_all(client, topic.id, range(100))
    stack.settle()
    Backlog(stack.platform(), halted).request_probe()
    stack.settle()
    received = sum(
        each.receives for each in stack.aws.sqs.queues[f"fanlog-{subscription.id}"].messages.values()
    )
    assert received == len(limited.starts) > 0


@pytest.mark.parametrize("rate", [0, 101, 1.5, "5"])
def test_a_rate_out_of_range_is_refused(client, topic, endpoint, rate):
    with pytest.raises(Invalid, match="maxPerSecond"):
        client.subscribe(topic.id, endpoint.url, delivery_policy={"maxPerSecond": rate})


def test_a_pull_subscription_has_no_pace(client, topic):
    with pytest.raises(Invalid, match="maxPerSecond: it is for push"):
        client.subscribe(topic.id, protocol="pull", delivery_policy={"maxPerSecond": 5})
