"""Sending, opt-outs and reports, as the command line and the client give them."""

from datetime import UTC, datetime

import pytest

from tests.integration.receipts.carriers import Carrier

US, GB = "+15555550123", "+442079460123"


@pytest.fixture
def carrier(stack, endpoint):
    return Carrier(stack, endpoint)


def now(stack):
    return datetime.fromtimestamp(stack.clock.now(), UTC)


def test_a_text_is_sent_once_for_its_key_and_followed_to_its_erasure(cli, stack, carrier):
    send = ("sms", "send", US, "hello", "--route", "twilio", "--client-ref", "a", "--idempotency-key", "k")
    accepted = cli(*send, "--json")
    assert (accepted["state"], accepted["segments"]) == ("queued", 1)
    stack.settle()
    carrier.conclude("delivered")
    stack.settle()
    assert f"{accepted['outboundId']}\nIt is delivered, and has 1 segment." in cli(*send)
    assert [(submit["To"], submit["Body"]) for submit in carrier.submits] == [(US, "hello")]
    assert "Breaker: closed" in cli("routes", "quality", "twilio")

    cli("outbound", "delete", "a", "--yes")
    cli("outbound", "get", accepted["outboundId"], code=4)


def test_outbounds_are_found_and_counted_even_after_their_route_is_deleted(cli, stack, client, carrier):
    def found(*args):
        return [each["outboundId"] for each in cli("outbound", "list", *args, "--json")]

    start = now(stack)
    first = client.send_sms(US, "one", carrier.id).id
    stack.advance(2)
    carrier.conclude("delivered")
    between = now(stack).isoformat()
    stack.advance(2)
    second = client.send_sms(GB, "two", carrier.id).id
    stack.settle()

    assert found("--route", "twilio") == [second, first]
    assert found("--recipient", "+1 (555) 555-0123") == [first]
    assert found("--route", "twilio", "--from", between) == [second]
    assert found("--route", "twilio", "--until", between) == [first]
    assert [each.id for each in client.list_outbound(route_id=carrier.id, page_size=1)] == [second, first]

    client.delete_route(carrier.id)
    assert found("--route", carrier.id, "--limit", "1") == [second]
    period = ("--from", str(start.date()), "--until", str(now(stack).date()))
    rows = [line.split()[1:] for line in cli("routes", "report", carrier.id, *period).splitlines()[-2:]]
    assert sorted(rows) == [["GB", "1", "0", "0", "0", "1"], ["US", "1", "1", "0", "0", "0"]]


def test_a_mistyped_number_does_not_keep_the_others_off_the_list(cli):
    printed = cli("suppressions", "add", "+1 (555) 555-0123", "12", "", GB[1:], code=2)
    assert "2 numbers of 4 could not be added" in printed
    assert [line.split(",")[:2] for line in cli("suppressions", "list", "--csv").splitlines()] == [
        ["number", "source"],
        [f"'{US}", "api"],
        [f"'{GB}", "api"],
    ]
    cli("suppressions", "remove", US)
    cli("suppressions", "get", US, code=4)
    assert cli("suppressions", "get", GB, "--json")["number"] == GB


def test_a_stop_is_listed_and_still_holds_once_it_is_erased(cli, client, carrier):
    other = client.create_route("other", "twilio", url_token=True)
    carrier.report({"MessageSid": "SM1", "SmsStatus": "received", "From": US, "To": GB, "Body": "Stop"})
    (text,) = cli("sms", "inbound", "--route", "twilio", "--json")
    assert (text["from"], text["body"], text["keyword"]) == (US, "Stop", "stop")
    assert cli("sms", "inbound", "--route", other.name, "--json") == []

    cli("sms", "delete-inbound", text["inboundId"], "--yes")
    assert "No inbound texts." in cli("sms", "inbound")
    assert cli("suppressions", "list").splitlines()[1].split()[:3] == [US, "keyword", carrier.id]


def test_a_routes_inbound_topic_and_retention_are_set_kept_and_cleared(cli, topic):
    def settings(*args):
        route = cli("routes", *args, "--json")
        return route["inboundTopicId"], route["outboundRetentionDays"]

    both = ("--inbound-topic", topic.name, "--retention-days", "30")
    assert settings("create", "texts", "--provider", "twilio", *both) == (topic.id, 30)
    assert settings("update", "texts", "--retention-days", "7") == (topic.id, 7)
    assert settings("update", "texts", "--no-inbound-topic") == (None, 7)
    assert settings("update", "texts", "--no-retention-limit") == (None, None)
