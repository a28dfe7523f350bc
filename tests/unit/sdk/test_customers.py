from datetime import UTC, datetime

import pytest

from fanlog import Client, errors

TOPIC_ID = "top_" + "0" * 20
STATE = "GET /v1/subscriptions/sub_1/messages/msg_1"
TEST = "POST /v1/subscriptions/sub_1/test"
FAILED = {
    "messageId": "msg_1",
    "attempt": 1,
    "at": "2026-01-01T00:00:00Z",
    "outcome": "failed",
    "statusCode": 503,
    "durationMs": 4,
    "test": True,
}
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "given", [["https://stack.invalid/prod/portal/acc_1#token=t0k"], ["https://stack.invalid/prod", "t0k"]]
)
def test_portal_token_is_sent_in_place_of_a_signature(script, given):
    script.on("GET /prod/v1/portal", {"name": "Shop"})
    assert Client.from_portal_token(*given, transport=script).get_portal().name == "Shop"
    assert script.calls[0].headers == {"Authorization": "Bearer t0k"}


@pytest.mark.parametrize(
    "given",
    [["https://stack.invalid"], ["https://stack.invalid/#token=t0k"], ["https://stack.invalid", "t0k\n"]],
)
def test_unusable_portal_link_is_refused_without_quoting_the_token(given):
    with pytest.raises(errors.NotConfigured) as raised:
        Client.from_portal_token(*given)
    assert "t0k" not in str(raised.value)


def test_portal_session_keeps_its_token_out_of_its_repr(script):
    session = {"sessionId": "ses_1", "url": "#token=t0k", "token": "t0k", "expiresAt": FAILED["at"]}
    script.on("POST /v1/topics/orders/portal-sessions", session)
    assert "t0k" not in repr(script.client.create_portal_session("orders"))


def test_empty_session_id_does_not_revoke_every_session(script):
    with pytest.raises(errors.NotFound):
        script.client.revoke_portal_sessions("orders", "")
    assert script.calls == []


@pytest.mark.parametrize(
    ("route", "call"),
    [
        (TEST, lambda client: client.send_test("sub_1")),
        (
            "POST /v1/subscriptions/sub_1/messages/msg_1/resend",
            lambda client: client.resend("sub_1", "msg_1"),
        ),
        ("POST /v1/subscriptions/sub_1/recover", lambda client: client.recover("sub_1", NEW_YEAR)),
        ("POST /v1/subscriptions/sub_1/confirmation", lambda client: client.request_confirmation("sub_1")),
        ("PATCH /v1/subscriptions/sub_1", lambda client: client.update_subscription("sub_1", endpoint="x")),
    ],
)
def test_call_that_sends_something_is_not_repeated_after_a_lost_reply(script, route, call):
    script.on(route, errors.NoReply("lost"))
    with pytest.raises(errors.NoReply):
        call(script.client)
    assert len(script.calls) == 1


@pytest.mark.parametrize("method", ["delete_topic", "purge_topic"])
def test_retry_cannot_delete_a_new_topic_that_took_the_name(script, method):
    script.topic["topicId"] = TOPIC_ID
    script.on(f"DELETE /v1/topics/{TOPIC_ID}", errors.NoReply("lost"), {"jobId": "job_1"})
    getattr(script.client, method)("orders")
    assert [call.route for call in script.calls] == ["GET /v1/topics", *[f"DELETE /v1/topics/{TOPIC_ID}"] * 2]


def test_search_goes_on_past_an_empty_page(script):
    message = {"messageId": "msg_1", "topicId": "top_1", "body": "paid", "publishedAt": FAILED["at"]}
    script.on(
        "GET /v1/topics/orders/search", {"messages": [], "nextPageToken": "p2"}, {"messages": [message]}
    )
    assert [each.body for each in script.client.find_messages("orders", since=NEW_YEAR)] == ["paid"]
    assert script.calls[-1].query == {"from": "2026-01-01T00:00:00Z", "pageToken": "p2"}


def test_wait_for_a_test_runs_out(script):
    script.on(STATE, {"state": "pending", "attempts": []})
    with pytest.raises(errors.NoAttemptYet, match="5 s"):
        script.client.wait_for_test("sub_1", "msg_1", timeout=5)


def test_failed_test_shows_the_answer_and_exits_with_1(cli, script):
    script.on(TEST, {"messageId": "msg_1"})
    script.on(STATE, {"state": "pending", "attempts": []}, {"state": "failed", "attempts": [FAILED]})
    result = cli("subscriptions", "test", "sub_1")
    assert (result.exit_code, "503" in result.stdout) == (1, True)


def test_request_for_confirmation_names_the_pending_endpoint(cli, script):
    script.subscription["pendingEndpoint"] = "https://new.example.com"
    script.on("POST /v1/subscriptions/sub_1/confirmation", {})
    assert "https://new.example.com" in cli("subscriptions", "request-confirmation", "sub_1").stderr


def test_declined_purge_erases_nothing(cli, script):
    assert cli("topics", "purge", "orders", input="n\n").exit_code == 1
    assert all(call.route.startswith("GET") for call in script.calls)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["subscriptions", "update", "sub_1", "--event-type", "a", "--all-event-types"], "contradict"),
        (["subscriptions", "recover", "sub_1", "--from", "lately"], "neither a time"),
        (["tail", "orders", "--all", "--from", "1h"], "contradict"),
        (["event-types", "put", "a", "An event.", "--example", "{"], "not valid JSON"),
        (["portal", "link", "orders", "--expires-in", "soon"], "not a duration"),
        (["portal", "update", "--logo", "absent.png"], "Cannot read absent.png"),
        (["portal", "update", "--logo", __file__], "PNG, JPEG, WebP or SVG"),
    ],
)
def test_bad_input_names_the_cause(cli, script, args, cause):
    script.on("GET /v1/portal", {})
    result = cli(*args)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_spreadsheet_column_that_is_no_event_type_stays_an_attribute(cli):
    rows = "body,Event Type\na,invoice.paid\nb,Paid by card\n"
    result = cli("publish", "orders", "--file", "-", "--dry-run", input=rows)
    first, second = result.stdout.splitlines()
    assert '"eventType":"invoice.paid"' in first
    assert ("Paid by card" in second, '"eventType"' in second) == (True, False)
    assert "only an attribute" in result.stderr


def test_bad_event_type_in_a_chosen_field_stops_the_file_by_line(cli):
    rows = "kind,total\ninvoice.paid,1\nPaid by card,2\n"
    result = cli("publish", "orders", "--file", "-", "--event-type-from", "kind", input=rows)
    assert (result.exit_code, "Line 3: an event type" in result.stderr) == (2, True)
