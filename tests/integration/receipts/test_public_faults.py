"""Faults that other systems shipped. Each test names the public report that it comes from."""

from itertools import permutations

import pytest

from fanlog_service.receipts.applier import ReceiptApplier
from fanlog_service.receipts.receipt import AdmittedReceipt, Receipt
from tests.integration.receipts.carriers import Carrier, Line, notices_on, receipts_in, twilio, whatsapp


def test_a_late_status_never_overwrites_a_final_one(stack):
    """department-of-veterans-affairs/notification-api#1294, chatwoot/chatwoot#14529"""
    topic = stack.client.create_topic("status")
    line = Line(stack, "twilio", statusTopicId=topic.id)
    for number, order in enumerate(permutations(["delivered", "sent", "sending"])):
        outbound_id = line.register(f"SM{number}")
        line.report(*(twilio(word, f"SM{number}") for word in order))
        outbound = stack.client.get_outbound(outbound_id)
        assert (outbound.state, receipts_in(outbound)) == ("delivered", list(order))
        told = [n["state"] for n in notices_on(stack, topic.id) if n["outboundId"] == outbound_id]
        assert told == (
            ["sent", "delivered"] if order.index("sent") < order.index("delivered") else ["delivered"]
        )


def test_of_two_workers_that_read_the_same_state_the_slower_cannot_undo_the_faster(stack):
    """department-of-veterans-affairs/notification-api#1488"""
    line = Line(stack, "twilio")
    outbound_id = line.register("SM1")

    def other_worker_first(call, proceed):
        delivered = Receipt(b"", "SM1", "delivered", "delivered")
        ReceiptApplier(stack.platform()).fold([AdmittedReceipt(line.id, delivered, stack.clock.now())])
        return proceed(call)

    stack.aws.inject(other_worker_first, "TransactWriteItems", function="fold")
    line.report(twilio("sent"))
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.version, receipts_in(outbound)) == (
        "delivered",
        2,
        ["delivered", "sent"],
    )


def test_a_receipt_that_beats_its_reference_is_applied_and_not_swept(stack):
    """alphagov/notifications-api#2916, for a tenant that sends by itself"""
    line = Line(stack, "twilio", receiptDeadlineSeconds=60)
    outbound_id = line.register(client_ref="otp")
    line.report(twilio("delivered"))
    assert [held.reason for held in line.quarantine()] == ["unknownReference"]
    stack.client.set_provider_refs(outbound_id, ["SM1"])
    stack.advance(120)
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.version, line.quarantine()) == ("delivered", 2, [])


def test_a_receipt_that_beats_the_submits_reply_is_applied_and_not_swept(stack, endpoint):
    """alphagov/notifications-api#2916, for an sms subscription"""
    carrier = Carrier(stack, endpoint, receiptDeadlineSeconds=60)
    topic = stack.client.create_topic("alerts")
    body = {"protocol": "sms", "endpoint": "+15555550101", "routeIds": [carrier.id]}
    assert stack.signed("POST", f"/v1/topics/{topic.id}/subscriptions", body).status == 201

    def deliver_before_answering(call):
        carrier.conclude("delivered")
        for work in stack.runtime.due_work(stack.runtime.streams):
            work()

    carrier.answer = deliver_before_answering
    message = stack.client.publish(topic.id, "hello")
    stack.advance(120)
    (found,) = stack.client.list_outbound(message.id)
    outbound = stack.client.get_outbound(found.id)
    assert [entry.status for entry in outbound.ledger] == ["submitted", "accepted", "delivered"]
    assert outbound.state == "delivered"


def test_a_quarantined_receipt_does_not_expire(stack):
    """rafa77-tech/whats-agents#204"""
    line = Line(stack, "whatsapp")
    line.report(whatsapp({"id": "wamid.A", "status": "failed", "errors": [{"code": 131049}]}))
    stack.advance(20 * 24 * 3600, max_ticks=2)
    assert len(line.quarantine()) == 1
    outbound_id = line.register("wamid.A")
    stack.settle()
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.provider_code) == ("failed", "131049")


@pytest.mark.parametrize("step", [1, -1])
def test_a_good_part_does_not_hide_a_failed_part(stack, step):
    """opengovsg/postmangovsg#1150"""
    line = Line(stack, "vonage")
    outbound_id = line.register("P1", "P2")
    line.report(
        *["messageId=P1&status=failed&err-code=6", "messageId=P2&status=delivered&err-code=0"][::step]
    )
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.provider_code, outbound.conflict) == ("failed", "6", False)


def test_the_signed_url_is_the_public_one_with_its_query_untouched(stack):
    """bmlt-enabled/yap#1629"""
    stack.configure(FANLOG_PUBLIC_URL="https://hooks.example.com/prod")
    line = Line(stack, "twilio")
    body = b"MessageSid=SM1&MessageStatus=delivered&To=%2B15555550100&ErrorCode="
    headers = line._signature(f"{line.url}?b=2&a=1", body)
    inside = line.url.replace("https://hooks.example.com/prod", "http://internal.test")
    assert stack.request("POST", f"{inside}?b=2&a=1", body, headers).status == 200
    assert stack.request("POST", f"{inside}?a=1&b=2", body, headers).status == 401


def test_a_batch_with_crlf_between_its_events_verifies(stack):
    """sendgrid/sendgrid-nodejs#1238"""
    line = Line(stack, "sendgrid")
    outbound_id = line.register("Xy", recipient="Ann@example.com")
    event = '{"event":"%s","email":"ann@example.com","sg_message_id":"Xy.filter1.0"}'
    line.report(f"[{event % 'processed'},\r\n{event % 'delivered'}]\r\n")
    assert receipts_in(stack.client.get_outbound(outbound_id)) == ["processed", "delivered"]


def test_a_late_bounce_is_never_matched_by_address_and_with_an_id_is_a_conflict(stack):
    """sendgrid/docs#5177, symfony/symfony#59376"""
    topic = stack.client.create_topic("status")
    line = Line(stack, "sendgrid", statusTopicId=topic.id)
    outbound_id = line.register("Xy", recipient="ann@example.com")
    known = {"email": "ann@example.com", "sg_message_id": "Xy.filter1.0"}
    bounce = {"event": "bounce", "email": "ann@example.com", "status": "5.1.10", "sg_event_id": "e2"}
    line.report([known | {"event": "delivered"}], [bounce], [bounce | {"sg_message_id": ""}])
    assert [held.reason for held in line.quarantine()] == ["unparseable"] * 2
    assert not stack.client.get_outbound(outbound_id).conflict
    line.report([bounce | known])
    assert receipts_in(stack.client.get_outbound(outbound_id)) == ["delivered", "bounce"]
    told = [(notice["state"], notice["conflict"]) for notice in notices_on(stack, topic.id)]
    assert told == [("delivered", False), ("delivered", True)]


def test_a_padded_decimal_receipt_finds_only_its_hex_submit(stack):
    """opentelecoms-org/jsmpp#178"""
    line = Line(stack, "smpp", submitIdBase="hex", receiptIdBase="decimal")
    ids = [line.register("0000d431"), line.register("00054321")]
    line.report("id:0000054321 stat:DELIVRD err:000")
    assert [stack.client.get_outbound(id_).state for id_ in ids] == ["delivered", "submitted"]


@pytest.mark.parametrize(("base", "state", "held"), [("hex", "delivered", 0), ("opaque", "submitted", 1)])
def test_zeros_and_case_matter_only_on_an_opaque_route(stack, base, state, held):
    """jookies/jasmin#1129"""
    line = Line(stack, "smpp", submitIdBase=base)
    outbound_id = line.register("00c0ffee")
    line.report("id:C0FFEE stat:DELIVRD")
    assert (stack.client.get_outbound(outbound_id).state, len(line.quarantine())) == (state, held)


def test_receipt_text_needs_only_an_id_and_a_state(stack):
    """opentelecoms-org/jsmpp#62, onlinecity/php-smpp#70"""
    line = Line(stack, "smpp")
    ids = [line.register("31"), line.register("8")]
    line.report("id:31 submit date:260203040000 stat:UNDELIV err:0011 Text:stat:DELIVRD id:8")
    outbounds = [stack.client.get_outbound(id_) for id_ in ids]
    assert [(o.state, o.provider_code) for o in outbounds] == [("failed", "0011"), ("submitted", None)]
