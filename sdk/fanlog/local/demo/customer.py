"""A customer manages its own endpoint, with no more than its portal link."""

import json

from fanlog import Client
from fanlog.local.demo.narrator import Narrator
from fanlog.local.demo.subscriber import Subscriber

EVENT_TYPE = "invoice.paid"
INVOICE = {"invoice": "123", "total": "59.90"}


def play(narrator: Narrator, stack_url: str, client: Client) -> None:
    narrator.act("Acme, a customer, adds its own endpoint through a portal link")
    topic = client.create_topic("acme")
    client.put_event_type(EVENT_TYPE, "An invoice was paid in full.", example=INVOICE)
    link = client.create_portal_session(topic.id).url
    narrator.step("portal", f"{link} (until this demo ends)")

    acme = Client.from_portal_token(link)
    with Subscriber(stack_url, topic.id) as server:
        added = acme.subscribe(topic.id, server.url, signing_secret=server.secret, event_types=["invoice.*"])
        narrator.expect("Acme's confirmation", lambda: acme.get_subscription(added.id).status == "Confirmed")
        narrator.step("endpoint", f"{server.url} is Confirmed, and takes invoice.*")

        attempt = acme.wait_for_test(added.id, acme.send_test(added.id, event_type=EVENT_TYPE).id)
        narrator.expect("delivering the test", lambda: attempt.outcome == "delivered")
        narrator.step("test", f"the example of {EVENT_TYPE} was answered with {attempt.status_code}")

        client.publish(topic.name, json.dumps(INVOICE), event_type=EVENT_TYPE, client_ref="invoice 123")
        narrator.expect("the delivery to Acme", lambda: [n for n in server.notifications if not n.test])
        found = narrator.expect(
            "finding the invoice", lambda: next(acme.find_messages(topic.id, client_ref="invoice 123"), None)
        )
        narrator.step("find", f'"invoice 123" is {found.message_id}, which Acme received')
