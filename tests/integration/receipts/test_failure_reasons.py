"""A provider's explanation of a failure reaches the outbound."""

import json

import pytest

from tests.integration.receipts.carriers import Carrier, Line, whatsapp

WHATSAPP_ERROR = {"code": 131026, "title": "Message undeliverable", "error_data": {"details": "No account"}}


@pytest.mark.parametrize(
    ("provider", "receipt", "code", "reason"),
    [
        ("smpp", "id:77 sub:001 dlvrd:000 stat:FAILED err:034 text:", "034", "failed"),
        (
            "smpp",
            "id=77&type=16&receipt=NACK%2F0x0000000b%2FInvalid+Destination+Address",
            "0x0000000b",
            "Invalid Destination Address",
        ),
        (
            "whatsapp",
            whatsapp({"id": "77", "status": "failed", "errors": [WHATSAPP_ERROR]}),
            "131026",
            "No account",
        ),
    ],
    ids=["smpp", "kannel", "whatsapp"],
)
def test_a_receipts_code_and_words_are_the_outbounds(stack, provider, receipt, code, reason):
    line = Line(stack, provider)
    outbound_id = line.register("77")
    line.report(receipt)
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.provider_code, outbound.reason) == ("failed", code, reason)


def test_a_refusal_is_still_explained_when_the_deadline_ends_the_outbound(stack, client, topic, endpoint):
    carrier = Carrier(stack, endpoint, receiptDeadlineSeconds=60)
    carrier.answer = lambda call: call.reply(
        401, body=json.dumps({"code": 20003, "message": "Authenticate"}).encode()
    )
    policy = {"retryDelaysSeconds": [3600]}
    client.subscribe(topic.id, "+15555550101", route_ids=[carrier.id], delivery_policy=policy)
    stack.settle()
    message_id = client.publish(topic.id, "hello").id
    stack.advance(180)
    (outbound,) = client.list_outbound(message_id)
    assert (outbound.state, outbound.provider_code, outbound.reason) == ("failed", "20003", "Authenticate")
