"""The command line passes on what the stack says of duplicates and waiting dead letters."""

import json


def test_a_duplicate_is_remarked_on_and_its_id_is_still_the_only_output(cli, script):
    first = {"messageId": "msg_1", "partition": 0, "offset": 0}
    script.on("POST /v1/topics/top_1/messages", first, first | {"duplicate": True})
    publish = ("publish", "orders", "x", "--group", "g", "--dedup", "d")
    fresh, repeat = cli(*publish), cli(*publish)
    assert (fresh.stdout, fresh.stderr, repeat.stdout) == ("msg_1\n", "", "msg_1\n")
    assert "duplicate" in repeat.stderr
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


def test_a_file_of_messages_does_not_count_duplicates_as_published(cli, script, tmp_path):
    replies = [{"messageId": "msg_1"}, {"messageId": "msg_1", "duplicate": True}]
    script.on("POST /v1/topics/top_1/messages/batch", {"messages": replies})
    (tmp_path / "orders.jsonl").write_text('{"id": 1}\n{"id": 1}\n')
    result = cli("publish", "orders", "--file", str(tmp_path / "orders.jsonl"))
    assert result.stdout == "Published 1 message to orders.\n"
    assert "Left out 1 duplicate" in result.stderr


def test_a_subscriptions_warnings_are_passed_on(cli, script):
    script.subscription["warnings"] = ["maxBacklog counts every message"]
    assert cli("subscriptions", "get", "sub_1").stderr == "Warning: maxBacklog counts every message\n"
