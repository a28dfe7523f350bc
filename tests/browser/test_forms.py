"""A form says what happened, whatever becomes of its request."""

import re

from playwright.sync_api import expect

from tests.browser.console import confirm, eventually

PUBLISH = "**/v1/topics/*/messages"
CANNOT_CANCEL = "has been sent, and cannot be cancelled"


def bodies(client, topic):
    return [message.body for message in client.read_log(topic.id).messages]


def test_a_publish_in_flight_always_shows_its_outcome(console, client):
    topic = client.create_topic("orders", type="fifo", partitions=1)
    page, problem = console.page, console.dialog.get_by_role("alert")
    console.follow("Topics")
    console.follow("orders")
    next_publish = console.hold("POST", PUBLISH)
    console.press("Publish")
    console.fill({"Body": "first", "Group id": "g", "Event type": "no spaces"})

    console.press("Publish message")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(console.dialog).to_contain_text(CANNOT_CANCEL)
    next_publish().continue_()
    expect(problem).to_contain_text("Event type: it may hold only letters, digits")
    expect(console.dialog).not_to_contain_text(CANNOT_CANCEL)

    console.press("Publish message")
    page.go_back()
    expect(console.toasts).to_contain_text(f"“Publish to orders” {CANNOT_CANCEL}")
    expect(console.dialog).to_have_count(0)
    next_publish().continue_()
    expect(problem).to_contain_text("Event type:")
    expect(console.toasts).to_be_empty()

    console.fill({"Event type": ""})
    console.press("Publish message")
    lost = next_publish()
    lost.fetch()
    lost.abort()
    expect(problem).to_contain_text(re.compile("may have been published.*could make a duplicate"))
    assert bodies(client, topic) == ["first"]

    console.fill({"Body": "second"})
    console.press("Publish message")
    console.press("Cancel")
    expect(console.dialog).to_contain_text(CANNOT_CANCEL)
    next_publish().continue_()
    expect(console.toasts).to_contain_text("Published msg_")
    assert bodies(client, topic) == ["first", "second"]


def test_the_portals_forms_also_wait_for_their_answer(portal, link, endpoint):
    portal.visit(link)
    next_call = portal.hold("POST", "**/subscriptions*")
    portal.press("Add endpoint")
    portal.fill({"URL": f"{endpoint.url} x"})
    portal.submit("Add endpoint")
    portal.press("Cancel")
    expect(portal.dialog).to_contain_text(CANNOT_CANCEL)
    next_call().continue_()
    expect(portal.page.get_by_label("URL", exact=True)).to_have_attribute("aria-invalid", "true")
    portal.submit("Add endpoint")
    next_call().fulfill(status=504, body="")
    expect(portal.dialog.get_by_role("alert")).to_contain_text("It may have been added all the same")


def test_what_is_typed_is_published_as_typed_once_or_not_at_all(console, client):
    topic = client.create_topic("orders", type="fifo", partitions=1)
    first = client.publish(topic.id, "first", group_id="g", deduplication_id="order-1")
    page = console.page
    page.clock.install()
    console.go(f"/topics/{topic.id}")
    console.press("Publish")
    console.fill({"Body": "second", "Group id": "g"})
    for label, value, cause in [
        ("Attributes", '{"total": 1e400}', "a number is too large"),
        ("Attributes", '{"a": 1, "a": 2}', 'the key "a" is given more than once'),
        ("Attributes", '{"": 1}', "each key must have 1 to 256 characters"),
        ("Client reference", "x" * 257, "it must have at most 256 characters"),
    ]:
        console.fill({label: value})
        console.press("Publish message")
        expect(console.dialog.get_by_role("alert")).to_contain_text(re.compile(f"^{label}: {cause}"))
        expect(page.get_by_label(label, exact=True)).to_have_attribute("aria-invalid", "true")
        console.fill({label: ""})

    typed = '{"b": 1.0, "2": 9007199254740993, "c": -0.0}'
    console.fill({"Attributes": typed, "Deduplication id": " order-1 "})
    console.press("Publish message")
    expect(console.toasts).to_contain_text(f"Duplicate of {first.id}; nothing was published.")
    assert f'"attributes":{typed}' in [each for each in console.requests if each.post_data][-1].post_data
    assert bodies(client, topic) == ["first"]

    page.mouse.move(0, 0)
    page.clock.fast_forward(21_000)
    expect(console.toasts).to_be_empty()


def test_a_topic_or_subscription_that_exists_is_not_called_new(console, client, endpoint):
    topic = client.create_topic("orders")
    problem = console.dialog.get_by_role("alert")
    console.follow("Topics")
    console.press("New topic")
    console.fill({"Name": "  "})
    console.press("Create topic")
    expect(problem).to_have_text("Name: it must not be empty.")
    for kind in ("standard", "fifo"):
        console.fill({"Name": " orders "})
        console.choose("Type", kind)
        console.press("Create topic")
        expect(problem).to_contain_text("Name: a topic of this name already exists.")
    console.follow("Open orders")
    expect(console.heading).to_have_text("orders")

    def subscribe_again():
        console.press("New subscription")
        console.fill({"Topic": " Orders", "Endpoint URL": endpoint.url})
        console.press("Subscribe")
        expect(console.dialog).to_contain_text("This subscription already exists")

    subscription = client.subscribe(topic.id, endpoint.url)
    eventually(lambda: endpoint.confirmations)
    console.go(f"/subscriptions/{subscription.id}")
    console.press("Ask again")
    eventually(lambda: len(endpoint.confirmations) == 2)

    console.follow("Subscriptions")
    subscribe_again()
    expect(console.dialog).to_contain_text("was not asked again")
    console.press("Ask again")
    expect(problem).to_contain_text("has just been asked; ask again in")
    console.press("Close")

    del endpoint.calls[0]
    confirm(client, endpoint)
    subscribe_again()
    expect(console.dialog).not_to_contain_text("confirm")
    assert len(list(client.list_subscriptions())) == 1


def test_a_topic_is_deleted_only_once_its_name_is_typed(console, client):
    for name, purge in [("kept-data", False), ("erased-data", True)]:
        topic = client.create_topic(name)
        console.go(f"/topics/{topic.id}")
        console.press("Delete topic")
        submit = console.dialog.get_by_role("button", name="Delete topic")
        console.fill({"Topic name": "another"})
        submit.click()
        expect(console.dialog.get_by_role("alert")).to_have_text(f"Topic name: it is not {name}.")
        console.fill({"Topic name": f"{name} "})
        console.page.get_by_label("Also erase its data").set_checked(purge)
        submit.click()
        expect(console.toasts).to_contain_text(f"Deleted the topic {name}.")
        jobs = re.findall(r"job_\w+", console.toasts.inner_text())
        assert [client.get_job(job).kind for job in jobs] == (["purge"] if purge else [])
    assert list(client.list_topics()) == []
