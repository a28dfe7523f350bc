import re

from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.browser.console import confirm, eventually


def test_a_broken_receiver_is_found_and_its_message_redriven(console, client, endpoint):
    console.press("New topic")
    console.fill({"Name": "orders"})
    console.press("Create topic")
    expect(console.heading).to_have_text("orders")
    console.press("New subscription")
    console.fill({"External id": "warehouse", "Endpoint URL": endpoint.url, "Retry delays": "0"})
    console.fill({"Filter policy": '{"region": ["eu"]}'})
    console.press("Subscribe")
    secret = console.dialog.get_by_text(re.compile("^whsec_")).inner_text()
    console.press("Close")
    expect(console.rows("Subscriptions")).to_contain_text(["Pending confirmation"])
    confirm(client, endpoint)

    endpoint.respond = lambda call: call.reply(503, body=b"database is down")
    console.press("Publish")
    console.fill({"Body": "order 84721 für Zoë", "Attributes": '{"region": "eu"}'})
    console.press("Publish message")
    [letter] = eventually(lambda: list(client.list_dead_letters("default")))

    console.follow("Subscriptions")
    console.poll_until(console.rows("Subscriptions"), "Failing")
    console.follow("warehouse")
    expect(console.figure("Dead-lettered")).to_have_text("1")
    expect(console.page.get_by_role("img", name="0 delivered, 2 failed")).to_be_visible()
    expect(console.rows("Attempts")).to_contain_text(["database is down"] * 2)
    console.follow(letter.message_id)
    expect(console.main).to_contain_text("No. It was dead-lettered.")
    console.follow("Open the dead letters")
    expect(console.rows("Dead letters")).to_contain_text(["order 84721 für Zoë"])

    endpoint.respond = None
    client.pause(letter.subscription_id)
    console.press(f"Redrive {letter.message_id}")
    expect(console.toasts).to_contain_text("Redrove 1 message.")
    expect(console.main).to_contain_text("No dead letters")
    console.page.go_back()
    expect(console.main).to_contain_text("Not yet. The subscription is paused")
    expect(console.button("Resend")).to_have_count(0)
    client.update_subscription(letter.subscription_id, paused=False)
    console.poll_until(console.main, "Yes. It was delivered.")
    arrived = endpoint.notifications[2]
    assert Webhook(secret).verify(arrived.body, arrived.headers)["body"] == "order 84721 für Zoë"


def test_dead_letters_are_deleted_or_all_redriven_only_after_a_question(console, client, endpoint):
    topic = client.create_topic("orders")
    client.subscribe(
        topic.id, endpoint.url, delivery_policy={"retryDelaysSeconds": []}, redrive_policy={"dlq": "shop"}
    )
    confirm(client, endpoint)
    endpoint.status = 500
    unwanted, *_ = client.publish_batch(topic.id, ["unwanted", "a", "b"])
    eventually(lambda: len(list(client.list_dead_letters("shop"))) == 3)
    endpoint.status = 200

    console.go("/dead-letters")
    console.press("Redrive all")
    console.press("Cancel")
    console.press(f"Delete {unwanted.id}")
    console.press("Delete")
    expect(console.rows("Dead letters")).to_have_count(2)
    console.press("Redrive all")
    console.press("Redrive")

    expect(console.toasts).to_contain_text("Redrove 2 messages.")
    eventually(lambda: sorted(endpoint.bodies[3:]) == ["a", "b"])


def test_it_says_why_a_subscriber_did_not_get_a_message(console, client):
    topic = client.create_topic("orders")
    subscription = client.subscribe(topic.id, filter_policy={"region": ["eu"]}, external_id="europe")
    message = client.publish(topic.id, "order", attributes={"region": "us"})

    for message_id, answer in [(message.id, "does not match"), ("msg_mistyped", "Check the id")]:
        console.go(f"/subscriptions/{subscription.id}")
        console.fill({"Message id": message_id})
        console.press("Check")
        expect(console.main).to_contain_text(answer)

    console.go(f"/topics/{topic.id}/messages/{message.id}")
    expect(console.rows("Deliveries")).to_contain_text([re.compile("europe.*Does not match")])


def test_a_paused_subscription_shows_its_lag_and_resumes(console, client):
    topic = client.create_topic("orders")
    subscription = client.subscribe(topic.id)
    console.go(f"/subscriptions/{subscription.id}")
    console.press("Pause")
    expect(console.button("Resume")).to_be_focused()
    assert client.get_subscription(subscription.id).status == "Paused"

    client.publish_batch(topic.id, ["a", "b", "c"])
    console.poll_until(console.rows("Lag"), "3 messages")
    expect(console.figure("Backlog")).to_have_text("3")

    expect(console.button("Resume")).to_be_focused()
    console.page.keyboard.press("Enter")
    expect(console.main).to_contain_text("Healthy")
    assert client.get_subscription(subscription.id).status == "Confirmed"
