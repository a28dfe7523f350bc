"""What a data folder holds after `kill -9`, of the program or of its emulator."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import pytest

from fanlog import Broker
from fanlog.local import LocalStack, streams
from fanlog.local.folder import Folder
from fanlog_service.lambdas import fanout
from tests.unit.local.test_live import control, eventually, get

# At the kill, `sequence` has some messages in hand, and `fanout` has not handled the others.
PUBLISH_AND_DIE = """
import os, signal, sys, threading
from fanlog.local import LocalStack

def hanging(started):
    return lambda platform: lambda event: (started.set(), threading.Event().wait())

sequencing = threading.Event()
stack = LocalStack(data=sys.argv[1], builders={"sequence": hanging(sequencing)}).start()
client = stack.client()
topic = client.create_topic("orders", partitions=1)
client.subscribe(topic.id, external_id="billing")
for number in range(10):
    client.publish(topic.id, str(number))
    if number == 4:
        sequencing.wait()
        stack._runtime.functions.replace("fanout", hanging(threading.Event()))
os.kill(os.getpid(), signal.SIGKILL)
"""


def kill_emulator(stack):
    os.kill(stack._emulator._process.pid, signal.SIGKILL)
    eventually(lambda: not stack.running)


def wait_for_snapshot(stack):
    now = time.time()
    eventually(lambda: stack._folder.snapshots.taken_at() > now)


def received(toy):
    return [name for batch in toy.batches for name in batch]


def test_a_killed_program_loses_nothing_that_it_accepted(tmp_path, caplog):
    died = subprocess.run([sys.executable, "-c", PUBLISH_AND_DIE, tmp_path], timeout=120)
    assert died.returncode == -signal.SIGKILL

    handled = set()
    with Broker.local(data=tmp_path) as broker:
        broker.subscribe("orders", "billing", lambda message: handled.add(int(message.payload)))
        assert broker.drain(30)
        assert handled == set(range(10))
    assert "went back" not in caplog.text


def test_drain_waits_for_messages_that_this_broker_did_not_publish(monkeypatch):
    may_run = threading.Event()
    build = fanout.build
    monkeypatch.setattr(
        fanout, "build", lambda platform: lambda event: may_run.wait(60) and build(platform)(event)
    )
    handled = []
    with Broker.local() as broker:
        topic = broker.create_topic("orders")
        broker.subscribe("orders", "billing", handled.append)
        broker.client.publish(topic.id, "order 84721")
        early = broker.drain(0.2)
        may_run.set()
        assert (early, broker.drain(30), len(handled)) == (False, True, 1)


def test_a_killed_emulator_goes_back_to_its_last_snapshot_and_says_when(toys, tmp_path, caplog):
    stopped = threading.Event()
    toys["control"].answer = control
    toys["fanout"].answer = lambda event, platform: len(toys["fanout"].events) > 1 and stopped.wait(60) / 0
    with LocalStack(data=tmp_path, builders=toys) as first:
        for count, name in enumerate(["handled", "waiting"], 1):
            get(first.url, f"/write/{name}")
            eventually(lambda count=count: len(toys["fanout"].events) == count)
        before = time.time()
        get(first.url, "/map")
        wait_for_snapshot(first)
        kill_emulator(first)
    stopped.set()

    toys["fanout"] = type(toys["fanout"])()
    with LocalStack(data=tmp_path, builders=toys) as second:
        assert received(toys["fanout"]) == ["waiting"]
    assert second.accounts == first.accounts
    (warning,) = [record for record in caplog.records if record.levelno == logging.WARNING]
    said = warning.getMessage().partition("went back to ")[2].partition(". ")[0]
    assert int(before) <= datetime.fromisoformat(said).timestamp() <= time.time()
    assert said in (tmp_path / "fanlog.log").read_text()


@pytest.mark.slow
def test_a_subscription_that_comes_back_with_the_snapshot_is_delivered_to(tmp_path, endpoint):
    with LocalStack(data=tmp_path) as first:
        client = first.client()
        topic = client.create_topic("orders")
        client.subscribe(topic.id, endpoint.url)
        eventually(lambda: endpoint.confirmations)
        link = endpoint.confirmations[0].json["confirmUrl"]
        assert get(first.url, link.removeprefix(first.url)) == 200
        time.sleep(2)  # For the reconciler to finish, and the audit to have had its turn.
        client.create_topic("another")
        wait_for_snapshot(first)
        kill_emulator(first)
    with editing_saved(tmp_path) as saved:
        saved.mappings.clear()  # As if it had been unsubscribed after the snapshot.

    with LocalStack(data=tmp_path) as second:
        second.client().publish(topic.id, "order 84721")
        eventually(lambda: endpoint.bodies == ["order 84721"])


@contextmanager
def editing_saved(path):
    folder = Folder(path)
    saved, _ = folder.load()
    yield saved
    folder.save(saved)
    folder.close()


@pytest.mark.slow
def test_parked_records_are_reported_and_tried_again_at_the_next_start(toys, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(streams, "RETRY_SECONDS", (0,))
    toys["control"].answer = control
    toys["fanout"].answer = lambda event, platform: "bad" in toys["fanout"].batches[-1] and 1 / 0
    with LocalStack(data=tmp_path, builders=toys) as first:
        get(first.url, "/write/bad")
        eventually(lambda: "parked" in caplog.text)
        get(first.url, "/write/good")
        eventually(lambda: "good" in received(toys["fanout"]))
        assert not first.caught_up()
        wait_for_snapshot(first)
        kill_emulator(first)

    toys["fanout"] = type(toys["fanout"])()
    with LocalStack(data=tmp_path, builders=toys) as second:
        assert second.caught_up()
    assert received(toys["fanout"]).count("bad") == 1
