"""The overview, the search box, and lists that keep themselves up to date."""

import re

from playwright.sync_api import expect

from tests.browser.console import confirm, eventually

# Its load takes no time, so that no poll is skipped because the last one is still running.
COUNT_POLLS = """async () => {
    const { live } = await import(new URL("ui/live.js", document.querySelector("script").src));
    document.body.append(live(() => window.polls++, () => null, { initial: 0, poll: true }));
}"""


def test_the_search_box_takes_any_id_name_or_reference(console, client, endpoint):
    topic = client.create_topic("orders-eu")
    client.create_topic("orders-us")
    subscription = client.subscribe(topic.id, endpoint.url, external_id="Zoë & Co")
    message = client.publish(topic.id, "order", client_ref="INV-7/a")
    route = client.create_route("Acme SMS", "generic", url_token=True)
    outbound = client.register_outbound(route.id, client_ref="OTP-1")
    eventually(lambda: list(client.find_messages(topic.id, client_ref="INV-7/a")))
    topic_page, subscription_page = f"/topics/{topic.id}", f"/subscriptions/{subscription.id}"
    message_page = f"{topic_page}/messages/{message.id}"

    for text, address in [
        (f" {topic.id.upper()} ", topic_page),
        (f'"{subscription.id}",', subscription_page),
        (message.id, message_page),
        (route.id, f"/routes/{route.id}"),
        (outbound.id, f"/outbound/{outbound.id}"),
        ("S-EU", topic_page),
        ("zoë &", subscription_page),
        ("INV-7/a", message_page),
        (endpoint.url, subscription_page),
        ("acme", f"/routes/{route.id}"),
        ("127.0.0.1", subscription_page),
        (f"GET /v1{message_page} 200", message_page),
        ("OTP-1", f"/outbound/{outbound.id}"),
    ]:
        console.search(text)
        expect(console.page).to_have_url(f"{console.origin}/console#{address}")
        expect(console.main).to_be_focused()
    console.page.go_back()
    expect(console.heading).to_have_text("Message")

    console.search("orders")
    expect(console.rows("Topics")).to_contain_text(["orders-eu", "orders-us"])
    next_call = console.hold("GET", "**/v1/dlqs?*")
    console.search("zz")
    expect(console.main).to_contain_text("Nothing so far. Reading the dead letters")
    next_call().continue_()
    expect(console.main).to_contain_text("Nothing found")
    console.page.unroute("**/v1/dlqs?*")
    for text in ("x" * 300, f"sub_{'0' * 36}"):
        console.search(text)
        expect(console.main).to_contain_text(re.compile(f"{text}.*Nothing found"))

    console.follow("Topics")
    for text, found in {"US": "orders-us", topic.id: "orders-eu"}.items():
        console.enter("Name or id", text)
        expect(console.rows("Topics")).to_have_text([re.compile(found)])


def test_the_overview_and_the_subscription_list_update_by_themselves(console, client, endpoint):
    expect(console.main).to_contain_text("Create a topic.")
    topic = client.create_topic("orders")
    pull = client.subscribe(topic.id, external_id="warehouse")
    console.poll_until(console.main, "Nothing needs attention")

    client.update_subscription(pull.id, paused=True)
    client.subscribe(topic.id, endpoint.url, external_id="shop", delivery_policy={"retryDelaysSeconds": []})
    console.poll_until(console.rows("Pending confirmation"), "shop")
    expect(console.rows("Paused")).to_contain_text(["warehouse"])

    console.follow("Subscriptions")
    expect(console.rows("Subscriptions")).to_contain_text(["Pending confirmation", "Paused"])
    endpoint.status = 500
    confirm(client, endpoint)
    message = client.publish(topic.id, "order")
    console.poll_until(console.rows("Subscriptions"), "Failing01")

    console.follow("Overview")
    expect(console.rows("Failing")).to_contain_text(["shop"])
    expect(console.rows("Dead letters waiting")).to_have_text(["default1"])

    console.search(message.id)
    expect(console.rows("Dead letters")).to_contain_text(["shop"])
    console.follow(message.id)
    for answer in ("shopDead-lettered", "warehouseQueuedThe subscription is paused"):
        expect(console.rows("Deliveries").filter(has_text=answer)).to_have_count(1)

    for table in ("Deliveries", "Subscriptions"):
        console.enter("Name, host or URL", " WARE")
        expect(console.rows(table)).to_have_text([re.compile("^warehouse")])
        console.choose("Health", "Failing")
        console.page.reload()
        expect(console.main).to_contain_text("No subscription matches")
        console.enter("Name, host or URL", "")
        expect(console.rows(table)).to_have_text([re.compile("^shop")])
        console.go(f"/topics/{topic.id}")


def test_a_page_that_is_left_alone_polls_less_often(signed_out, key):
    page = signed_out.page
    page.clock.install()
    signed_out.sign_in(key)
    signed_out.follow("Subscriptions")
    expect(signed_out.main).to_contain_text("No subscriptions yet")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 5)

    def polls_in(seconds):
        page.evaluate("polls = 0")
        page.clock.run_for(seconds * 1000)
        return page.evaluate("polls")

    page.evaluate(COUNT_POLLS)
    assert polls_in(30) == 6
    polls_in(120)
    assert polls_in(30) == 1
    page.keyboard.press("Shift")
    assert polls_in(30) == 6


def test_one_failing_call_leaves_the_rest_of_a_page(console, client):
    topic = client.create_topic("warehouse-orders")
    client.update_subscription(client.subscribe(topic.id, external_id="warehouse").id, paused=True)
    message = client.publish(topic.id, "order 84721")
    page, failure = console.page, console.main.get_by_role("alert").filter(has_text="did not answer")
    page.route(re.compile(rf"/v1/(dlqs\?|topics\?|topics/{topic.id}$)"), lambda route: route.abort())

    console.press("Refresh")
    expect(console.rows("Paused")).to_contain_text(["warehouse"])
    expect(failure).to_have_count(1)

    # One result is not opened while another may be missing.
    console.search("warehouse")
    expect(console.rows("Subscriptions")).to_have_count(1)
    expect(failure).to_have_count(1)

    console.follow("Dead letters")
    expect(console.main).to_contain_text("No dead letters")
    expect(failure).to_have_count(1)

    console.open(f"/topics/{topic.id}/messages/{message.id}")
    expect(console.rows("Deliveries")).to_contain_text(["warehouse"])
    page.route("**/v1/**", lambda route: route.abort())
    console.press("Refresh")
    expect(console.main.get_by_text("Not up to date")).to_have_count(2)
    expect(console.main).to_contain_text("order 84721")
