"""The live stack over a real ministack, with toys for functions."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from fanlog.local import LocalStack, LocalStackError, folder
from fanlog.local.polling import NEVER
from fanlog_service.aws.items import Key
from fanlog_service.topology import MESSAGES_TABLE


def get(url, path):
    connection = HTTPConnection(url.removeprefix("http://"), timeout=30)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def create_queue(platform):
    return platform.clients.sqs.create_queue(QueueName="q", Attributes={"VisibilityTimeout": "360"})[
        "QueueUrl"
    ]


def control(event, platform):
    """`/map` maps a queue to `push`, `/send/x` and `/later/x` send to it, and `/write/x` writes to a
    streamed table."""
    action, _, name = event["rawPath"][1:].partition("/")
    if action == "map":
        create_queue(platform)
        platform.clients.lambda_.create_event_source_mapping(
            FunctionName=platform.settings.push_function,
            EventSourceArn=platform.settings.queue_arn_base + "q",
        )
    elif action in ("send", "later"):
        delay = 8 if action == "later" else 0
        platform.clients.sqs.send_message(
            QueueUrl=create_queue(platform), MessageBody=name, DelaySeconds=delay
        )
    else:
        table = platform.table(MESSAGES_TABLE)
        table.write(table.put(Key("p", name), {"doc": b"\0\xff"}))


def test_a_restart_carries_on_with_unfinished_work_whatever_aws_settings_are_around(
    toys, tmp_path, monkeypatch, endpoint
):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_SQS", "HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, endpoint.url)
    monkeypatch.setenv("AWS_PROFILE", "missing")
    monkeypatch.setenv("AWS_USE_FIPS_ENDPOINT", "true")
    monkeypatch.setattr("fanlog.local.live.DRAIN_SECONDS", 0.2)
    stopped = threading.Event()
    toys["control"].answer = control
    toys["push"].answer = toys["fanout"].answer = lambda event, platform: stopped.wait(30) and 1 / 0

    with LocalStack(data=tmp_path, accounts=2, builders=toys) as first:
        assert [get(first.url, path) for path in ("/map", "/send/a", "/write/a")] == [200] * 3
        eventually(lambda: toys["push"].events and toys["fanout"].events)
        assert get(first.url, "/write/b") == 200
    stopped.set()

    for name in ("push", "fanout"):
        toys[name] = type(toys[name])()
    with LocalStack(data=tmp_path, builders=toys) as second:
        assert [get(second.url, path) for path in ("/send/b", "/write/c")] == [200] * 2
        for name, expected in [("push", {"a", "b"}), ("fanout", {"a", "b", "c"})]:
            eventually(lambda toy=toys[name], want=expected: want == {n for b in toy.batches for n in b})
        assert json.loads((tmp_path / "dev.json").read_text())["url"] == second.url

    assert toys["fanout"].events[-1]["Records"][0]["dynamodb"]["NewImage"]["doc"] == {"B": "AP8="}
    assert (len(first.accounts), second.accounts) == (2, first.accounts)
    assert (tmp_path / "dev.json").stat().st_mode & 0o777 == 0o600
    assert endpoint.calls == []


def test_a_restart_remembers_when_a_hidden_message_is_due(toys, tmp_path, monkeypatch):
    monkeypatch.setattr("fanlog.local.live.IDLE_POLL_SECONDS", NEVER)
    toys["control"].answer = control
    with LocalStack(data=tmp_path, builders=toys) as first:
        assert [get(first.url, path) for path in ("/map", "/later/a")] == [200] * 2
    with LocalStack(data=tmp_path, builders=toys):
        eventually(lambda: toys["push"].batches == [["a"]])


def test_requests_that_hang_delay_neither_others_nor_the_stop(toys):
    released = threading.Event()
    toys["consume"].answer = lambda event, platform: released.wait(30)
    with ThreadPoolExecutor(30) as pool:
        with LocalStack(builders=toys) as stack:
            polls = [pool.submit(get, stack.url, "/v1/topics/t/messages") for _ in range(30)]
            eventually(lambda: len(toys["consume"].events) == 30 and toys["sweep"].events)
            assert get(stack.url, "/") == 200
            data = stack.folder
        assert all(isinstance(poll.exception(), ConnectionError) for poll in polls)
        released.set()
    assert not data.exists()


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(LocalStackError, match="is in use"):
        LocalStack(port=taken.getsockname()[1]).start()


def test_one_folder_serves_one_stack(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "LOCK_WAIT_SECONDS", 0)
    held = folder.Folder(tmp_path)
    with pytest.raises(LocalStackError, match="Another stack"):
        LocalStack(data=tmp_path).start()
    held.close()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("stack.json", '{"version": 3, "accounts": 0}', "format version 3"),
        ("stack.json", "{", "Cannot read"),
        ("state/dynamodb.json", "{", "cannot be read"),
        ("state/snapshot.jsonl", '{"takenAt": 0}\n{', "cannot be read"),
    ],
)
def test_a_folder_that_cannot_be_read_is_refused_and_left_alone(tmp_path, name, text, words):
    (tmp_path / "state").mkdir()
    (tmp_path / name).write_text(text)
    with pytest.raises(LocalStackError, match=words):
        LocalStack(data=tmp_path).start()
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_the_child_saves_and_ends_however_its_parent_is_stopped(tmp_path, stop):
    script = "import sys; from fanlog.local.serve import run; sys.exit(run(0, sys.argv[1], 1))"
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            greeting = process.stdout.readline()
        finally:
            os.killpg(process.pid, stop)  # The whole group, as a terminal's Ctrl-C does.
        output = greeting + process.stdout.read()

    [account] = json.loads((tmp_path / "dev.json").read_text())["accounts"]
    assert f"export FANLOG_ACCESS_KEY_ID={account['accessKeyId']}" in output
    assert f"/portal/{account['accountId']}#token=" in output
    assert process.returncode == (0 if stop == signal.SIGINT else -stop)
    # The child shares the lock, so getting it shows that the child has ended.
    folder.Folder(tmp_path).close()
    assert account["accountId"] in (tmp_path / "state" / "snapshot.jsonl").read_text()
