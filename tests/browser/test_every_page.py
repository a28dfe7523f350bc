"""What must hold on every page, checked on an account whose every text is hostile."""

from urllib.parse import quote

import pytest
from playwright.sync_api import Error, expect

from tests.browser.console import HOSTILE, OVERFLOW, UNLABELLED, Console, confirm, eventually, send_receipt

BACKGROUND = "() => getComputedStyle(document.body).backgroundColor"


@pytest.fixture
def hostile_pages(client, endpoint):
    """Each page that shows users' text, and how often it shows the hostile text at least."""
    topic = client.create_topic("orders")
    subscription = client.subscribe(
        topic.id,
        endpoint.url,
        external_id=HOSTILE,
        filter_policy={HOSTILE: [HOSTILE]},
        delivery_policy={"retryDelaysSeconds": []},
    )
    confirm(client, endpoint)
    endpoint.respond = lambda call: call.reply(500, {"content-type": "text/html"}, HOSTILE.encode())
    message = client.publish(topic.id, HOSTILE, subject=HOSTILE, attributes={HOSTILE: HOSTILE})
    route = client.create_route(HOSTILE, "generic", url_token=True)
    outbound = client.register_outbound(
        route.id, provider_refs=[HOSTILE], recipient=HOSTILE, client_ref=HOSTILE
    )
    send_receipt(route, providerRef=HOSTILE, status=HOSTILE, reason=HOSTILE)
    send_receipt(route, providerRef=f"{HOSTILE}2", status="sent")
    eventually(lambda: list(client.list_dead_letters("default")) and list(client.list_quarantine(route.id)))
    eventually(
        lambda: client.read_log(topic.id).messages and len(client.get_outbound(outbound.id).ledger) == 2
    )
    return {
        f"/topics/{topic.id}": 2,
        f"/topics/{topic.id}/messages/{message.id}": 5,
        "/overview": 1,
        f"/search?q={quote(HOSTILE)}": 4,
        "/subscriptions": 1,
        f"/subscriptions/{subscription.id}": 4,
        f"/subscriptions/{subscription.id}/messages/{message.id}": 6,
        "/dead-letters": 2,
        f"/dead-letters?subscriptionId={subscription.id}": 3,
        f"/filter-tester?subscriptionId={subscription.id}": 2,
        "/routes": 1,
        f"/routes/{route.id}": 3,
        f"/outbound/{outbound.id}": 6,
    }


def test_pages_show_text_as_text_label_their_controls_and_fit_a_phone(console, hostile_pages):
    page = console.page
    page.set_viewport_size({"width": 360, "height": 740})
    for address, times in hostile_pages.items():
        console.open(address)
        assert console.main.text_content().count(HOSTILE) >= times, address
        for view in page.get_by_role("button", name="View").all():
            view.click()
            expect(console.dialog).to_contain_text(HOSTILE)
        assert page.locator("#injected, img[src=x], body script").count() == 0, address
        assert page.evaluate(UNLABELLED) == [], address
        assert page.evaluate(OVERFLOW) <= 0, address


def test_the_browser_refuses_markup_from_strings_and_the_tests_would_notice(browser, live):
    with browser.new_context() as context:
        console = Console(context.new_page(), live.url)
        console.open("")
        with pytest.raises(Error, match="TrustedHTML"):
            console.page.evaluate("() => { document.body.innerHTML = '<b>markup</b>' }")
        eventually(lambda: console.page.title() and "CSP: require-trusted-types-for" in console.faults())


def test_a_new_account_is_told_what_each_empty_page_is_for(console):
    for section, advice in {
        "Topics": "No topics yet",
        "Subscriptions": "No subscriptions yet",
        "Dead letters": "No dead letters",
        "Routes": "No routes yet",
        "Outbound": "Look up an outbound",
        "Inbound": "No inbound texts",
        "Suppressions": "No suppressed numbers",
    }.items():
        console.follow(section)
        expect(console.main).to_contain_text(advice)


def test_a_slow_call_shows_loading_and_a_failed_one_can_be_tried_again(console):
    held = []
    console.page.route("**/v1/routes?*", lambda route: held.append(route))
    console.follow("Routes")
    expect(console.heading).to_have_text("Routes")
    expect(console.main.get_by_role("status")).to_have_text("Loading…")

    eventually(lambda: console.page.title() and held).pop().fulfill(status=429, json={"message": "Slow down"})
    expect(console.main.get_by_role("alert")).to_contain_text("The gateway answered 429")
    console.press("Try again")
    eventually(lambda: console.page.title() and held).pop().abort()
    expect(console.main.get_by_role("alert")).to_contain_text("Fanlog did not answer")
    console.page.unroute("**/v1/routes?*")
    console.press("Try again")
    expect(console.main).to_contain_text("No routes yet")


def test_figures_that_cannot_be_updated_stay_and_say_so(console, client):
    subscription = client.subscribe(client.create_topic("orders").id)
    console.go(f"/subscriptions/{subscription.id}")
    console.page.route("**/v1/**", lambda route: route.abort())
    console.poll_until(console.main, "Not up to date")
    expect(console.figure("Backlog")).to_have_text("0")


def test_a_bad_address_is_explained(console):
    for address, explanation in {
        "/topics/top_absent": "no such topic",
        "/topics/%zz/..": "no such page",
        "/nowhere": "no such page",
    }.items():
        console.open(address)
        expect(console.heading).to_have_text("Not found")
        expect(console.main).to_contain_text(explanation)


def test_colours_follow_the_systems_scheme(console):
    light = console.page.evaluate(BACKGROUND)
    console.page.emulate_media(color_scheme="dark")
    assert console.page.evaluate(BACKGROUND) != light
