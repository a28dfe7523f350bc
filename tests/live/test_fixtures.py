"""`fanlog_client` leaves nothing of one test to the next."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
import urllib3

from fanlog import NotFound
from fanlog.loopback import LoopbackServer, Reply
from fanlog.pytest_plugin import fanlog_client
from tests.integration.receipts.carriers import FORM


def test_routes_and_outbounds_that_a_test_adds_are_gone_and_earlier_ones_stay(fanlog_stack, client):
    one_test = contextmanager(fanlog_client.__wrapped__)
    shared = client.create_route("shared", "generic", url_token=True)
    earlier = client.register_outbound(shared.id, provider_refs=["earlier"])
    for _ in range(2):
        with one_test(fanlog_stack) as own:
            assert [route.name for route in own.list_routes()] == ["shared"]
            assert list(own.list_outbound("order")) + list(own.list_quarantine(shared.id)) == []
            route = own.create_route("own", "generic", url_token=True)
            added = [
                own.register_outbound(each.id, provider_refs=["ref"], client_ref="order")
                for each in (route, shared)
            ]
            assert {each.state for each in added} == {"submitted"}
            for reference in ("ref", "earlier", "unknown"):
                receipt = {"providerRef": reference, "status": "delivered"}
                assert urllib3.request("POST", shared.receipt_url, json=receipt).status == 200
        with pytest.raises(NotFound):
            client.get_outbound(added[0].id)
    kept = client.get_outbound(earlier.id)
    assert (kept.state, len(kept.ledger)) == ("delivered", 2)
    report = client.get_route_report(shared.id, datetime.now(UTC) - timedelta(days=1), datetime.now(UTC))
    assert [(day.total, day.delivered) for day in report.days] == [(1, 1)]
    assert report.complete


def test_texts_and_opt_outs_of_one_test_do_not_reach_the_next(fanlog_stack, client, eventually):
    one_test = contextmanager(fanlog_client.__wrapped__)
    listed, lifted, stopping, texted = (f"+1555555010{n}" for n in range(4))
    client.put_suppression(listed)
    client.put_suppression(lifted)
    client.delete_suppression(lifted)
    stop = {"MessageSid": "SM1", "SmsStatus": "received", "From": stopping, "To": listed, "Body": "STOP"}
    opted_out = Reply(400, json.dumps({"code": 21610, "message": "Unsubscribed"}).encode())
    sent = set()
    with LoopbackServer(lambda headers, body: opted_out) as carrier:
        send = {"accountSid": "AC1", "authToken": "t", "from": "Shop", "baseUrl": carrier.url}
        shared = client.create_route(
            "shared", "twilio", url_token=True, send=send | {"maxPerRecipientPerHour": 1}
        )
        for _ in range(2):
            with one_test(fanlog_stack) as own:
                own.delete_suppression(listed)
                own.put_suppression(lifted)
                urllib3.request("POST", shared.receipt_url, body=urlencode(stop), headers=FORM)
                eventually(lambda: list(own.list_inbound()))
                assert own.get_suppression(stopping).source == "keyword"
                sent.add(own.send_sms(texted, "still on its way", shared.id, idempotency_key="same").id)
            assert [entry.number for entry in client.list_suppressions()] == [listed]
            assert list(client.list_inbound()) + list(client.list_outbound(recipient=texted)) == []
    assert len(sent) == 2
