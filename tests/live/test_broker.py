"""Handlers, on both backends. `tests/integration/test_broker_contract.py` has the rest of the contract."""

import asyncio
import queue
import threading
from contextlib import ExitStack

import pytest

from fanlog import Broker, DeliveryPolicy, NotFound, Offset, Retention
from fanlog.local import LocalStack


@pytest.fixture(params=["service", "embedded"])
def open_broker(request, tmp_path):
    """Each call gives another Broker on the same log."""
    client = request.getfixturevalue("client") if request.param == "service" else None
    with ExitStack() as opened:
        yield lambda: opened.enter_context(
            Broker(client, poll_seconds=1) if client else Broker.embedded(tmp_path / "log.db")
        )


@pytest.fixture
def blank(open_broker):
    return open_broker()


@pytest.fixture
def broker(blank):
    blank.create_topic("orders", type="fifo", partitions=1)
    return blank


class Inbox(queue.Queue):
    def on_message(self, message):
        self.put(message)

    def take(self, count):
        return [self.get(timeout=60).payload for _ in range(count)]


def publish(broker, *payloads, **options):
    for payload in payloads:
        broker.publish("orders", payload, group_id="g", **options)


def test_handler_gets_what_was_published(blank):
    inbox = Inbox()
    blank.create_topic("orders", retention=Retention(max_messages=1000))
    published = blank.publish("orders", b"\x00\xff", headers={"region": "eu"})
    blank.subscribe("orders", "billing", inbox, start_from="earliest")

    message = inbox.get(timeout=60)

    assert (message.id, message.payload, message.headers) == (published.id, b"\x00\xff", {"region": "eu"})
    assert (message.topic, message.partition, message.offset) == ("orders", 0, 0)


def test_false_and_exceptions_retry_in_order(broker):
    inbox, outcomes = Inbox(), iter([True, False, ValueError(), True, True])

    def flaky(message):
        inbox.put(message)
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    publish(broker, b"a", b"b", b"c")
    broker.subscribe("orders", "billing", flaky, start_from="earliest", retry_delays_seconds=[0])
    assert inbox.take(5) == [b"a", b"b", b"b", b"b", b"c"]


def test_poison_message_is_dead_lettered_and_the_rest_go_on(broker):
    inbox = Inbox()
    publish(broker, b"poison", b"fine")
    broker.subscribe(
        "orders",
        "billing",
        lambda message: message.payload != b"poison" and inbox.put(message),
        start_from="earliest",
        delivery_policy=DeliveryPolicy(max_deliveries=2),
        retry_delays_seconds=[0],
    )
    assert inbox.take(1) == [b"fine"]
    assert [letter.body for letter in broker.list_dead_letters()] == ["poison"]


def test_close_finishes_the_buffer_and_a_successor_resumes_after_it(broker, open_broker):
    first, second, closing = Inbox(), Inbox(), threading.Event()
    publish(broker, b"a", b"b", b"c")
    consumer = broker.subscribe(
        "orders", "billing", lambda m: first.put(m) or closing.wait(60), start_from="earliest", buffer_size=2
    )
    assert first.take(1) == [b"a"]
    consumer.request_stop()
    closing.set()
    broker.close()

    with open_broker() as successor:
        assert (first.qsize(), successor.progress("orders", "billing").backlog) == (1, 1)
        successor.subscribe("orders", "billing", second, start_from="earliest")
        assert second.take(1) == [b"c"]


def test_stuck_handler_blocks_nobody_and_keeps_its_lease(broker):
    stuck, healthy, release = Inbox(), Inbox(), threading.Event()
    broker.subscribe("orders", "slow", lambda m: stuck.put(m) or release.wait(60), ack_deadline_seconds=3)
    broker.subscribe("orders", "eu", healthy, filter_policy={"region": ["eu"]})
    try:
        publish(broker, b"us", headers={"region": "us"})
        assert stuck.take(1) == [b"us"]
        publish(broker, b"eu", headers={"region": "eu"})
        assert healthy.take(1) == [b"eu"]
        # This rival waits past the deadline, and would get the message had the lease not been extended.
        assert broker.pull("orders", "slow", wait_seconds=4).messages == []
    finally:
        release.set()
    assert stuck.take(1) == [b"eu"]


def test_unsubscribe_and_delete_topic_stop_their_workers(broker):
    billing, audit = (broker.subscribe("orders", name, print) for name in ("billing", "audit"))
    with pytest.raises(ValueError, match="already has a handler"):
        broker.subscribe("orders", "billing", print)

    broker.unsubscribe("orders", "billing")
    assert (billing.running, audit.running) == (False, True)
    with pytest.raises(NotFound):
        broker.progress("orders", "billing")

    broker.delete_topic("orders")
    assert (audit.running, audit.error) == (False, None)
    with pytest.raises(NotFound):
        publish(broker, b"late")


@pytest.mark.parametrize("disposable", [Broker.local, Broker.embedded])
def test_a_short_script_on_a_disposable_log_sees_its_message(disposable):
    received = []
    with disposable() as broker:
        broker.create_topic("orders")
        broker.subscribe("orders", "billing", received.append, start_from="earliest")
        broker.publish("orders", b"order 84721")
    assert [message.payload for message in received] == [b"order 84721"]


def test_drain_says_whether_the_handlers_caught_up(blank):
    blank.create_topic("orders")
    blank.subscribe("orders", "billing", lambda message: message.payload == b"good")
    blank.publish("orders", b"good")
    assert blank.drain(60)
    assert blank.progress("orders", "billing").delivered == 1
    blank.publish("orders", b"bad")
    assert not blank.drain(0.3)


def test_messages_behind_a_failure_keep_all_their_deliveries(broker):
    inbox = Inbox()
    publish(broker, b"poison", b"poison", b"fine")
    broker.subscribe(
        "orders",
        "billing",
        lambda message: inbox.put(message) or message.payload != b"poison",
        start_from="earliest",
        delivery_policy=DeliveryPolicy(max_deliveries=1),
        retry_delays_seconds=[0],
    )
    assert inbox.take(3) == [b"poison", b"poison", b"fine"]


def test_an_async_handler_that_is_cancelled_is_retried(broker):
    inbox = Inbox()

    async def cancelled_once(message):
        inbox.put(message)
        if message.deliveries == 1:
            raise asyncio.CancelledError

    publish(broker, b"a")
    broker.subscribe("orders", "billing", cancelled_once, start_from="earliest", retry_delays_seconds=[0])
    assert inbox.take(2) == [b"a", b"a"]


def test_async_handlers_share_the_loop_that_they_are_given(broker):
    async def main():
        ready, seen = asyncio.Event(), asyncio.Queue()

        async def handle(message):
            await ready.wait()
            await seen.put((message.payload, asyncio.get_running_loop()))
            return message.deliveries > 1 or message.payload == b"b"

        async with broker:
            broker.subscribe(
                "orders", "billing", handle, retry_delays_seconds=[0], loop=asyncio.get_running_loop()
            )
            publish(broker, b"a", b"b")
            ready.set()
            with pytest.raises(RuntimeError, match="to_thread"):
                broker.drain(1)
            assert await asyncio.to_thread(broker.drain, 60)
        expected = [(payload, asyncio.get_running_loop()) for payload in (b"a", b"a", b"b")]
        assert [seen.get_nowait() for _ in range(seen.qsize())] == expected

    asyncio.run(main())


def test_what_a_stop_gives_back_untried_keeps_its_deliveries(broker):
    inbox, release = Inbox(), threading.Event()
    publish(broker, b"a", b"b", b"c")
    consumer = broker.subscribe(
        "orders", "billing", lambda m: inbox.put(m) or release.wait(60), start_from="earliest"
    )
    assert (inbox.take(1), consumer.stop(0)) == ([b"a"], False)
    release.set()
    assert consumer.stop(60)
    assert [(each.payload, each.deliveries) for each in broker.pull("orders", "billing")] == [
        (b"b", 1),
        (b"c", 1),
    ]


@pytest.mark.parametrize("guarantee", ["atLeastOnce", "atMostOnce"])
def test_a_seek_discards_what_a_handler_has_in_hand(broker, guarantee):
    inbox, sought = Inbox(), threading.Event()
    publish(broker, b"a", b"b", b"c")
    broker.subscribe(
        "orders",
        "billing",
        lambda m: inbox.put(m) or sought.wait(60),
        start_from="earliest",
        delivery_policy={"guarantee": guarantee},
    )
    assert inbox.take(1) == [b"a"]
    broker.seek("orders", "billing", Offset(0, 2))
    sought.set()
    assert inbox.take(1) == [b"c"]


def test_any_bytes_like_payload_arrives_as_its_bytes_in_a_hashable_message(broker):
    inbox = Inbox()
    publish(broker, bytearray(b"\xffa"), memoryview(b"b"))
    broker.subscribe("orders", "billing", inbox, start_from="earliest")
    messages = {inbox.get(timeout=60) for _ in range(2)}
    assert {message.payload for message in messages} == {b"\xffa", b"b"}


@pytest.mark.slow
def test_deleting_a_topic_leaves_the_handlers_of_another_accounts_namesake():
    with LocalStack(accounts=2) as stack, Broker(stack.client(), poll_seconds=1) as broker:
        theirs = stack.client(1).create_topic("orders", access_policy={"subscribe": ["*"]})
        consumer = broker.subscribe(theirs.id, "billing", print)
        broker.create_topic("orders")
        broker.delete_topic("orders")
        assert consumer.running
