"""What a customer does in the portal, with nothing but a link."""

import re

from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.browser.console import eventually
from tests.browser.portal import add_endpoint


def test_an_endpoint_is_added_tested_moved_when_it_fails_and_recovered(
    portal, link, client, customer, endpoints
):
    old, new = endpoints(), endpoints()
    portal.visit(link)
    portal.press("Add endpoint")
    portal.fill({"URL": old.url, "Rate limit": "50"})
    portal.tick("Only some types")
    portal.dialog.get_by_label("Example of invoice.paid").click()
    expect(portal.dialog.get_by_text('"invoice": "INV-1"')).to_be_visible()
    portal.tick("All invoice events")
    portal.submit("Add endpoint")
    expect(portal.status).to_have_text("Active")
    expect(portal.card("Settings")).to_contain_text(re.compile(r"invoice\.\*.*50 a second"))

    old.respond = lambda call: call.reply(200, body=b"thank you")
    portal.press("Reveal")
    secret = portal.main.get_by_text(re.compile("^whsec_")).inner_text()
    portal.press("Send test")
    portal.submit("Send")
    expect(portal.dialog).to_contain_text(re.compile("It worked. HTTP 200.*thank you"))
    portal.submit("Close")
    test = Webhook(secret).verify(old.notifications[0].body, old.notifications[0].headers)
    assert (test["test"], test["eventType"]) == (True, "invoice.paid")

    # With the default schedule, the retries might arrive by themselves and leave nothing to recover.
    [added] = client.list_subscriptions()
    client.update_subscription(added.id, delivery_policy={"retryDelaysSeconds": [3600]})
    old.respond = lambda call: call.reply(503, body=b"database is down")
    client.publish(customer.id, "{}", event_type="order.shipped", client_ref="ORD-7")
    for number in (1, 2, 3):
        client.publish(
            customer.id, f'{{"n":{number}}}', event_type="invoice.paid", client_ref=f"INV-{number}"
        )
    portal.poll_until(portal.rows("Attempts"), "Failed", times=3)
    expect(portal.rows("Attempts").filter(has_text="Failed")).to_have_count(3)
    portal.poll_until(portal.status, "Failing")
    portal.rows("Attempts").get_by_role("button", name="HTTP 503").first.click()
    expect(portal.dialog).to_contain_text("database is down")
    portal.submit("Close")

    portal.press("Edit")
    portal.fill({"URL": new.url})
    portal.submit("Save")
    expect(portal.heading).to_have_text(new.url)
    portal.press("Recover")
    expect(portal.dialog).to_contain_text("3 events will be resent.")
    assert portal.jargon() == []
    portal.submit("Resend them")
    expect(portal.toasts).to_contain_text("Resending 3 events.")
    eventually(lambda: len(new.notifications) == 3)
    arrived = [Webhook(secret).verify(call.body, call.headers)["clientRef"] for call in new.notifications]
    assert sorted(arrived) == ["INV-1", "INV-2", "INV-3"]

    portal.follow("Events")
    expect(portal.rows("Events")).to_have_count(4)
    portal.fill({"Reference": "INV-2"})
    portal.press("Search")
    expect(portal.rows("Events")).to_have_text([re.compile("INV-2")])
    portal.follow("invoice.paid")
    expect(portal.card("Payload")).to_contain_text('"n": 2')
    answers = portal.card(new.url).get_by_role("listitem")
    expect(answers).to_contain_text(["database is down", "HTTP 200"])
    portal.press(f"Resend to {new.url}")
    expect(answers).to_have_count(3)
    expect(answers.last).to_contain_text("Resent")
    expect(answers.first).not_to_contain_text("Resent")


def test_a_pending_endpoint_says_what_to_do_and_takes_its_link_pasted(portal, link, endpoint):
    endpoint.confirmation_status = 404
    portal.visit(link)
    portal.press("Add endpoint")
    portal.fill({"URL": endpoint.url})
    portal.dialog.get_by_text("More options").click()
    portal.fill({"Headers": "X-Team: billing"})
    portal.tick("By a link")
    portal.submit("Add endpoint")
    expect(portal.main).to_contain_text("The confirmation request failed. HTTP 404.")

    endpoint.confirmation_status = 200
    portal.press("Send request again")
    expect(portal.main).to_contain_text("find the link named confirmUrl")
    portal.fill({"Confirmation link": endpoint.url})
    portal.press("Confirm")
    expect(portal.main.get_by_role("alert")).to_contain_text("Copy the whole value of confirmUrl.")
    portal.fill({"Confirmation link": endpoint.confirmations[-1].json["confirmUrl"]})
    portal.press("Confirm")
    expect(portal.status).to_have_text("Active")
    assert endpoint.confirmations[-1].headers["x-team"] == "billing"


def test_a_disabled_endpoint_shows_what_it_misses_and_gets_it_when_resumed(
    portal, link, client, customer, endpoint
):
    added = add_endpoint(
        client, customer, endpoint, event_types=["invoice.*"], delivery_policy={"retryDelaysSeconds": []}
    )
    endpoint.status = 410
    client.publish(customer.id, "refused", event_type="invoice.paid", client_ref="INV-1")
    eventually(lambda: client.get_subscription(added.id).status == "Disabled")
    client.publish(customer.id, "unwanted", event_type="order.shipped")
    client.publish(customer.id, "kept", event_type="invoice.paid", client_ref="INV-2")
    eventually(lambda: len(list(client.find_messages(customer.id))) == 3)

    portal.visit(f"{link}&page=/endpoints/{added.id}", endpoint.url)
    expect(portal.main).to_contain_text("because the endpoint answered 410 Gone")
    expect(portal.rows("Missed events")).to_contain_text(["INV-2", "INV-1"])
    assert portal.calls("/messages/") == []
    assert portal.jargon() == []
    endpoint.status = 200
    portal.press("Resume")
    eventually(lambda: "kept" in endpoint.bodies)
    expect(portal.card("Missed events")).to_have_count(0)


def test_an_endpoint_is_paused_given_a_new_secret_and_removed(portal, link, client, customer, endpoint):
    added = add_endpoint(client, customer, endpoint)
    portal.visit(link)
    portal.follow(endpoint.url)
    portal.press("Pause")
    expect(portal.status).to_have_text("Paused")

    portal.press("Rotate")
    portal.submit("Rotate secret")
    shown = portal.main.get_by_text(re.compile("^whsec_")).inner_text()
    assert added.signing_secret != shown == client.get_secret(added.id)

    portal.press("Remove")
    portal.submit("Remove endpoint")
    expect(portal.main).to_contain_text("No endpoints yet")
    assert list(client.list_subscriptions()) == []


def test_a_change_of_url_is_called_off_headers_replaced_and_the_past_replayed(
    portal, link, client, customer, endpoints
):
    endpoint, silent = endpoints(), endpoints()
    silent.confirmation_status = 500
    client.publish(customer.id, "before the endpoint")
    eventually(lambda: list(client.find_messages(customer.id)))
    added = add_endpoint(client, customer, endpoint, headers={"X-Old": "1"})
    client.update_subscription(added.id, endpoint=silent.url)
    portal.visit(f"{link}&page=/endpoints/{added.id}", endpoint.url)
    expect(portal.card("Confirm the new URL")).to_contain_text(silent.url)
    portal.press("Keep the old URL")
    expect(portal.card("Confirm the new URL")).to_have_count(0)

    portal.press("Edit")
    portal.fill({"Headers": "X-New: a: b"})
    portal.tick("Remove the stored headers")
    portal.submit("Save")
    expect(portal.card("Settings")).to_contain_text("X-New")
    portal.press("Replay")
    portal.choose("Since", "The beginning")
    portal.submit("Replay them")
    replayed = eventually(lambda: endpoint.notifications)[-1]
    assert replayed.json["body"] == "before the endpoint"
    assert (replayed.headers["x-new"], replayed.headers.get("x-old")) == ("a: b", None)


def test_headers_for_a_pending_url_go_only_to_it_and_its_link_still_works(
    portal, link, client, customer, endpoints
):
    old, new = endpoints(), endpoints()
    added = add_endpoint(client, customer, old)
    client.update_subscription(added.id, confirm_by="link")
    portal.visit(f"{link}&page=/endpoints/{added.id}", old.url)
    portal.press("Edit")
    portal.fill({"URL": new.url})
    portal.submit("Save")
    expect(portal.card("Confirm the new URL")).to_contain_text(new.url)
    first_link = eventually(lambda: new.confirmations)[0].json["confirmUrl"]
    portal.press("Edit")
    portal.dialog.get_by_text("More options").click()
    portal.fill({"Headers": "X-Key: new"})
    portal.submit("Save")
    expect(portal.dialog).to_have_count(0)

    client.publish(customer.id, "before")
    assert "x-key" not in eventually(lambda: old.notifications)[0].headers
    client.confirm(first_link)
    client.publish(customer.id, "after")
    assert eventually(lambda: new.notifications)[0].headers["x-key"] == "new"


def test_refusals_are_in_the_portals_words(portal, link, endpoint):
    portal.visit(link)
    portal.press("Add endpoint")
    portal.dialog.get_by_text("More options").click()
    problem = portal.dialog.get_by_role("alert")
    for values, explanation in [
        ({"URL": "127.0.0.1/hook"}, "URL: it must start with https://."),
        ({"URL": f"{endpoint.url} x"}, "URL: a URL may not hold spaces"),
        ({"URL": endpoint.url, "Headers": "webhook-id: 1"}, "Headers: this service sets this header itself."),
        ({"Headers": "X-Team: a\nx-team: b"}, "Headers: x-team is given more than once."),
    ]:
        portal.fill(values)
        portal.submit("Add endpoint")
        expect(problem).to_contain_text(explanation)

    portal.go("/endpoints/sub_absent")
    expect(portal.heading).to_have_text("Not found")
    assert portal.jargon() == []


def test_events_are_narrowed_by_type_and_time(portal, link, client, customer):
    for event_type in ("invoice.paid", "order.shipped", "invoice.voided"):
        client.publish(customer.id, "{}", event_type=event_type)
    eventually(lambda: len(list(client.find_messages(customer.id))) == 3)
    portal.visit(f"{link}&page=/events", "Events")
    portal.fill({"Event type": "invoice.*", "From": "2020-01-01T00:00"})
    portal.press("Search")
    expect(portal.rows("Events")).to_have_count(2)
    expect(portal.rows("Events").filter(has_text="invoice.")).to_have_count(2)
    portal.fill({"Until": "2020-01-02T00:00"})
    portal.press("Search")
    expect(portal.main).to_contain_text("No events match")
