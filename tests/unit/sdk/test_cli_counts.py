"""The command line passes on what the stack says of duplicates and waiting dead letters."""

import json


def test_a_duplicate_is_remarked_on_and_its_id_is_still_the_only_output(cli, script):
    first = {"messageId": "msg_1", "partition": 0, "offset": 0}
    script.on("POST /v1/topics/top_1/messages", first, first | {"duplicate": True})
    publish = ("publish", "orders", "x", "--group", "g", "--dedup", "d")
    fresh, repeat = cli(*publish), cli(*publish)
    assert (fresh.stdout, fresh.stderr, repeat.stdout) == ("msg_1\n", "", "msg_1\n")
    assert repeat.stderr.startswith("Stored once: this --dedup id was sent before")
    assert "by this one before it retried" in " ".join(repeat.stderr.split())
    assert json.loads(cli(*publish, "--json").stdout)["duplicate"] is True


def test_queues_show_what_waits_and_whether_there_may_be_more(cli, script):
    queues = [("a", 3, False), ("b", 1000, True)]
    dlqs = [{"name": name, "empty": False, "waiting": n, "waitingCapped": more} for name, n, more in queues]
    script.on("GET /v1/dlqs", {"dlqs": dlqs})
    assert [row.split()[-1] for row in cli("dlq", "queues").stdout.splitlines()] == ["WAITING", "3", "1000+"]


def test_a_subscription_shows_its_waiting_dead_letters(cli, script):
    script.subscription["progress"] = {"deadLettered": 9, "deadLettersWaiting": 2}
    rows = [row.split() for row in cli("subscriptions", "get", "sub_1").stdout.splitlines()]
    assert ["progress.deadLettersWaiting", "2"] in rows


def test_a_file_of_messages_does_not_call_left_out_what_its_own_retry_may_have_stored(cli, script, tmp_path):
    replies = [{"messageId": "msg_1"}, {"messageId": "msg_1", "duplicate": True}]
    script.on("POST /v1/topics/top_1/messages/batch", {"messages": replies})
    (tmp_path / "orders.jsonl").write_text('{"id": 1}\n{"id": 1}\n')
    result = cli("publish", "orders", "--file", str(tmp_path / "orders.jsonl"))
    assert result.stdout == "Sent 2 messages to orders.\n"
    remark = " ".join(result.stderr.split())
    assert "1 of them repeated a deduplication id, and each id is stored once" in remark
    assert "this command's own, if it had to retry" in remark


def test_a_subscriptions_warnings_are_passed_on(cli, script):
    script.subscription["warnings"] = ["maxBacklog counts every message"]
    assert cli("subscriptions", "get", "sub_1").stderr == "Warning: maxBacklog counts every message\n"
