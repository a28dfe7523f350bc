"""`fanlog admin --local`, on the live stack."""

import json

import pytest
from typer.testing import CliRunner

from fanlog import Client
from fanlog.cli import app
from fanlog.errors import ApiError, Forbidden, Unauthenticated
from fanlog.local import LocalStack


def admin(*args):
    result = CliRunner().invoke(app, ["admin", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in args else result.stderr


def client_of(key):
    return Client(key["url"], key["accessKeyId"], key["secretAccessKey"], key["region"])


def is_refused(client):
    try:
        client.get_account()
    except Unauthenticated:
        return True
    return False


def test_keys_and_quotas_are_tried_on_the_stack_found_from_a_folder_below(
    fanlog_stack, tmp_path, monkeypatch, endpoint, eventually
):
    (tmp_path / ".fanlog").symlink_to(fanlog_stack.folder)
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    monkeypatch.delenv("FANLOG_DATA", raising=False)
    for name, value in {"AWS_ENDPOINT_URL": endpoint.url, "AWS_PROFILE": "x", "AWS_REGION": "x"}.items():
        monkeypatch.setenv(name, value)

    writer = client_of(admin("--local", "accounts", "create", "shop", "--topics", 1, "--json"))
    writer.create_topic("first")
    with pytest.raises(ApiError, match="topics quota of 1"):
        writer.create_topic("second")

    key = admin("keys", "create", "shop", "--read-only", "--json", "--local")
    reader = client_of(key)
    assert [topic.name for topic in reader.list_topics()] == ["first"]
    with pytest.raises(Forbidden):
        reader.publish("first", "hello")

    admin("--local", "keys", "revoke", key["accessKeyId"])
    eventually(lambda: is_refused(reader))
    assert not is_refused(writer)

    assert "Sent back 0 messages" in admin("--local", "resequence")
    assert "rebuilt 0" in admin("--local", "receipts", "rebuild")
    assert "to be folded" in admin("--local", "receipts", "refold", "--from", "2h", "--until", "1h")
    assert endpoint.calls == []


def test_a_stopped_stack_is_reported_and_its_revoked_key_is_replaced_at_the_next_start(tmp_path):
    with LocalStack(data=tmp_path) as first:
        admin("--local", "--data", tmp_path, "keys", "revoke", first.accounts[0].access_key_id)

    stopped = CliRunner().invoke(app, ["admin", "--local", "--data", str(tmp_path), "accounts", "list"])
    assert stopped.exit_code == 3
    assert "No local stack is running" in stopped.stderr

    with LocalStack(data=tmp_path) as second:
        assert second.client().get_account().account_id == first.accounts[0].account_id


def test_check_passes_and_leaves_no_account_and_removes_no_other(fanlog_stack):
    local = ["admin", "--local", "--data", str(fanlog_stack.folder)]
    before = admin(*local[1:], "accounts", "list", "--json")

    result = CliRunner().invoke(app, [*local, "check"], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok"] * 7 + ["skipped"] * 2 + ["ok"]
    refused = CliRunner().invoke(app, [*local, "check", "--remove", "dev-1"])
    assert (refused.exit_code, "not an account that" in refused.stderr) == (2, True)
    assert admin(*local[1:], "accounts", "list", "--json") == before


def test_check_cleans_up_when_it_is_terminated(fanlog_stack, python):
    process = python("-m", "fanlog.cli", "admin", "--local", "check")
    next(line for line in process.stdout if "publish" in line)
    process.terminate()
    assert process.stdout.readlines()[-1].split()[:2] == ["ok", "clean-up"]
    assert process.wait() == 130
    accounts = admin("--local", "--data", fanlog_stack.folder, "accounts", "list", "--json")
    assert [each for each in accounts if each["name"].startswith("check-fanlog")] == []
