from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.console import confirm, eventually, send_receipt

STORED = "() => JSON.stringify([{...localStorage}, {...sessionStorage}, document.cookie])"
ENABLED_BUTTONS = """() => [...document.querySelectorAll("main button:enabled")]
    .map((button) => button.innerText.trim())"""
ONLY_READ = {"Refresh", "Search", "Clear", "Copy", "View", "Check"}


def test_the_secret_is_neither_sent_nor_stored(console, key):
    sent = [f"{each.url} {each.headers} {each.post_data}" for each in console.requests]
    assert any(key.access_key_id in request for request in sent)
    assert not any(key.secret_access_key in request for request in sent)
    assert key.secret_access_key not in console.page.evaluate(STORED)
    assert console.page.evaluate("() => localStorage.length") == 0


def test_a_wrong_secret_or_clock_is_explained(signed_out, key):
    signed_out.open("")
    signed_out.fill({"Access key id": key.access_key_id, "Secret access key": "wrong"})
    signed_out.press("Sign in")
    expect(signed_out.page.get_by_role("alert")).to_contain_text("access key id or its secret is wrong")

    signed_out.page.clock.set_fixed_time(datetime.now(UTC) + timedelta(minutes=20, seconds=20))
    signed_out.fill({"Secret access key": key.secret_access_key})
    signed_out.press("Sign in")
    expect(signed_out.page.get_by_role("alert")).to_contain_text("This computer's clock is 20 minutes fast.")


def test_a_session_survives_a_reload_but_not_signing_out(console):
    console.open("/routes")
    expect(console.heading).to_have_text("Routes")
    console.press("Sign out")
    assert console.page.evaluate(STORED) == '[{},{},""]'
    console.open("/routes")
    expect(console.heading).to_have_text("Sign in")


def test_signing_out_ends_every_tabs_session_and_clears_its_address(console):
    page = console.page
    console.open("/outbound?clientRef=customer-7")
    tabs = []
    for _ in range(2):
        with page.context.expect_page() as opened:
            page.evaluate("() => { open(location.href) }")
        tabs.append(opened.value)
        expect(opened.value.get_by_role("button", name="Sign out")).to_be_visible()
    watching, away = tabs
    away.goto(f"{console.origin}/v1/health")

    console.follow("Routes")
    console.press("Sign out")
    away.go_back()
    for tab in (page, watching, away):
        expect(tab.get_by_role("heading", level=1)).to_have_text("Sign in")
        expect(tab).to_have_url(f"{console.origin}/console")
        assert tab.evaluate(STORED) == '[{},{},""]'
    page.go_back()
    expect(page).to_have_url(f"{console.origin}/console")


def test_a_session_ends_when_its_signing_keys_do(console):
    console.go("/filter-tester")  # It makes no calls, which would end the session before the next click.
    console.page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=2))
    console.follow("Routes")
    expect(console.main).to_contain_text("You were signed out: the session has expired.")


def test_revoking_the_key_signs_the_user_out(console, accounts, key):
    console.press("New topic")
    console.fill({"Name": "orders"})
    next_call = console.hold("POST", "**/v1/topics*")
    console.press("Create topic")
    call = next_call()
    accounts.revoke_key(key.access_key_id)
    console.page.wait_for_timeout(1100)  # The local stack trusts a cached key for a second.
    call.continue_()
    expect(console.main).to_contain_text("You were signed out: this access key has been revoked")
    expect(console.dialog).to_have_count(0)
    assert console.page.evaluate(STORED) == '[{},{},""]'

    console.fill({"Access key id": key.access_key_id, "Secret access key": key.secret_access_key})
    console.press("Sign in")
    expect(console.page.get_by_role("alert")).to_have_text("This access key has been revoked.")


def test_a_read_only_key_can_look_and_test_filters_but_not_change(
    signed_out, accounts, account, client, endpoints
):
    old, new = endpoints(), endpoints()
    topic = client.create_topic("orders")
    subscription = client.subscribe(
        topic.id, old.url, portal=True, delivery_policy={"retryDelaysSeconds": []}
    )
    confirm(client, old)
    old.status = 500
    message = client.publish(topic.id, "order")
    client.update_subscription(subscription.id, endpoint=new.url)
    route = client.create_route("carrier", "generic", url_token=True)
    send_receipt(route, providerRef="unheard-of", status="sent")
    console = signed_out
    console.sign_in(accounts.create_key(account.id, read_only=True))
    expect(console.page.get_by_role("banner")).to_contain_text("Read-only key")
    eventually(lambda: list(client.list_dead_letters("default")) and list(client.list_quarantine(route.id)))

    editing = ["Edit", "Edit policy", "Edit filter", "Delete"]
    for address, buttons in {
        "/overview": ["New topic"],
        f"/topics/{topic.id}": ["Publish", "New subscription", "Portal link", "Delete topic"],
        "/topics": ["New topic"],
        f"/subscriptions/{subscription.id}": [*editing, "Pause", "Replay", "Ask again", "Portal link"],
        "/subscriptions": ["New subscription"],
        f"/subscriptions/{subscription.id}/messages/{message.id}": ["Resend"],
        "/dead-letters": ["Redrive all", f"Redrive {message.id}", f"Delete {message.id}"],
        "/routes": ["New route"],
        f"/routes/{route.id}": ["Retry all"],
    }.items():
        console.go(address)
        for name in buttons:
            expect(console.button(name)).to_be_disabled()
        # So that a button which is added later must be disabled too, or be listed as one that only reads.
        assert set(console.page.evaluate(ENABLED_BUTTONS)) <= ONLY_READ, address

    console.follow("Filter tester")
    console.press("Test filter")
    expect(console.main).to_contain_text("would be delivered")
