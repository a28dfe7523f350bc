"""Texts in the client and on the command line, where the stack fails, is older, or holds awkward text."""

import csv
import io
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from fanlog import errors

SEND, LIST, REPORT = "POST /v1/sms", "GET /v1/outbound", "GET /v1/routes/rte_1/report"
PHONE = "+15555550123"
AT = "2026-01-01T00:00:00Z"
ACCEPTED = {"outboundId": "out_1", "state": "queued", "segments": 1}
ROUTE = {"routeId": "rte_1", "name": "texts", "provider": "twilio"}
OUTBOUND = {"outboundId": "out_1", "routeId": "rte_1", "state": "failed", "conflict": False, "version": 1}
OUTBOUND |= {"attempts": [], "createdAt": AT, "updatedAt": AT}
WINDOW = dict.fromkeys(["delivered", "failed", "unknown", "refused", "receipts", "quarantined"], 0)
WINDOW |= dict.fromkeys(["deliveryRate", "unknownRate", "quarantineRate"])
WINDOW |= {"seconds": 300, "timeToDeliverySeconds": {"p50": None, "p95": None}}


@pytest.fixture(autouse=True)
def route(script):
    script.on("GET /v1/routes", {"routes": [ROUTE]})


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_retries_of_a_send_share_one_key_and_the_next_send_has_another(script):
    script.on(SEND, errors.NoReply("lost"), script.error(500), ACCEPTED)
    for _ in range(2):
        assert script.client.send_sms(PHONE, "hi", ["rte_1"]).id == "out_1"
    first, *retries, second = [sent["idempotencyKey"] for sent in script.sent(SEND)]
    assert retries == [first, first]
    assert second != first


def test_a_lone_string_is_one_item(script):
    script.on(SEND, ACCEPTED)
    script.client.send_sms(PHONE, "hi", "rte_1", failover_on="uncertain", idempotency_key="mine")
    lists = {"routeIds": ["rte_1"], "failoverOn": ["uncertain"]}
    assert script.sent(SEND) == [{"to": PHONE, "body": "hi", "idempotencyKey": "mine", **lists}]


@pytest.mark.parametrize("failure", [errors.NoReply("lost"), KeyboardInterrupt()])
def test_a_send_in_doubt_names_the_key_that_makes_a_repeat_safe(cli, script, failure):
    script.on(SEND, failure)
    result = cli("sms", "send", PHONE, "hi", "--route", "texts")
    assert result.exit_code in (6, 130)
    assert f"--idempotency-key {script.sent(SEND)[0]['idempotencyKey']}" in result.stderr


def test_each_option_of_send_reaches_the_stack(cli, script):
    script.on(SEND, ACCEPTED)
    options = ["--ttl", "5m", "--failover-on", "uncertain", "--client-ref", "a", "--idempotency-key", "b"]
    assert cli("sms", "send", PHONE, "hi", "--route", "texts", *options).stdout == "out_1\n"
    stated = {"ttlSeconds": 300, "failoverOn": ["uncertain"], "clientRef": "a", "idempotencyKey": "b"}
    assert script.sent(SEND) == [{"to": PHONE, "body": "hi", "routeIds": ["rte_1"], **stated}]


def test_a_body_from_a_file_or_stdin_loses_only_its_mark_and_last_line_break(cli, script, tmp_path):
    script.on(SEND, ACCEPTED)
    (file := tmp_path / "text").write_bytes("\ufeff@zoë\nhello \r\n".encode())
    cli("sms", "send", PHONE, f"@{file}", "--route", "texts")
    cli("sms", "send", PHONE, "-", "--route", "texts", input=file.read_bytes())
    assert [sent["body"] for sent in script.sent(SEND)] == ["@zoë\nhello "] * 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"sms send {PHONE} - --route texts", "not UTF-8"),
        (f"sms send {PHONE} @absent --route texts", "Cannot read absent"),
        (f"sms send {PHONE} hi --route texts --ttl soon", "not a duration"),
        ("outbound list --from 1h", "--recipient or --route"),
        ("outbound list a --from 1h --until 2h", "must be earlier"),
        ("outbound list a --csv --json", "not both"),
        ("suppressions list --csv --json", "not both"),
        ("routes report texts --csv --json", "not both"),
        ("routes report texts --from May", "neither a date"),
        ("routes report texts --from 2026-02-02 --until 2026-02-01", "must not be later"),
        ("routes update texts --inbound-topic orders --no-inbound-topic", "not both"),
        ("routes update texts --retention-days 7 --no-retention-limit", "not both"),
    ],
)
def test_bad_input_is_named_before_any_call(cli, script, command, cause):
    result = cli(*command.split(), input=b"\xff")
    assert (result.exit_code, script.calls) == (2, [])
    assert cause in result.stderr


def test_an_older_stacks_replies_are_read(cli, script):
    script.on("GET /v1/routes/rte_1/quality", {"routeId": "rte_1", "windows": [WINDOW]})
    script.on(LIST, {"outbound": [OUTBOUND]})
    assert script.client.get_route_quality("rte_1").breaker is None
    assert "Breaker" not in cli("routes", "quality", "texts").stdout
    assert cli("outbound", "list", "order").stderr == ""
    assert script.calls[-1].query == {"clientRef": "order"}


def test_quality_shows_submits_and_an_open_breaker(cli, script):
    window = WINDOW | {"refused": 3, "uncertain": 2, "throttled": 1}
    quality = {"routeId": "rte_1", "windows": [window], "breaker": {"state": "open", "nextProbeAt": AT}}
    script.on("GET /v1/routes/rte_1/quality", quality)
    header, row, _, breaker = cli("routes", "quality", "texts").stdout.splitlines()
    assert header.split()[-3:] + row.split()[-3:] == ["REFUSED", "UNCERTAIN", "THROTTLED", "3", "2", "1"]
    assert breaker == f"Breaker: open. The next text from {AT} probes the route."


@pytest.mark.parametrize("form", [[], ["--csv"], ["--json"]])
def test_an_incomplete_reply_is_remarked_on_stderr(cli, script, form):
    script.on(LIST, {"outbound": [], "nextPageToken": "a", "complete": False}, {"outbound": [OUTBOUND]})
    script.on(REPORT, {"days": [], "complete": False})
    for command in ("outbound list --route texts", "routes report texts"):
        result = cli(*command.split(), *form)
        assert (result.exit_code, "incomplete" in result.stderr) == (0, True)
        assert "incomplete" not in result.stdout


def test_only_a_searchs_table_is_cut_unasked_and_a_cut_is_remarked_on(cli, script):
    def shown(*args):
        result = cli("outbound", "list", *args)
        return result.stdout.count("out_1"), "--limit 0" in result.stderr

    script.on(LIST, {"outbound": [OUTBOUND] * 101})
    assert shown("--route", "texts") == (100, True)
    assert shown("order") == (101, False)
    assert shown("--route", "texts", "--csv") == (101, False)
    assert shown("--route", "texts", "--json", "--limit", 101) == (101, False)
    assert shown("--route", "texts", "--csv", "--limit", 2) == (2, True)


def test_a_report_covers_thirty_utc_days_by_default(cli, script):
    script.on(REPORT, {"days": []})
    today = datetime.now(UTC).date()
    cli("routes", "report", "texts")
    first, last = (date.fromisoformat(script.calls[-1].query[name]) for name in ("from", "until"))
    assert (today <= last <= datetime.now(UTC).date(), (last - first).days) == (True, 29)
    cli("routes", "report", "texts", "--until", "2026-01-31T01:00+02:00")
    assert script.calls[-1].query == {"from": "2026-01-01", "until": "2026-01-30"}


def test_a_datetime_stands_for_its_utc_day(script):
    script.on(REPORT, {"days": []})
    early = datetime(2026, 1, 2, 1, tzinfo=timezone(timedelta(hours=2)))
    script.client.get_route_report("rte_1", early, date(2026, 1, 5))
    assert script.calls[-1].query == {"from": "2026-01-01", "until": "2026-01-05"}
    with pytest.raises(ValueError, match="no time zone"):
        script.client.get_route_report("rte_1", early.replace(tzinfo=None), early)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ["=1+1", PHONE, "-2", "@SUM(A1)", "  =1", "\xa0+1", "\uff1d1"]),
        ("\tx", "'\\tx"),
        (" \rx", "' \\rx"),
        ("a\n=1\x1b[2J", "a\\n=1\\x1b[2J"),
        ('a,"b" =c', 'a,"b" =c'),
    ],
)
def test_no_cell_becomes_a_formula(cli, script, text, cell):
    fields = ("clientRef", "recipient", "reason", "providerCode")
    script.on(LIST, {"outbound": [OUTBOUND | dict.fromkeys(fields, text)]})
    (row,) = rows(cli("outbound", "list", "order", "--csv"))
    assert {row[field] for field in fields} == {cell}


def test_a_number_with_no_plus_stays_text_and_counts_stay_numbers(cli, script):
    script.on(LIST, {"outbound": [OUTBOUND | {"recipient": "07700900123"}]})
    assert rows(cli("outbound", "list", "order", "--csv"))[0]["recipient"] == "'07700900123"
    script.on("GET /v1/routes", {"routes": [ROUTE | {"name": "=texts"}]})
    day = {"date": "2026-01-01", "country": None, "total": 10, "delivered": 4, "failed": 2, "unknown": 1}
    script.on(REPORT, {"days": [day]})
    assert cli("routes", "report", "=texts", "--csv").stdout.splitlines() == [
        "route,date,country,total,delivered,failed,unknown,pending",
        "'=texts,2026-01-01,,10,4,2,1,3",
    ]


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_an_inbound_text_cannot_steer_the_terminal(cli, script, form):
    hostile = "[red]a\x1b]0;title\x07\x9b2J\x7f\r\n\u202e"
    text = {"inboundId": "inb_1", "routeId": "rte_1", "providerRef": "SM1", "to": PHONE, "receivedAt": AT}
    script.on("GET /v1/inbound", {"inbound": [text | {"from": hostile, "body": hostile}]})
    printed = cli("sms", "inbound", *form).stdout
    assert printed.count("[red]a") == 2
    assert printed.replace("\n", "").isprintable()
    assert len(printed.splitlines()) == (1 if form else 2)


def test_nothing_is_erased_unless_the_question_is_answered_yes(cli, script):
    script.on("GET /v1/outbound/out_1", OUTBOUND)
    for command in ("outbound delete out_1", "sms delete-inbound inb_1"):
        assert cli(*command.split(), input="n\n").exit_code == 1
    assert not [call for call in script.calls if call.route.startswith("DELETE")]
