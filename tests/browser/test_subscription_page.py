"""What a subscription's page says of it, and what it can change."""

import re

from playwright.sync_api import expect

from tests.browser.console import confirm, eventually


def test_the_answer_about_a_message_is_the_real_one(console, client, endpoint):
    topic = client.create_topic("orders")
    subscription = client.subscribe(
        topic.id, endpoint.url, event_types=["order.*"], delivery_policy={"retryDelaysSeconds": [3600]}
    )
    confirm(client, endpoint)
    endpoint.status = 500
    unwanted = client.publish(topic.id, "invoice", event_type="invoice.paid")
    failed = client.publish(topic.id, "order", event_type="order.paid")
    eventually(lambda: client.get_message_state(subscription.id, failed.id).next_attempt_at)

    def ask(message):
        console.go(f"/subscriptions/{subscription.id}/messages/{message.id}")
        return console.main.locator(".notice")

    expect(ask(failed)).to_contain_text("Not yet. The next attempt is due")
    client.update_subscription(subscription.id, paused=True)
    held = client.publish(topic.id, "order", event_type="order.paid")
    expect(ask(unwanted)).to_contain_text("No. It was filtered out")
    paused = "Not yet. The subscription is paused, so it waits until you resume it."
    expect(ask(held)).to_have_text(paused)

    answer = f"**/v1/subscriptions/{subscription.id}/messages/*"
    next_answer = console.hold("GET", answer)
    for held_by, reason in {
        "disabled": "The subscription is disabled, so it waits until you resume it.",
        "breaker": "The endpoint keeps failing, so delivery is held back until a probe gets through.",
    }.items():
        console.press("Refresh")
        call = next_answer()
        call.fulfill(json={**call.fetch().json(), "heldBy": held_by})
        expect(console.main.locator(".notice")).to_have_text(f"Not yet. {reason}")
    console.page.unroute(answer)

    console.page.route(f"**/v1/topics/*/messages/{failed.id}", lambda route: route.abort())
    console.page.route(f"**/v1/subscriptions/{subscription.id}", lambda route: route.abort())
    expect(ask(failed)).to_have_text(paused)
    expect(console.main.get_by_role("alert")).to_contain_text("Fanlog did not answer")


def test_a_redrive_a_resend_and_a_replay_are_marked_and_counted(console, client, endpoint):
    topic = client.create_topic("orders")
    subscription = client.subscribe(topic.id, endpoint.url, delivery_policy={"retryDelaysSeconds": []})
    confirm(client, endpoint)
    endpoint.status = 500
    message = client.publish(topic.id, "order")
    eventually(lambda: client.get_subscription(subscription.id).progress.dead_lettered)
    console.go(f"/subscriptions/{subscription.id}")
    expect(console.figure("Dead letters waiting").get_by_role("link")).to_have_text("1")

    endpoint.status = 200
    client.wait_for_job(client.redrive("default").id)
    eventually(lambda: client.get_subscription(subscription.id).progress.delivered)
    console.poll()
    expect(console.figure("Dead letters waiting")).to_have_text("0")
    expect(console.figure("Dead letters waiting").get_by_role("link")).to_have_count(0)
    expect(console.figure("Dead-lettered Lifetime total")).to_have_text("1")

    console.choose("Outcome", "Failed")
    expect(console.rows("Attempts")).to_have_count(1)
    console.follow(message.id)
    console.press("Resend")
    expect(console.dialog).to_contain_text("It was delivered already")
    console.press("Resend message")
    timeline = console.page.get_by_role("list", name="Attempts").get_by_role("listitem")
    expect(timeline).to_have_count(3)

    console.page.go_back()
    expect(console.page.get_by_label("Outcome")).to_have_value("failed")
    expect(console.rows("Attempts")).to_have_count(1)
    console.press("Replay")
    console.press("Start replay")
    expect(console.toasts).to_contain_text("Queued 1 message to be sent again.")
    console.follow(message.id)
    expect(timeline).to_contain_text(["1Failed", "RedriveDelivered", "ResendDelivered", "ReplayDelivered"])


def test_pull_and_fifo_subscriptions_replay_by_seeking(console, client, endpoint):
    topic = client.create_topic("orders", type="fifo", partitions=1)
    client.publish(topic.id, "earlier", group_id="g")
    pull = client.subscribe(topic.id, start_from={"partition": 0, "offset": 1})
    push = client.subscribe(topic.id, endpoint.url, start_from={"partition": 0, "offset": 1})
    confirm(client, endpoint)
    for subscription in (pull, push):
        console.open(f"/subscriptions/{subscription.id}")
        console.press("Replay")
        expect(console.page.get_by_label("Date and time", exact=True)).to_be_hidden()
        console.choose("Since", "The beginning")
        console.press("Seek")
        expect(console.toasts).to_contain_text("Moved the subscription.")
    assert [message.body for message in client.pull(pull.id).messages] == ["earlier"]
    assert client.get_subscription(push.id).status == "Confirmed"
    assert eventually(lambda: endpoint.bodies) == ["earlier"]


def test_a_subscription_is_edited_and_deleted(console, client, endpoints):
    old, new = endpoints(), endpoints()
    subscription = client.subscribe(client.create_topic("orders").id, old.url)
    confirm(client, old)
    problem = console.dialog.get_by_role("alert")
    console.go(f"/subscriptions/{subscription.id}")

    console.press("Edit")
    console.fill({"Endpoint URL": f' "{new.url}" ', "Event types": "order.*, in*voice"})
    console.press("Save")
    expect(problem).to_contain_text("Event types, entry 2: it must be an event type like")
    console.fill({"Event types": '["order.*", "invoice.paid"]'})
    # This editor does not cover the timeout, so the change is neither a conflict nor undone.
    client.update_subscription(subscription.id, delivery_policy={"timeoutSeconds": 9})
    console.press("Save")
    expect(console.main).to_contain_text(f"{new.url} becomes the endpoint once it confirms.")

    console.press("Edit policy")
    console.fill({"Retry delays": "5, 99999", "Rate limit": "20", "Backlog limit": "1000"})
    console.press("Save policy")
    expect(problem).to_have_text("Retry delays, entry 2: it must be at most 36,000.")
    for delays, unclear in {"5 30 1,800": "1,800", "5, 1 800": "1 800", "5 2 000": "2 000"}.items():
        console.fill({"Retry delays": delays})
        console.press("Save policy")
        expect(problem).to_contain_text(f"Retry delays: “{unclear}” could be one number or two.")
    console.fill({"Retry delays": "5, 60"})
    console.press("Save policy")
    expect(console.page.get_by_role("region", name="Delivery policy")).to_contain_text("5 s, 1 min")
    saved = client.get_subscription(subscription.id)
    policy = saved.delivery_policy
    assert list(saved.event_types) == ["order.*", "invoice.paid"]
    assert (policy.timeout_seconds, policy.max_per_second, policy.max_backlog) == (9, 20, 1000)

    console.press("Delete")
    console.press("Delete subscription")
    expect(console.heading).to_have_text("Subscriptions")
    assert list(client.list_subscriptions()) == []


def test_routes_are_chosen_and_shown_by_name(console, client, endpoint):
    topic = client.create_topic("alerts")
    send = {"from": "+15555550100", "accountSid": "user", "authToken": "secret"}
    send["baseUrl"] = f"http://127.0.0.1:{endpoint.port}"
    main, spare = (client.create_route(name, "twilio", secret="s", send=send) for name in ("Main", "Spare"))
    client.create_route("Status", "twilio", secret="s", send=send, status_topic_id=topic.id)
    client.create_route("Receipts only", "generic", url_token=True)
    console.go(f"/topics/{topic.id}")
    console.press("New subscription")
    console.choose("Protocol", "SMS")
    console.fill({"Phone number": "+1 (555) 555-0101"})
    options = console.page.get_by_label("Route", exact=True).get_by_role("option")
    expect(options).to_have_text(["Choose one", "Main", "Spare", "Status"])
    console.choose("Route", "Spare")
    console.choose("Fallback route 1", "Status")
    console.press("Subscribe")
    refusal = "Fallback route 1: the route “Status” has this topic as its status topic"
    expect(console.dialog.get_by_role("alert")).to_contain_text(refusal)
    console.choose("Fallback route 1", "Main")
    console.press("Subscribe")
    console.follow("Open the subscription")
    settings = console.page.get_by_role("region", name="Settings")
    expect(settings).to_contain_text(re.compile(r"\+15555550101.*RoutesSpareMain"))
    assert [list(each.route_ids) for each in client.list_subscriptions()] == [[spare.id, main.id]]

    console.press("Edit")
    console.choose("Route", "Main")
    console.choose("Fallback route 1", "None")
    console.press("Save")
    expect(settings).to_contain_text("RoutesMainDead-letter queue")
