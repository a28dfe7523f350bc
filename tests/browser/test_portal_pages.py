"""What must hold on every page of the portal."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.console import HOSTILE, OVERFLOW, UNLABELLED, eventually

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><circle cx="4" cy="4" r="4"/></svg>'
COLOURS = "(element) => [getComputedStyle(element).color, getComputedStyle(element).backgroundColor]"


@pytest.fixture
def hostile_pages(client, customer, endpoints):
    """Each page, and how often it shows the hostile text at least, apart from the tenant's name."""
    failing, pending = endpoints(), endpoints()
    client.set_portal(name=HOSTILE, logo=LOGO)
    client.put_event_type("invoice.paid", HOSTILE, example=HOSTILE, schema={"title": HOSTILE})
    added = client.subscribe(
        customer.id, failing.url, portal=True, confirm_by="reply", delivery_policy={"retryDelaysSeconds": []}
    )
    unconfirmed = client.subscribe(customer.id, f"{pending.url}?<b/id=injected>{'x' * 200}", portal=True)
    eventually(lambda: client.get_subscription(added.id).status == "Confirmed")
    failing.respond = lambda call: call.reply(500, {"content-type": "text/html"}, HOSTILE.encode())
    event = client.publish(customer.id, HOSTILE, event_type="invoice.paid", client_ref=HOSTILE)
    eventually(lambda: list(client.list_dead_letters("default")) and list(client.find_messages(customer.id)))
    return {
        "/endpoints": 0,
        f"/endpoints/{unconfirmed.id}": 0,
        "/events": 2,
        f"/events/{event.id}": 3,
        "/event-types": 3,
        "/guide": 0,
        f"/endpoints/{added.id}": 2,
    }


def test_pages_show_text_as_text_label_their_controls_and_fit_a_phone(portal, link, hostile_pages):
    page = portal.page
    page.set_viewport_size({"width": 360, "height": 740})
    portal.visit(link)
    expect(page.get_by_role("banner")).to_contain_text(HOSTILE)
    expect(page.locator(".brand img")).not_to_have_js_property("naturalWidth", 0)

    def check(place):
        assert page.locator("#injected, img[src=x], body script").count() == 0, place
        assert page.evaluate(UNLABELLED) == [], place
        assert page.evaluate(OVERFLOW) <= 0, place
        assert portal.jargon() == [], place

    for address, times in hostile_pages.items():
        portal.go(address)
        assert portal.main.text_content().count(HOSTILE) >= times, address
        check(address)
    for name in ("Edit", "Send test", "Recover", "Replay", "Rotate", "Remove", "HTTP 500"):
        portal.press(name)
        expect(portal.dialog).to_be_visible()
        check(name)
        page.keyboard.press("Escape")
        expect(portal.button(name)).to_be_focused()

    portal.rows("Failed events").get_by_role("button", name="Resend").click()
    expect(portal.rows("Attempts")).to_have_count(2)


def test_a_read_only_link_shows_nothing_that_writes(portal, client, customer, hostile_pages):
    portal.visit(client.create_portal_session(customer.id, read_only=True).url)
    expect(portal.page.get_by_role("banner")).to_contain_text("Read-only")
    buttons = set()
    for address in hostile_pages:
        portal.go(address)
        buttons.update(portal.main.get_by_role("button").all_inner_texts())
    assert buttons == {"Copy", "Search", "HTTP 500"}
    expect(portal.card("Signing secret")).to_have_count(0)


def contrast(*colours):
    def luminance(colour):
        channels = [int(each) / 255 for each in re.findall(r"\d+", colour)]
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize(("color", "rgb"), [("#ffee00", "rgb(255, 238, 0)"), ("#000020", "rgb(0, 0, 32)")])
def test_any_colour_can_be_read_in_light_and_dark(portal, link, client, color, rgb):
    client.set_portal(color=color)
    portal.visit(link)
    for scheme in ("light", "dark"):
        portal.page.emulate_media(color_scheme=scheme)
        label, fill = portal.button("Add endpoint").evaluate(COLOURS)
        text, _ = portal.main.get_by_role("link", name="guide").evaluate(COLOURS)
        _, surface = portal.main.locator(".card").evaluate(COLOURS)
        assert fill == rgb
        assert min(contrast(label, fill), contrast(text, surface)) >= 4.5, scheme
