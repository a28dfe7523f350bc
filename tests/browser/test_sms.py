import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.console import HOSTILE, OVERFLOW, UNLABELLED, eventually
from tests.browser.texting import SignedApi, reply

US, GB = "+14155550123", "+442079460123"


@pytest.fixture
def api(live, key, client):
    return SignedApi(live, key, client)


def amend(console, pattern, change):
    """Have `change(reply)` edit the stack's replies, for a state that takes too long to reach."""

    def answer(call):
        body = call.fetch().json()
        change(body)
        call.fulfill(json=body)

    console.page.route(pattern, answer)


def test_a_text_is_sent_once_despite_a_lost_reply_and_is_followed_found_and_erased(
    console, api, client, endpoints
):
    main, spare = api.carrier("Main", endpoints()), api.carrier("Spare", endpoints())
    client.create_route("Receipts only", "generic", url_token=True)
    # Either may be tried first, since one text in ten probes a fallback.
    main.answer = spare.answer = lambda call: len(main.submits + spare.submits) == 1 and call.reply(503)
    keyboard = console.page.keyboard

    console.go(f"/routes/{main.id}")
    console.button("Send a text").press("Enter")
    expect(console.page.get_by_label("To", exact=True)).to_be_focused()
    fallback = console.page.get_by_label("Fallback route 1")
    expect(fallback.get_by_role("option")).to_have_text(["None", "Main", "Spare"])
    # To, body, the route as it is, its fallback, time to live, client reference and failover.
    for text in ("415 555 0123", "ж" * 71, "", "S", "300", "login-7"):
        keyboard.type(text)
        keyboard.press("Tab")
    keyboard.type(" \n")
    expect(console.dialog.get_by_role("alert")).to_contain_text(re.compile("To: .*could be in any country"))

    next_call = console.hold("POST", "**/v1/sms")
    console.enter("To", "+1 415 555 0123")
    lost = next_call()
    lost.fetch()
    lost.abort()
    expect(console.dialog).to_contain_text("It is safe to send this form again unchanged")
    console.button("Send").dblclick()
    next_call().continue_()
    expect(console.toasts).to_contain_text("2 segments")
    console.poll_until(console.main, "It may arrive more than once. 2 attempts")
    eventually(lambda: main.submits and spare.submits)
    main.conclude("undelivered")
    spare.conclude("delivered")
    console.poll_until(console.main.locator(".page-header"), "Delivered")
    expect(console.main).not_to_contain_text("attempt 0")
    assert (len(main.submits), len(spare.submits)) == (1, 1)
    posts = [json.loads(each.post_data) for each in console.requests if each.url.endswith("/v1/sms")]
    assert (posts[-1]["routeIds"], posts[-1]["ttlSeconds"]) == ([main.id, spare.id], 300)
    refused, first, again = (each["idempotencyKey"] for each in posts)
    assert refused != first == again

    eventually(lambda: api.call("GET", "/v1/outbound", recipient=US)["outbound"])
    console.follow(US)
    expect(console.rows("Outbound")).to_have_text([re.compile("login-7.*Spare.*Delivered")])
    console.search("+1 (415) 555-0123")
    console.press("Erase")
    console.press("Erase outbound")
    console.enter("Recipient", US)
    expect(console.main).to_contain_text("Nothing found")


def test_opt_outs_are_listed_changed_and_explained_and_a_read_only_key_only_looks(
    console, api, accounts, account, endpoint
):
    carrier = api.carrier("Main", endpoint)
    reply(carrier, "SM1", US, "Stop.")
    reply(carrier, "SM2", GB, HOSTILE)
    eventually(lambda: len(api.call("GET", "/v1/inbound")["inbound"]) == 2)

    console.follow("Suppressions")
    expect(console.main).to_contain_text("does not by itself satisfy them")
    console.press("Add a number")
    console.enter("Number", "4155550123")
    expect(console.dialog.get_by_role("alert")).to_contain_text("write it with + and the country code")
    console.enter("Number", "+44 (0)20 7946-0123")
    expect(console.rows("Suppressions")).to_contain_text([f"{US}Replied", f"{GB}Added by your account"])

    outbound_id = api.send(US, carrier)
    console.go(f"/outbound/{outbound_id}")
    expect(console.main).to_contain_text(re.compile("on your suppression list.*RouteMainAttemptsNone"))
    console.follow("Look the number up")
    expect(console.rows("Suppressions")).to_have_count(1)
    console.press(f"Remove {US}")
    expect(console.dialog).to_contain_text("does not lift a carrier's own block")
    console.press("Remove")
    expect(console.main).to_contain_text(f"{US} is not suppressed")

    console.follow("Inbound")
    expect(console.rows("Inbound")).to_contain_text([HOSTILE, "Stop.STOP"])
    console.press(f"Erase the text from {US}")
    console.press("Erase")
    expect(console.rows("Inbound")).to_have_count(1)
    console.press(f"View the text from {GB}")
    expect(console.dialog.locator("pre")).to_have_text(HOSTILE)
    console.press("Close")

    console.press("Sign out")
    console.sign_in(accounts.create_key(account.id, read_only=True))
    console.page.set_viewport_size({"width": 360, "height": 740})
    for address, buttons in {
        "/inbound": ["Erase"],
        "/suppressions": ["Add a number", "Remove"],
        "/outbound": ["Send a text"],
        f"/outbound/{outbound_id}": ["Erase"],
        f"/routes/{carrier.id}": ["Send a text", "Retry all"],
    }.items():
        console.go(address)
        expect(console.main.locator("button:disabled")).to_have_text(buttons)
        assert console.page.evaluate(UNLABELLED) == [], address
        assert console.page.evaluate(OVERFLOW) <= 0, address


@pytest.mark.parametrize("timezone", ["Pacific/Kiritimati"])
def test_a_route_shows_its_report_its_recent_outbounds_and_its_breaker(console, api, endpoint, timezone):
    carrier = api.carrier("Main", endpoint)
    for number, status in [(US, "delivered"), (US, "undelivered"), (GB, "delivered")]:
        api.send(number, carrier)
        carrier.conclude(status)
    carrier.answer = lambda call: call.reply(503)
    newest = api.send(US, carrier)
    path, today = f"/v1/routes/{carrier.id}", datetime.now(UTC).date()

    def counted():
        days = api.call(
            "GET", f"{path}/report", **{"from": today - timedelta(1), "until": today + timedelta(1)}
        )
        totals = [sum(day[name] for day in days["days"]) for name in ("total", "delivered", "failed")]
        return totals == [4, 2, 1] and api.call("GET", f"{path}/quality")["windows"][-1]["concluded"] == 4

    eventually(counted)
    console.go(f"/routes/{carrier.id}")
    chart = console.page.get_by_role("region", name="Daily report").get_by_role("img")
    counts = "2 delivered, 1 failed, 0 unknown, 1 still open"
    expect(chart).to_have_accessible_name(f"All countries, last 30 days: {counts}")
    expect(console.rows("By country")).to_contain_text(["United States333.33%", "United Kingdom1100%"])
    expect(console.rows("Quality").last.locator("[data-heading=Uncertain]")).to_have_text("25% 1 of 4")
    expect(console.rows("Outbound")).to_contain_text([newest, GB, "Failed", "Delivered"])
    expect(console.main.locator(".notice")).to_have_count(0)

    console.choose("Country", "United Kingdom")
    console.choose("Period", "Last 7 days")
    # An hour ago here, which is still to come in UTC.
    hour_ago = f"{datetime.now(UTC) + timedelta(hours=13):%Y-%m-%dT%H:%M}"
    console.enter("Before", hour_ago)
    expect(console.main).to_contain_text("Nothing in this period")

    breaker = {"state": "open", "nextProbeAt": datetime.now(UTC).isoformat()}
    amend(console, "**/quality", lambda quality: quality.update(breaker=breaker))
    amend(console, re.compile(r"/v1/.*(report|outbound)\?"), lambda page: page.update(complete=False))
    console.page.reload()
    expect(chart).to_have_accessible_name(re.compile("United Kingdom, last 7 days: 1 delivered, 0 failed"))
    expect(console.page.get_by_label("Before")).to_have_value(hour_ago)
    notices = ["The breaker is open", "may be too low", "some may be missing"]
    expect(console.main.locator(".notice")).to_contain_text(notices)


def test_a_new_routes_limits_are_shown_and_what_is_not_sent_is_explained(console, api, client, endpoint):
    client.create_topic("replies")
    console.go("/routes")
    console.press("New route")
    for section in ("Sending", "Replies", "More options"):
        console.dialog.get_by_text(section, exact=True).click()
    console.fill({"Name": "Main", "From": "+15555550100", "Account SID": "AC1", "Auth Token": "hunter2"})
    console.fill({"Carrier's URL": f"http://127.0.0.1:{endpoint.port}", "Inbound topic": "replies"})
    console.fill({"Most texts a second": "5", "Most texts to a number in an hour": "1"})
    console.fill({"Keep outbounds, in days": "90"})
    console.enter("Countries", "us, UK")
    expect(console.dialog.get_by_role("alert")).to_contain_text("Countries, entry 2")
    console.enter("Countries", "us, CA")
    console.follow("Open the route")
    settings = console.page.get_by_role("region", name="Settings").get_by_role("definition")
    expect(settings).to_contain_text(["replies", "90 days", "CA, US", "At most 5", "At most 1 an hour"])

    console.press("Send a text")
    console.fill({"To": GB, "Body": "Your code is 481516"})
    console.press("Send")
    console.poll_until(console.main, "none of its routes is allowed to send to the number's country")
    assert endpoint.calls == []

    def explained(state, source, reason):
        def change(outbound):
            outbound.update(state=state, reason=reason)
            outbound["ledger"][-1].update(source=source, reason=reason)

        amend(console, "**/v1/outbound/out_*", change)
        console.poll()
        return expect(console.main.locator(".notice"))

    explained("queued", "registration", None).to_contain_text("No carrier has taken it yet")
    explained("failed", "submit", "noRoute").to_contain_text("had been deleted or could no longer send")
    explained("failed", "sweeper", "expired").to_contain_text("before its time to live ended")
    # A carrier's own "expired" is about a text that was sent.
    explained("failed", "receipt", "expired").to_have_count(0)
