"""Carrier receipts, and the sms protocol."""

import json
from urllib.parse import urlencode

import pytest

from tests.integration.receipts.carriers import FORM, Carrier, Line, notices_on, receipts_in, status, twilio


def test_a_receipt_is_verified_and_acknowledged_before_it_is_applied(stack, client):
    line = Line(stack, "twilio")
    outbound_id = line.register("SM1")
    wrongly_signed = FORM | {"X-Twilio-Signature": "AAAA"}
    assert stack.request("POST", line.url, urlencode(twilio("failed")), wrongly_signed).status == 401
    assert line.post(twilio("delivered")).status == 200
    assert client.get_outbound(outbound_id).state == "submitted"
    stack.settle()
    outbound = client.get_outbound(outbound_id)
    assert (outbound.state, receipts_in(outbound), line.quarantine()) == ("delivered", ["delivered"], [])


def test_the_ledger_keeps_each_receipt_once_and_the_status_topic_gets_each_change(stack, client, endpoint):
    statuses = client.create_topic("status")
    stack.subscribe(statuses.id, endpoint)
    line = Line(stack, "generic", statusTopicId=statuses.id)
    ours, other = line.register("a", client_ref="order 7"), line.register("b")
    line.report(status("a", "delivered"), status("a", "delivered"), status("a", "sent"))
    outbound = client.get_outbound(ours)
    assert (outbound.state, receipts_in(outbound)) == ("delivered", ["delivered", "sent"])
    assert client.get_outbound(other).state == "submitted"
    (notice,) = map(json.loads, endpoint.bodies)
    assert (notice["outboundId"], notice["clientRef"], notice["state"]) == (ours, "order 7", "delivered")


def test_a_receipt_waits_in_quarantine_until_its_message_is_registered(stack, client):
    line = Line(stack, "generic")
    line.report(status("early", "delivered"))
    assert [(held.provider_ref, held.reason) for held in line.quarantine()] == [("early", "unknownReference")]
    outbound_id = line.register("early")
    stack.advance(2)
    assert (client.get_outbound(outbound_id).state, line.quarantine()) == ("delivered", [])


def test_retrying_the_quarantine_applies_what_a_corrected_route_can_match(stack, client):
    line = Line(stack, "smpp")
    outbound_id = line.register("00FF")
    line.report("id:255 stat:DELIVRD", "nonsense")
    assert len(line.quarantine()) == 2
    client.update_route(line.id, settings={"submitIdBase": "hex", "receiptIdBase": "decimal"})
    client.retry_quarantine(line.id)
    stack.settle()
    assert client.get_outbound(outbound_id).state == "delivered"
    assert [held.raw for held in line.quarantine()] == ["nonsense"]


def test_a_message_is_unknown_after_its_deadline_until_a_late_receipt(stack, client):
    statuses = client.create_topic("status")
    line = Line(stack, "generic", receiptDeadlineSeconds=100, statusTopicId=statuses.id)
    outbound_id = line.register("a")
    stack.advance(99)
    assert client.get_outbound(outbound_id).state == "submitted"
    stack.advance(62)
    assert client.get_outbound(outbound_id).state == "unknown"
    line.report(status("a", "delivered"))
    assert [notice["state"] for notice in notices_on(stack, statuses.id)] == ["unknown", "delivered"]


@pytest.mark.parametrize(("provider", "to", "text"), [("twilio", "To", "Body"), ("vonage", "to", "text")])
def test_a_message_is_sent_as_a_text_and_its_receipt_finds_it(
    stack, client, topic, endpoint, provider, to, text
):
    carrier = Carrier(stack, endpoint, provider)
    client.subscribe(topic.id, "+15555550101", route_ids=[carrier.id])
    published = client.publish(topic.id, "code 1 & 2")
    stack.settle()
    (submit,) = carrier.submits
    assert (submit[to].lstrip("+"), submit[text]) == ("15555550101", "code 1 & 2")
    carrier.conclude("delivered")
    stack.settle()
    (outbound,) = client.list_outbound(published.id)
    assert (outbound.recipient, outbound.state) == ("+15555550101", "delivered")
