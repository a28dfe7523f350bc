"""Carrier receipts through the deployed functions."""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode

import urllib3
from twilio.request_validator import RequestValidator

from tests.e2e.deployment import eventually, subscribe

TOKEN = "an auth token"


def report(url, sid, status, **more):
    url, fields = url.partition("#")[0], {"MessageSid": sid, "MessageStatus": status, **more}
    headers = {
        "content-type": "application/x-www-form-urlencoded",
        "x-twilio-signature": RequestValidator(TOKEN).compute_signature(url, fields),
    }
    return urllib3.request("POST", url, body=urlencode(fields), headers=headers, timeout=60).status


def test_sms_is_sent_and_its_receipts_end_in_a_callback(client, endpoints):
    carrier, callbacks = endpoints(), endpoints()
    carrier.respond = lambda call: call.reply(201, body=b'{"sid": "SM1"}')
    texts, statuses = client.create_topic("texts"), client.create_topic("text-status")
    subscribe(client, statuses.id, callbacks)
    send = {"accountSid": "AC1", "authToken": TOKEN, "from": "Shop", "baseUrl": carrier.url}
    route = client.create_route("texts", "twilio", secret=TOKEN, status_topic_id=statuses.id, send=send)
    client.subscribe(texts.id, "+15555550101", protocol="sms", route_ids=[route.id])
    published = client.publish(texts.id, "Your order has shipped")

    submit = dict(parse_qsl(eventually(lambda: carrier.calls)[0].body.decode()))
    assert [report(submit["StatusCallback"], "SM1", status) for status in ("delivered", "sent")] == [200, 200]
    notices = eventually(lambda: [n for n in map(json.loads, callbacks.bodies) if n["state"] == "delivered"])
    assert notices[0]["clientRef"] == published.id
    eventually(lambda: len(client.get_outbound(notices[0]["outboundId"]).ledger) == 4)
    assert client.get_outbound(notices[0]["outboundId"]).state == "delivered"


def test_a_text_goes_to_any_number_until_it_answers_stop(client, endpoints):
    carrier = endpoints()
    carrier.respond = lambda call: call.reply(201, body=b'{"sid": "SM3"}')
    send = {
        "accountSid": "AC1",
        "authToken": TOKEN,
        "from": "Shop",
        "baseUrl": carrier.url,
        "maxPerSecond": 5,
    }
    route = client.create_route("codes", "twilio", secret=TOKEN, send=send)

    def ending():
        outbound_id = client.send_sms("+1 555 555 0102", "424242", [route.id]).outbound_id
        eventually(lambda: client.get_outbound(outbound_id).state != "queued")
        return client.get_outbound(outbound_id).state, client.get_outbound(outbound_id).reason

    assert ending() == ("submitted", None)
    assert report(route.receipt_url, "SM4", "received", From="+15555550102", Body="STOP") == 200
    eventually(lambda: list(client.list_suppressions()))
    assert (ending(), len(carrier.calls)) == (("failed", "suppressed"), 1)


def test_early_receipt_is_released_and_the_operator_can_rebuild_and_refold(deployment, client):
    route = client.create_route("own", "twilio", secret=TOKEN)
    assert report(route.receipt_url, "SM2", "failed") == 200
    eventually(lambda: list(client.list_quarantine(route.id)))
    outbound_id = client.register_outbound(route.id, provider_refs=["SM2"]).id
    eventually(lambda: client.get_outbound(outbound_id).state == "failed")
    before = client.get_outbound(outbound_id)

    key = {"pk": {"S": f"OUTBOUND#{outbound_id}"}, "sk": {"S": "STATE"}}
    deployment.aws("dynamodb").delete_item(TableName=deployment.outputs["OutboundTable"], Key=key)
    assert "rebuilt 1." in deployment.admin("receipts", "rebuild").stderr
    soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    assert "Sent 0" not in deployment.admin("receipts", "refold", "--from", "1h", "--until", soon).stderr
    assert client.get_outbound(outbound_id) == before
