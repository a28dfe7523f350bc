import json
import re
from urllib.request import urlopen

from playwright.sync_api import expect

from tests.browser.console import eventually, send_receipt


def test_an_outbounds_ledger_is_a_timeline_that_keeps_a_contradiction(console, client):
    route = client.create_route("carrier", "generic", url_token=True)
    reference = "order 84721 (für Zoë) & a+b=c?"
    outbound = client.register_outbound(route.id, provider_refs=["SM1"], client_ref=reference)
    for length, status in enumerate(["sent", "delivered", "failed"], 2):
        send_receipt(route, providerRef="SM1", status=status)
        eventually(lambda length=length: len(client.get_outbound(outbound.id).ledger) == length)

    console.follow("Outbound")
    console.fill({"Outbound id or client reference": reference})
    console.press("Find")
    expect(console.rows("Outbound")).to_have_text([re.compile("carrier.*Delivered.*Conflict")])
    console.follow(outbound.id)
    entries = console.page.get_by_role("list", name="Ledger").get_by_role("listitem")
    expect(entries).to_contain_text(["Registration", "Sent", "Delivered", "Failed"])
    expect(console.main).to_contain_text("Conflict.")
    expect(console.main.get_by_role("link", name="carrier")).to_be_visible()

    console.go("/outbound")
    console.fill({"Outbound id or client reference": f' "{outbound.id.upper()}" '})
    console.press("Find")
    expect(console.heading).to_have_text(reference)


def test_each_figure_of_a_routes_quality_shows_its_base(console, client):
    route = client.create_route("carrier", "generic", url_token=True)
    for reference, status in {"a": "delivered", "b": "delivered", "c": "delivered", "d": "failed"}.items():
        client.register_outbound(route.id, provider_refs=[reference])
        send_receipt(route, providerRef=reference, status=status)
    for _ in range(2):
        send_receipt(route, providerRef="a", status="delivered")
    send_receipt(route, providerRef="stranger", status="sent")
    eventually(
        lambda: (day := client.get_route_quality(route.id).windows[-1]).quarantined and day.concluded == 4
    )

    console.follow("Routes")
    cells = console.rows("Routes").get_by_role("cell")
    expect(cells).to_have_text(["carrier", "generic", "75% 3 of 4", "0% 0 of 4", "20% 1 of 5"])
    assert [each for each in console.requests if each.url.endswith("/quality")] == []
    console.follow("carrier")
    shares = ["75% 3 of 4", "25% 1 of 4", "0% 0 of 4", "0% 0 of 4", "20% 1 of 5", "of 3", "of 3"]
    expect(console.rows("Quality").last.get_by_role("cell")).to_contain_text(["1 d", *shares])

    console.page.route("**/quality", lambda call: call.abort())
    console.page.reload()
    expect(console.main.get_by_role("alert")).to_contain_text("did not answer")
    expect(console.rows("Quarantine")).to_contain_text(["stranger"])
    console.press("Retry all")
    expect(console.toasts).to_contain_text("Released 0 receipts; 1 still held.")


def test_a_quarantine_updates_explains_itself_and_is_searched(console, client):
    def counts():
        return [each for each in console.requests if "/quarantine/count" in each.url]

    def quarantine(total, *receipts):
        urlopen(route.receipt_url, json.dumps(receipts).encode()).close()
        eventually(lambda: client.count_quarantine(route.id) == total)
        console.poll()

    route = client.create_route("carrier", "generic", url_token=True)
    console.go(f"/routes/{route.id}")
    card, rows = console.page.get_by_role("region", name="Quarantine"), console.rows("Quarantine")
    expect(card).to_contain_text("0 held")
    expect(console.button("Retry all")).to_be_disabled()

    quarantine(1, {"providerRef": "SM-First", "status": "sent"})
    expect(card).to_contain_text(
        re.compile("1 held.*No outbound on this route.*Way out: Register the reference")
    )
    expect(console.button("Retry all")).to_be_enabled()
    assert counts() == []

    quarantine(21, *({"providerRef": f"other-{number}", "status": "sent"} for number in range(20)))
    quarantine(22, {"nonsense": True})
    expect(card).to_contain_text("22 held")
    expect(rows.first).to_contain_text("Unparseable")
    expect(card).to_contain_text("It has no reference or no status")
    expect(rows.filter(has_text="SM-First")).to_have_count(0)

    console.fill({"Reference": ' "sm-first" '})
    card.get_by_role("button", name="Search").click()
    expect(rows).to_have_text([re.compile("SM-First")])
    console.page.reload()
    expect(rows).to_have_text([re.compile("SM-First")])
    rows.get_by_role("button").click()
    expect(console.dialog).to_contain_text("Register the reference")


def test_a_route_is_created_and_its_url_is_shown_once(console, client):
    client.create_topic("sms-status")
    console.go("/routes")
    console.press("New route")
    console.choose("Provider", "generic")
    console.page.get_by_label("Put a token in the receipt URL").check()
    console.dialog.get_by_text("More options").click()
    console.fill({"Name": " texts ", "Status topic": "absent", "Allowed addresses": "127.0.0.1, nonsense"})
    console.press("Create route")
    expect(console.dialog.get_by_role("alert")).to_contain_text("Status topic: there is no topic")
    console.fill({"Status topic": "sms-status"})
    console.press("Create route")
    expect(console.dialog.get_by_role("alert")).to_contain_text("Allowed addresses, entry 2")
    console.fill({"Allowed addresses": "127.0.0.1"})
    console.press("Create route")

    expect(console.dialog).to_contain_text("not shown again")
    receipt = json.dumps({"providerRef": "SM1", "status": "sent"}).encode()
    with urlopen(console.dialog.locator("code").inner_text(), receipt) as reply:
        assert reply.status == 200
    console.follow("Open the route")
    expect(console.heading).to_have_text("texts")
    expect(console.main.get_by_role("link", name="sms-status")).to_be_visible()
