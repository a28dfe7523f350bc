"""A text goes out through a carrier whose receipts come back out of order, and a STOP ends the texts."""

import json
from urllib.parse import parse_qsl, urlencode

import urllib3

from fanlog import Client, Route
from fanlog.local.demo.narrator import Narrator
from fanlog.local.demo.subscriber import Subscriber
from fanlog.loopback import LoopbackServer, Reply

PHONE = "+15555550123"
SHOP = "+15555550100"
TEXT = "Order #84721 has shipped"
SID = "SM" + "84721".zfill(32)
REPLY_SID = "SM" + "84722".zfill(32)


class Carrier(LoopbackServer):
    """Stands in for Twilio on loopback: it takes submits, and reports on them when told to."""

    def __init__(self) -> None:
        super().__init__(self._take)
        self.submits: list[dict[str, str]] = []

    def acknowledged(self, status: str) -> bool:
        """Send a receipt for the latest submit."""
        return _post(self.submits[-1]["StatusCallback"], MessageSid=SID, MessageStatus=status)

    def passed_on(self, reply: str, url: str) -> bool:
        """Send a text from the customer."""
        return _post(url, MessageSid=REPLY_SID, SmsStatus="received", From=PHONE, To=SHOP, Body=reply)

    def _take(self, headers: dict[str, str], body: bytes) -> Reply:
        self.submits.append(dict(parse_qsl(body.decode())))
        return Reply(201, json.dumps({"sid": SID, "status": "queued"}).encode())


def _post(url: str, **fields: str) -> bool:
    headers = {"content-type": "application/x-www-form-urlencoded"}
    reply = urllib3.request(
        "POST", url.partition("#")[0], body=urlencode(fields), headers=headers, timeout=10
    )
    return reply.status == 200


def play(narrator: Narrator, stack_url: str, client: Client) -> None:
    narrator.act("The customer gets an SMS, and the carrier's receipts arrive out of order")
    statuses = client.create_topic("text-status")
    with Carrier() as carrier:
        send = {"accountSid": "ACdemo", "authToken": "demo", "from": SHOP, "baseUrl": carrier.url}
        route = client.create_route("texts", "twilio", url_token=True, status_topic_id=statuses.id, send=send)
        narrator.step("route", f"{route.id} sends through a stand-in for Twilio at {carrier.url}")
        with Subscriber(stack_url, statuses.id) as shop:
            callback = client.subscribe(statuses.id, shop.url, signing_secret=shop.secret)
            narrator.expect(
                "confirming the callback", lambda: client.get_subscription(callback.id).status == "Confirmed"
            )
            _deliver(narrator, client, route, carrier)
            told = ["submitted", "delivered"]
            narrator.expect("a callback for each state", lambda: _states_told(shop) == told)
            narrator.step("callback", f"the shop verified each signature and was told: {', '.join(told)}")
            client.unsubscribe(callback.id)
        _opt_out(narrator, client, route, carrier)


def _deliver(narrator: Narrator, client: Client, route: Route, carrier: Carrier) -> None:
    text = client.send_sms(PHONE, TEXT, route.id)
    narrator.step("send", f"{text.id} is stored; the state is {text.state}")
    narrator.expect("the submit", lambda: client.get_outbound(text.id).state == "submitted")
    submit = narrator.expect("the carrier's taking it", lambda: carrier.submits)[0]
    narrator.step("submit", f'the carrier took "{submit["Body"]}" for {submit["To"]}; the state is submitted')

    def report(status: str) -> None:
        narrator.expect(f"acknowledging {status}", lambda: carrier.acknowledged(status))
        narrator.expect(
            f"folding {status}", lambda: any(f.status == status for f in client.get_outbound(text.id).ledger)
        )
        state = client.get_outbound(text.id).state
        narrator.step("receipt", f"the carrier says {status}; the state is {state}")

    report("delivered")
    report("sent")


def _opt_out(narrator: Narrator, client: Client, route: Route, carrier: Carrier) -> None:
    narrator.act("The customer replies STOP, and gets no more texts")
    narrator.expect("acknowledging the reply", lambda: carrier.passed_on("STOP", route.receipt_url or ""))
    entry = narrator.expect("the opt-out", lambda: next(client.list_suppressions(), None))
    narrator.step("reply", f"STOP put {entry.number} on the suppression list")
    text = client.send_sms(PHONE, "How was your order?", route.id)
    narrator.expect("holding back the next text", lambda: client.get_outbound(text.id).reason == "suppressed")
    narrator.step("suppressed", "the next text failed without going to the carrier")


def _states_told(shop: Subscriber) -> list[str]:
    """By version, because a standard topic may repeat notices or change their order."""
    notices = [json.loads(notification.body) for notification in shop.notifications]
    return [state for _, state in sorted({(notice["version"], notice["state"]) for notice in notices})]
