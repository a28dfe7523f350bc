"""What only the embedded Broker has: a file, policies in code, and no service."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from fanlog import Broker, Conflict, DeliveryPolicy, FanlogError, Retention, StorageError
from fanlog.broker.embedded import EmbeddedBackend, puller
from tests.support.clock import FakeClock


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é folder" / "log.db"


@pytest.fixture
def broker(fanlog_embedded):
    fanlog_embedded.create_topic("t")
    return fanlog_embedded


def python(script, *arguments):
    command = [sys.executable, "-c", f"import sys; from fanlog import *\n{script}", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def retained(broker):
    broker.create_subscription("t", "reader", start_from="earliest")
    found = [message.payload for message in broker.pull("t", "reader", max_messages=100)]
    broker.unsubscribe("t", "reader")
    return found


def test_it_needs_no_socket_no_child_and_nothing_of_aws_or_posix():
    script = """
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.", "os.fork")) and print(event))
with Broker.embedded() as broker:
    broker.create_topic("t")
    broker.subscribe("t", "s", lambda message: print(message.payload), filter_policy={"a": [1]})
    broker.publish("t", "x", headers={"a": 1})
print(sorted({"aiohttp", "aws_lambda_powertools", "boto3", "cryptography", "fanlog.local"} & {*sys.modules}))
"""
    prepared = "import fanlog.client; sys.modules['fcntl'] = None"
    assert python(prepared + script).communicate()[0].splitlines() == ["b'x'", "[]"]


def test_processes_that_share_a_file_lose_nothing_accepted_when_they_are_killed(path):
    script = """
broker = Broker.embedded(sys.argv[1])
broker.create_topic("t", type="fifo", partitions=1)
for number in range(10**6):
    payload = f"{sys.argv[2]} {number}"
    print(broker.publish("t", payload, group_id="g").offset, payload, flush=True)
"""
    publishers = [python(script, path, name) for name in "abc"]
    accepted = []
    for process in publishers:
        with process:
            accepted += [process.stdout.readline() for _ in range(40)]
            process.kill()
            accepted += [line for line in process.stdout if line.endswith("\n")]
    with Broker.embedded(path) as broker:
        broker.create_subscription("t", "s", start_from="earliest")
        logged = []
        while batch := broker.pull("t", "s", max_messages=100):
            logged += batch
            batch.ack()
    assert [message.offset for message in logged] == list(range(len(logged)))
    assert set(accepted) <= {f"{message.offset} {message.payload.decode()}\n" for message in logged}


def test_a_waiting_pull_finds_what_another_process_publishes(path):
    with Broker.embedded(path) as broker:
        broker.create_topic("t")
        broker.create_subscription("t", "s")
        with python("Broker.embedded(sys.argv[1]).publish('t', 'x')", path):
            assert [message.payload for message in broker.pull("t", "s", wait_seconds=20)] == [b"x"]


def test_a_publish_in_this_process_wakes_a_consumer_without_polling(path, monkeypatch):
    monkeypatch.setattr(puller, "POLL_SECONDS", 3600)
    handled = threading.Semaphore(0)
    with Broker(EmbeddedBackend(path), poll_seconds=20) as consuming, Broker.embedded(path) as publishing:
        consuming.create_topic("t")
        consuming.subscribe("t", "s", lambda _: handled.release())
        for _ in range(20):
            publishing.publish("t", "x")
            assert handled.acquire(timeout=10)


def test_competing_consumers_handle_each_message_once_and_each_group_in_order(path):
    seen = []
    with Broker.embedded(path) as one, Broker.embedded(path) as other:
        one.create_topic("t", type="fifo")
        for each in (one, other):
            each.subscribe("t", "s", lambda message: seen.append(int(message.payload)), buffer_size=3)
        for number in range(300):
            one.publish("t", str(number), group_id=str(number % 10))
        assert one.drain(60)
    assert sorted(seen, key=lambda number: number % 10) == sorted(range(300), key=lambda number: number % 10)


def test_eviction_shrinks_the_file_even_for_a_topic_that_nobody_uses(path):
    clock = FakeClock()
    with Broker(EmbeddedBackend(path, clock.now)) as broker:
        broker.create_topic("t", retention=Retention(max_age_seconds=60))
        broker.create_topic("other")
        for _ in range(20):
            broker.publish("t", "x" * 100_000)
    full = path.stat().st_size
    clock.sleep(61)
    with Broker(EmbeddedBackend(path, clock.now)) as broker:
        broker.publish("other", "x")
    assert path.stat().st_size < full - 1_900_000


class KeepFlagged:
    def may_evict(self, candidate):
        return not candidate.message.headers.get("keep") and Retention(max_messages=1).may_evict(candidate)


def test_a_policy_in_code_decides_from_the_oldest_on(path):
    with Broker.embedded(path) as broker, Broker.embedded(path) as without:
        broker.create_topic("t", retention=KeepFlagged())
        without.publish_batch("t", ["a", "b"])
        assert retained(without) == [b"a", b"b"]
        broker.publish("t", "c")
        assert retained(without) == [b"c"]
        broker.publish("t", "d", headers={"keep": True})
        broker.publish_batch("t", ["e", "f"])
        assert retained(broker) == [b"d", b"e", b"f"]
        with pytest.raises(Conflict, match="different kind"):
            without.create_topic("t", retention=Retention(max_messages=1))
        with pytest.raises(Conflict, match="policy in code"):
            without.update_topic("t", retention=Retention(max_messages=1))


def test_a_policy_that_raises_or_calls_its_broker_evicts_nothing(fanlog_embedded, caplog):
    class Meddling:
        def may_evict(self, candidate):
            return fanlog_embedded.publish("t", "more")

    fanlog_embedded.create_topic("t", retention=Meddling())
    fanlog_embedded.publish("t", "a")
    assert (retained(fanlog_embedded), "may not call its Broker" in caplog.text) == ([b"a"], True)


def test_a_file_that_is_not_its_own_is_refused_and_left_alone(tmp_path):
    text, foreign, newer = (tmp_path / name for name in ("notes.txt", "app.db", "newer.db"))
    text.write_text("my notes " * 100)
    Broker.embedded(newer).close()
    for file, statement in ((foreign, "CREATE TABLE mine (a)"), (newer, "PRAGMA user_version = 2")):
        with closing(sqlite3.connect(file)) as db:
            db.execute(statement)
    causes = {text: "not a database", foreign: "another program's", newer: "format version 2"}
    for file, cause in causes.items():
        before = file.read_bytes()
        with pytest.raises(StorageError, match=f"{file.name}.*{cause}"):
            Broker.embedded(file)
        assert file.read_bytes() == before
    with pytest.raises(StorageError, match="it is a folder"):
        Broker.embedded(tmp_path)


def test_a_full_disk_refuses_the_publish_and_loses_nothing(path):
    backend = EmbeddedBackend(path)
    with Broker(backend) as broker:
        broker.create_topic("t")
        broker.publish("t", "a")
        backend._database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(StorageError, match="full"):
            broker.publish("t", "x" * 100_000)
        assert (broker.publish("t", "b").offset, retained(broker)) == (1, [b"a", b"b"])


def test_a_handler_that_outlasts_close_still_acknowledges(path):
    started, release = threading.Event(), threading.Event()
    broker = Broker.embedded(path)
    broker.create_topic("t")
    consumer = broker.subscribe("t", "s", lambda _: started.set() or release.wait(60))
    broker.publish("t", "x")
    assert started.wait(60)
    broker.close(timeout=0)
    release.set()
    assert consumer.stop(60)
    with pytest.raises(FanlogError, match="closed"):
        broker.publish("t", "x")
    with Broker.embedded(path) as successor:
        assert successor.progress("t", "s").delivered == 1


def test_drain_waits_for_a_handler_whose_messages_are_already_committed(broker):
    started, release = threading.Event(), threading.Event()
    once = DeliveryPolicy(guarantee="atMostOnce")
    broker.subscribe("t", "s", lambda _: started.set() or release.wait(60), delivery_policy=once)
    broker.publish("t", "x")
    assert (started.wait(60), broker.drain(0)) == (True, False)
    release.set()
    assert broker.drain(60)


def test_a_forked_child_opens_its_own_and_loses_nothing_when_its_parent_closes(path):
    script = """
import os
parent = Broker.embedded(sys.argv[1])
parent.create_topic("t")
(opened, has_opened), (closed, has_closed) = os.pipe(), os.pipe()
if os.fork():
    os.read(opened, 1)
    parent.publish("t", "parent")
    parent.close()
    os.write(has_closed, b".")
    sys.exit(os.wait()[1])
with Broker.embedded(sys.argv[1]) as own:
    own.publish("t", "before")
    os.write(has_opened, b".")
    os.read(closed, 1)
    own.publish("t", "after")
try:
    parent.publish("t", "inherited")
except FanlogError as error:
    print(error)
"""
    assert "does not survive a fork" in python(script, path).communicate(timeout=60)[0]
    with Broker.embedded(path) as broker:
        assert retained(broker) == [b"before", b"parent", b"after"]


def test_ctrl_c_or_a_close_from_a_signal_at_any_point_of_a_publish_leaves_nothing_locked():
    script = """
import random, signal
def publish_until_signalled(broker, on_signal):
    signal.signal(signal.SIGALRM, on_signal)
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 5e-4))
        for _ in range(10_000):
            broker.publish("t", "x")
    except (KeyboardInterrupt, FanlogError):
        pass
for _ in range(20):
    broker = Broker.embedded()
    broker.create_topic("t")
    broker.subscribe("t", "s", lambda message: None)
    for _ in range(20):
        publish_until_signalled(broker, signal.default_int_handler)
    assert broker.drain(30)
    publish_until_signalled(broker, lambda *_: broker.close())
print("ended")
"""
    process = python(script)
    try:
        assert process.communicate(timeout=60)[0] == "ended\n"
    finally:
        process.kill()


def test_handlers_that_close_their_broker_do_not_wait_for_each_other(broker):
    together = threading.Barrier(2)

    async def close(_):
        together.wait(60)
        await asyncio.to_thread(broker.close)

    consumers = [broker.subscribe("t", name, close) for name in "ab"]
    broker.publish("t", "quit")
    for each in consumers:
        each._worker.join(30)
    assert [each.running for each in consumers] == [False, False]


def test_drain_sees_what_a_handler_publishes_to_a_topic_that_was_just_looked_at(broker, monkeypatch):
    proceed, finish = threading.Event(), threading.Event()
    broker.create_topic("next")
    broker.subscribe("next", "s", lambda _: finish.wait(60))
    upstream = broker.subscribe("t", "s", lambda _: proceed.wait(60) and broker.publish("next", "x"))
    broker.publish("t", "x")

    def once_it_has_published(look=upstream.caught_up):
        proceed.set()
        while not (progress := look()):
            time.sleep(0.01)
        return progress

    monkeypatch.setattr(upstream, "caught_up", once_it_has_published)
    drained = broker.drain(0)
    finish.set()
    assert not drained


def test_what_is_given_back_can_be_pulled_although_the_clock_is_set_back():
    now = [1_800_000_000]
    with Broker(EmbeddedBackend(None, lambda: now[0])) as broker:
        broker.create_topic("t")
        broker.create_subscription("t", "s")
        broker.publish("t", "x")
        broker.pull("t", "s").nack()
        now[0] -= 3600
        assert len(broker.pull("t", "s")) == 1


class Later:
    async def may_evict(self, candidate):
        return False


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda b: b.create_topic("x", retention=Later()), "cannot be async"),
        (lambda b: b.create_topic("x", retention=KeepFlagged), "an object with may_evict"),
        (lambda b: b.create_topic("x", retention=lambda candidate: True), "an object with may_evict"),
        (lambda b: b.publish_batch("t", {"body": "x"}), "several messages"),
        (lambda b: b.publish(b.create_topic("t"), "x"), "by its name"),
        (lambda b: b.subscribe("t", "s", print, loop="x"), "event loop"),
        (lambda b: Broker.embedded("sqlite:///log.db"), "path of a file"),
        (lambda b: Broker.embedded("data/"), "path of a file"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(broker, misuse, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        misuse(broker)


def test_a_plain_handler_does_not_need_the_brokers_loop():
    async def main():
        with Broker.embedded(loop=asyncio.get_running_loop()) as broker:
            broker.create_topic("t")
            broker.subscribe("t", "s", seen.append, buffer_size=1)
            broker.publish_batch("t", list("abcdefghij"))
            assert broker.drain(60)

    seen = []
    asyncio.run(main())
    assert len(seen) == 10


def test_stopping_from_the_handlers_own_loop_gives_its_buffer_back(broker):
    async def main():
        started = asyncio.Event()

        async def handle(_):
            started.set()
            await asyncio.sleep(3600)

        broker.publish_batch("t", ["x", "y"])
        consumer = broker.subscribe("t", "s", handle, start_from="earliest", loop=asyncio.get_running_loop())
        await started.wait()
        return consumer.stop()

    assert asyncio.run(main())
    assert [(each.payload, each.deliveries) for each in broker.pull("t", "s")] == [(b"x", 2), (b"y", 1)]


def test_an_async_handler_may_stop_itself_and_a_closed_loop_ends_its_worker(broker):
    async def stop(_):
        consumer.stop()

    loop = asyncio.new_event_loop()
    consumer = broker.subscribe("t", "s", stop, loop=loop)
    broker.publish("t", "x")
    while consumer.running:
        loop.run_until_complete(asyncio.sleep(0.2))
    loop.close()
    assert (consumer.error, broker.progress("t", "s").delivered) == (None, 1)

    consumer = broker.subscribe("t", "s", stop, loop=loop)
    broker.publish("t", "y")
    consumer._worker.join(60)
    assert ("loop has stopped" in str(consumer.error), len(broker.pull("t", "s"))) == (True, 1)


@pytest.mark.parametrize("start", [Broker.embedded, Broker.local])
def test_a_wrong_loop_is_refused_before_anything_is_opened(start, tmp_path):
    with pytest.raises(TypeError, match="event loop"):
        start(tmp_path / "state", loop="x")
    assert list(tmp_path.iterdir()) == []
