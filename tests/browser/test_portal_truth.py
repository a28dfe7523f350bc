"""The portal says only what is so, and keeps its place."""

import re

from playwright.sync_api import expect

from fanlog import Draft
from tests.browser.console import eventually
from tests.browser.portal import add_endpoint


def test_recovery_counts_first_and_leaves_nothing_shown_as_failed(portal, link, client, customer, endpoint):
    added = add_endpoint(client, customer, endpoint, delivery_policy={"retryDelaysSeconds": []})
    endpoint.status = 500
    client.publish_batch(customer.id, [Draft("{}", client_ref=f"INV-{number}") for number in range(3)])
    eventually(lambda: client.count_dead_letters() == 3)
    endpoint.status = 200
    portal.visit(f"{link}&page=/endpoints/{added.id}", endpoint.url)
    expect(portal.figure("Failed, not yet resent")).to_have_text("3")
    expect(portal.rows("Attempts").filter(has_text="INV-")).to_have_count(3)
    assert portal.calls("/messages/") == []

    next_look = portal.hold("GET", "**/v1/jobs/*")
    portal.press("Recover all")
    expect(portal.dialog).to_contain_text("3 events will be resent.")
    portal.submit("Resend them")
    look = next_look()
    expect(portal.toasts).to_contain_text("0 of 3")
    expect(portal.button("Recover")).to_be_disabled()
    eventually(lambda: client.get_subscription(added.id).progress.delivered == 3)
    client.wait_for_job(look.request.url.rpartition("/")[2])
    look.continue_()
    expect(portal.figure("Failed, not yet resent")).to_have_text("0")
    expect(portal.figure("Delivered, all time")).to_have_text("3")

    portal.press("Recover")
    expect(portal.dialog).to_contain_text("No event has failed since then.")
    expect(portal.button("Resend them")).to_be_disabled()
    portal.submit("Cancel")

    portal.choose("Show", "failed")
    portal.page.reload()
    expect(portal.page.get_by_label("Show")).to_have_value("failed")
    expect(portal.rows("Attempts")).to_contain_text(["HTTP 500"] * 3)
    expect(portal.rows("Attempts")).to_have_count(3)


def test_an_event_says_why_it_has_not_been_sent_even_if_its_payload_fails_to_load(
    portal, link, client, customer, endpoints
):
    paused, choosy = endpoints(), endpoints()
    stopped = add_endpoint(client, customer, paused, delivery_policy={"retryDelaysSeconds": []})
    paused.status = 500
    redriven = client.publish(customer.id, "{}")
    eventually(lambda: client.count_dead_letters() == 1)
    client.pause(stopped.id)
    client.wait_for_job(client.redrive("default").id)
    add_endpoint(client, customer, choosy, event_types=["order.*"])
    event = client.publish(customer.id, "{}", event_type="invoice.paid")
    eventually(
        lambda: (
            {each.delivery.detail for each in client.list_deliveries(customer.id, event.id)}
            == {"queued", "filteredOut"}
        )
    )

    portal.page.route(f"**/v1/topics/*/messages/{event.id}", lambda call: call.abort())
    portal.visit(f"{link}&page=/events/{event.id}", "Event")
    expect(portal.main.get_by_role("alert")).to_contain_text("The server did not answer.")
    expect(portal.card(paused.url)).to_contain_text("It will be sent when the endpoint is resumed.")
    expect(portal.card(choosy.url)).to_contain_text("This endpoint was not set to receive this event.")
    assert portal.calls("/v1/subscriptions/") == []

    portal.go(f"/events/{redriven.id}")
    expect(portal.card(paused.url)).to_contain_text(
        re.compile("Waiting.*HTTP 500.*when the endpoint is resumed")
    )


def test_a_colleagues_changes_are_not_undone_or_taken_for_ones_own(portal, link, client, customer, endpoint):
    portal.visit(link)
    portal.press("Add endpoint")
    portal.fill({"URL": endpoint.url})
    added = add_endpoint(client, customer, endpoint)
    portal.submit("Add endpoint")
    expect(portal.toasts).to_contain_text("You have this endpoint already, so nothing was added.")
    expect(portal.heading).to_have_text(endpoint.url)

    client.update_subscription(added.id, delivery_policy={"maxPerSecond": 7})
    portal.press("Edit")
    expect(portal.page.get_by_label("Rate limit")).to_have_value("7")
    client.update_subscription(added.id, event_types=["order.*"])
    portal.fill({"Rate limit": "9"})
    portal.submit("Save")
    expect(portal.dialog.get_by_role("alert")).to_contain_text(re.compile(r"was not saved.*order\.\*"))
    assert client.get_subscription(added.id).event_types == ["order.*"]
    assert portal.jargon() == []
    portal.submit("Save")
    expect(portal.card("Settings")).to_contain_text("9 a second")


def test_lists_update_and_keep_their_page_and_filter(portal, link, client, customer):
    for number in range(6):
        client.put_event_type(f"refund.step{number}", "A step of a refund.")
    portal.visit(f"{link}&page=/events", "Events")
    expect(portal.main).to_contain_text("No events yet")
    for size in (10, 10, 10, 10, 1):
        client.publish_batch(customer.id, [Draft("{}", event_type="invoice.paid")] * size)
    eventually(lambda: len(list(client.find_messages(customer.id))) == 41)
    portal.poll()
    expect(portal.rows("Events")).to_have_count(20)

    for page in (2, 3):
        portal.press("Next")
        expect(portal.main).to_contain_text(f"Page {page}")
    portal.follow("invoice.paid")
    expect(portal.card("Payload")).to_be_visible()
    portal.page.go_back()
    expect(portal.rows("Events")).to_have_count(1)
    portal.page.reload()
    portal.press("Previous")
    expect(portal.main).to_contain_text("Page 2")

    portal.follow("Event types")
    portal.fill({"Filter event types": "SHIPPED"})
    portal.page.reload()
    expect(portal.main.get_by_role("article")).to_have_text([re.compile("order.shipped")])
