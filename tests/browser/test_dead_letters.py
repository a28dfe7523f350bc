"""Finding dead letters, and what the console says before, during and after a redrive."""

import re

import pytest
from playwright.sync_api import expect

from fanlog_service.messages.model import published_at
from tests.browser.console import confirm, eventually

SEARCH = "Message id, client reference or subscription"


@pytest.fixture
def dead_letter(client, endpoints):
    """Makes a customer whose topic's messages, with these references, are all dead letters."""

    def make(name, references, dlq="default"):
        endpoint, topic = endpoints(), client.create_topic(f"topic-of-{name}")
        endpoint.status = 500
        policies = {"delivery_policy": {"retryDelaysSeconds": []}, "redrive_policy": {"dlq": dlq}}
        subscription = client.subscribe(topic.id, endpoint.url, external_id=name, **policies)
        confirm(client, endpoint)
        messages = [client.publish(topic.id, "invoice", client_ref=each) for each in references]
        eventually(lambda: client.count_dead_letters(dlq, subscription_id=subscription.id) == len(messages))
        endpoint.status = 200
        return client.get_subscription(subscription.id), messages

    return make


def test_redrive_all_counts_first_and_lists_then_show_that_nothing_waits(console, client, dead_letter):
    subscription, _ = dead_letter("acme", [None] * 6)
    page, redrive_all = console.page, console.button("Redrive all")
    console.follow("Subscriptions")
    console.follow("6 waiting for acme")
    expect(console.rows("Dead letters")).to_have_count(6)
    expect(page.get_by_role("link", name="default 6")).to_be_visible()

    next_look = console.hold("GET", "**/v1/jobs/*")
    redrive_all.click()
    expect(console.dialog).to_contain_text("Redrive 6 dead letters?")
    console.press("Redrive")
    expect(console.toasts).to_contain_text("0 of 6")
    expect(redrive_all).to_be_disabled()
    next_look().fulfill(json={"status": "running", "processed": 4, "skipped": 0})
    expect(console.toasts).to_contain_text("4 of 6")
    console.follow("Dead letters")
    expect(page.get_by_label(SEARCH)).to_have_value("")
    expect(redrive_all).to_have_attribute("title", "A redrive of this queue is running")

    eventually(lambda: client.get_subscription(subscription.id).progress.delivered == 6)
    page.unroute("**/v1/jobs/*")
    expect(console.toasts).to_contain_text("Redrove 6 messages.")
    expect(page.get_by_role("link", name="default 0")).to_be_visible()
    expect(redrive_all).to_have_attribute("title", "No dead letters are listed")
    expect(redrive_all).to_be_disabled()

    console.follow("Subscriptions")
    expect(console.rows("Subscriptions").locator("[data-heading='Dead letters waiting']")).to_have_text("0")
    assert client.get_subscription(subscription.id).progress.dead_lettered == 6


def test_letters_are_searched_and_a_redrive_takes_only_those_listed(console, client, dead_letter):
    _, [first, second] = dead_letter("acme", ["INV-1", "INV-2"])
    gone, [third] = dead_letter("acme-two", ["INV-3"])
    dead_letter("globex", ["INV-4"], dlq="other")
    rows, redrive_all = console.rows("Dead letters"), console.button("Redrive all")

    console.follow("Dead letters")
    for text, found, one_subscription in [
        (f'"{first.id.upper()}"', [first], False),
        ("INV-2", [second], False),
        (gone.endpoint, [third], True),
        ("inv-1", [first], False),
        ("topic-of-acme-two", [third], True),
        ("inv-", [third, second, first], False),
        (f"/subscriptions/{gone.id}", [third], True),
        ("acm", [third, second, first], False),
        ("ACME-T", [third], True),
        ("ACME", [third, second, first], False),
    ]:
        console.enter(SEARCH, text)
        expect(rows).to_have_text([re.compile(f"^{each.id}") for each in found])
        expect(redrive_all).to_be_enabled(enabled=one_subscription)

    shown = rows.locator("time").evaluate_all("(all) => all.map((each) => Date.parse(each.dateTime) / 1000)")
    assert shown == pytest.approx(
        [published_at(each.id) for each in (third, second, first)], abs=0.002, rel=0
    )

    console.follow("Dead letters of acme")
    expect(rows).to_have_text([re.compile(f"^{each.id}") for each in (second, first)])
    redrive_all.click()
    expect(console.dialog).to_contain_text("Redrive 2 dead letters?")
    console.press("Redrive")
    expect(console.toasts).to_contain_text("Redrove 2 messages.")
    assert [letter.message_id for letter in client.list_dead_letters("default")] == [third.id]

    console.enter(SEARCH, "INV-4")
    expect(console.main).to_contain_text("No dead letters match in this queue")
    console.follow("other 1")
    expect(rows).to_contain_text(["globex"])
    expect(console.page.get_by_label(SEARCH)).to_have_value("INV-4")

    client.delete_topic(gone.topic_id)
    console.search("INV-3")
    expect(rows).to_contain_text(["Deleted subscription"])
    expect(console.button(f"Redrive {third.id}")).to_be_disabled()
