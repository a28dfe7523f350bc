"""The Broker when the service, or the handler, misbehaves. `tests/live` has its ordinary life."""

import sys
import threading
import time
from unittest import mock

import pytest

from fanlog import Broker
from fanlog.errors import FanlogError, NotFound

SUB = "POST /v1/subscriptions/sub_1"


@pytest.fixture
def broker(script):
    def message(offset):
        at = "2026-01-01T00:00:00Z"
        fields = {"topicId": "top_1", "publishedAt": at, "body": "b", "partition": 0, "deliveries": 2}
        return {"messageId": f"msg_{offset}", "offset": offset, "attributes": {"tags": ["a"]}, **fields}

    def idle(_):
        script.idle.set()
        time.sleep(0.01)
        return {"messages": []}

    script.idle = threading.Event()
    script.on("POST /v1/topics/top_1/subscriptions", script.subscription)
    script.on(f"{SUB}/pull", {"messages": [message(n) for n in range(3)], "ackToken": "t"}, idle)
    for action in ("ack", "nack", "extend"):
        script.on(f"{SUB}/{action}", {})
    with Broker(script.client) as broker:
        yield broker


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_failure_commits_what_came_before_and_gives_back_the_rest(broker, script):
    seen = []
    broker.subscribe(
        "orders", "billing", lambda m: seen.append(m.offset) or m.offset != 1, retry_delays_seconds=[3, 9]
    )
    assert script.idle.wait(10)
    assert seen == [0, 1]
    assert script.sent(f"{SUB}/ack") == [{"ackToken": "t", "throughOffset": 0, "keepLease": True}]
    assert script.sent(f"{SUB}/nack") == [{"ackToken": "t", "seconds": 9, "throughOffset": 1}]


@pytest.mark.parametrize("result", [None, 0, "", []])
def test_only_false_itself_retries(broker, script, result):
    broker.subscribe("orders", "billing", lambda _: result)
    assert script.idle.wait(10)
    assert (script.sent(f"{SUB}/ack"), script.sent(f"{SUB}/nack")) == ([{"ackToken": "t"}], [])


def test_async_handler_is_run_before_it_is_judged(broker, script):
    async def refuse(_):
        return False

    broker.subscribe("orders", "billing", refuse)
    assert script.idle.wait(10)
    assert (len(script.sent(f"{SUB}/ack")), len(script.sent(f"{SUB}/nack"))) == (0, 1)


def test_message_is_immutable_all_the_way_down(broker, script):
    seen = []
    broker.subscribe("orders", "billing", seen.append)
    assert script.idle.wait(10)
    assert seen[0].headers == {"tags": ("a",)}
    with pytest.raises(TypeError):
        seen[0].headers["tags"] = ()
    with pytest.raises(AttributeError):
        seen[0].payload = b""


def test_lost_lease_ends_the_buffer_unacknowledged(broker, script, caplog):
    script.on(f"{SUB}/extend", script.error(409))
    seen = []

    def outlast_the_lease(message):
        wait_until(lambda: "Could not extend" in caplog.text)
        seen.append(message.offset)

    broker.subscribe("orders", "billing", outlast_the_lease, ack_deadline_seconds=1)
    assert script.idle.wait(10)
    assert (seen, script.sent(f"{SUB}/ack")) == ([0], [])


def test_at_most_once_failure_does_not_cost_the_rest_of_the_buffer(broker, script):
    script.subscription["deliveryPolicy"] = {"guarantee": "atMostOnce"}
    seen = []
    broker.subscribe("orders", "billing", lambda message: seen.append(message.offset) or False)
    assert script.idle.wait(10)
    assert (seen, script.sent(f"{SUB}/nack")) == ([0, 1, 2], [])


def test_worker_outlives_an_outage(broker, script):
    script.replies[f"{SUB}/pull"][:0] = [script.error(500)] * 4
    seen = []
    broker.subscribe("orders", "billing", seen.append)
    assert script.idle.wait(10)
    assert len(seen) == 3


def test_deleted_subscription_stops_its_worker_and_says_why(broker, script):
    script.on(f"{SUB}/pull", script.error(404))
    consumer = broker.subscribe("orders", "billing", print)
    wait_until(lambda: not consumer.running)
    assert isinstance(consumer.error, NotFound)


def test_handler_that_exits_gives_its_message_back(broker, script):
    consumer = broker.subscribe("orders", "billing", lambda _: sys.exit())
    wait_until(lambda: not consumer.running)
    assert isinstance(consumer.error, SystemExit)
    assert (len(script.sent(f"{SUB}/ack")), len(script.sent(f"{SUB}/nack"))) == (0, 1)


def test_close_that_times_out_gives_back_what_was_not_started(broker, script):
    started, release = threading.Event(), threading.Event()
    consumer = broker.subscribe("orders", "billing", lambda _: started.set() or release.wait(10))
    assert started.wait(10)
    broker.close(timeout=0)
    release.set()
    wait_until(lambda: not consumer.running)
    assert [ack["throughOffset"] for ack in script.sent(f"{SUB}/ack")] == [0]
    assert len(script.sent(f"{SUB}/nack")) == 1


def test_handler_may_close_its_own_broker(broker, script):
    consumer = broker.subscribe("orders", "billing", lambda _: broker.close())
    wait_until(lambda: not consumer.running)
    assert (consumer.error, len(script.sent(f"{SUB}/ack"))) == (None, 1)


def test_its_client_can_be_patched(broker, script):
    with mock.patch.object(broker, "client") as client:
        broker.create_topic("orders")
    assert (client.create_topic.call_count, broker.client) == (1, script.client)


def test_misuse_is_refused_before_anything_is_created(broker, script):
    with pytest.raises(TypeError, match="on_message"):
        broker.subscribe("orders", "billing", object())
    with pytest.raises(ValueError, match="buffer_size"):
        broker.subscribe("orders", "billing", print, buffer_size=101)
    with pytest.raises(NotFound, match="no topic 'typo'"):
        broker.subscribe("typo", "billing", print)
    broker.close()
    with pytest.raises(FanlogError, match="closed"):
        broker.subscribe("orders", "billing", print)
    assert script.sent("POST /v1/topics/top_1/subscriptions") == []
