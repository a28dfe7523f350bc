import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.console import confirm, eventually


def test_topics_are_paged(console, client):
    for number in range(21):
        client.create_topic(f"topic-{number:02}")
    console.follow("Topics")
    expect(console.rows("Topics")).to_have_count(20)
    console.press("Next")
    expect(console.rows("Topics")).to_contain_text(["topic-20"])
    expect(console.button("Next")).to_be_disabled()
    console.press("Previous")
    expect(console.rows("Topics").first).to_contain_text("topic-00")


def test_the_log_is_browsed_newest_first_even_when_replies_stop_short(console, client):
    topic = client.create_topic("orders", type="fifo", partitions=1)
    for number in range(23):
        client.publish(topic.id, f"order-{number:02} ".ljust(60_000, "."), group_id="all")
    console.go(f"/topics/{topic.id}")
    expect(console.rows("Messages")).to_contain_text([f"order-{n:02}" for n in range(22, 2, -1)])
    console.press("Next")
    expect(console.rows("Messages")).to_contain_text(["order-02", "order-01", "order-00"])
    expect(console.rows("Messages")).to_have_count(3)


def test_the_log_shows_every_partition_and_what_was_just_published(console, client):
    topic = client.create_topic("orders", type="fifo", partitions=64)
    earlier = client.publish(topic.id, "first", group_id="customer-7")
    assert earlier.partition != 0
    console.go(f"/topics/{topic.id}")
    console.press("Publish")
    console.fill({"Body": "second", "Group id": "customer-7"})
    console.press("Publish message")
    expect(console.rows("Messages")).to_contain_text(["second", "first"])


def test_a_refused_form_keeps_what_was_typed_and_names_the_cause(console, client):
    topic = client.create_topic("orders")
    console.go(f"/topics/{topic.id}")
    console.press("Publish")
    console.fill({"Body": "order"})
    for attributes, cause in {
        "{region: eu}": "Attributes: not valid JSON",
        "[1]": "Attributes: must be a JSON object",
        '{"nested": {}}': "Attributes, at 'nested': it must be true, false, a number, text",
    }.items():
        console.fill({"Attributes": attributes})
        console.press("Publish message")
        expect(console.dialog.get_by_role("alert")).to_contain_text(cause)

    console.fill({"Attributes": ""})
    console.press("Publish message")
    assert [each.body for each in eventually(lambda: client.read_log(topic.id).messages)] == ["order"]


def test_an_owner_sees_another_accounts_subscription_but_not_its_deliveries(console, client, live):
    topic = client.create_topic("orders", access_policy={"subscribe": ["*"]})
    live.client().subscribe(topic.id)
    message = client.publish(topic.id, "order")
    console.go(f"/topics/{topic.id}")
    expect(console.rows("Subscriptions")).to_contain_text([f"account {live.accounts[0].account_id}"])
    console.follow(message.id)
    expect(console.rows("Deliveries")).to_contain_text(["Another account's"])


def test_event_types_references_and_a_pending_endpoint_are_shown(console, client, endpoints):
    old, new = endpoints(), endpoints()
    topic = client.create_topic("customer-42")
    subscription = client.subscribe(topic.id, old.url, event_types=["invoice.*"])
    confirm(client, old)
    client.update_subscription(subscription.id, endpoint=new.url)
    console.go(f"/subscriptions/{subscription.id}")
    expect(console.main).to_contain_text(f"{new.url} becomes the endpoint once it confirms.")
    expect(console.main).to_contain_text("invoice.*")

    console.follow("customer-42")
    console.press("Publish")
    console.fill({"Body": "{}", "Event type": "invoice.paid", "Client reference": "INV-1"})
    console.press("Publish message")
    expect(console.main).to_contain_text("invoice.paid · INV-1")


@pytest.mark.parametrize("timezone", ["Asia/Kolkata"])
def test_the_log_takes_a_time_as_people_write_it(console, client):
    topic = client.create_topic("orders")
    console.go(f"/topics/{topic.id}")
    ago = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=23)
    local = ago.astimezone(ZoneInfo("Asia/Kolkata"))
    for text, second in {
        '"2020-03-01T10:00:01.999Z"': "2020-03-01T10:00:01Z",
        "2020-03-01 10:00:02": "2020-03-01T04:30:02Z",
        "2020-03-01T10:00:03-0500": "2020-03-01T15:00:03Z",
        "2020-03-01 10:00:04 utc": "2020-03-01T10:00:04Z",
        "1583056805123": "2020-03-01T10:00:05Z",
        "Sun, 01 Mar 2020 10:00:06 GMT": "2020-03-01T10:00:06Z",
        "2020-03-01 10:00:07 +0000 UTC": "2020-03-01T10:00:07Z",
        "2020-03-01 12:00:08 am": "2020-02-29T18:30:08Z",
        "2020-03-01 3:00:09PM": "2020-03-01T09:30:09Z",
        f"{local + timedelta(seconds=1):%-I:%M:%S %p}": (ago + timedelta(seconds=1)).isoformat(),
        "2020-03-01 9:15": "2020-03-01T03:45:59Z",
        f"{local:%H:%M:%S}": ago.isoformat(),
        f"{local - timedelta(days=3):%b %-d, %H:%M:%S}": (ago - timedelta(days=3)).isoformat(),
        "2020-03-01": "2020-03-01T18:29:59Z",
    }.items():
        with console.page.expect_request("**/search?*until=*") as asked:
            console.enter("Jump to time", text)
        [until] = parse_qs(urlsplit(asked.value.url).query)["until"]
        assert datetime.fromisoformat(until) == datetime.fromisoformat(second) + timedelta(seconds=1), text

    console.page.reload()
    expect(console.page.get_by_label("Jump to time")).to_have_value("2020-03-01 23:59:59 +05:30")
    expect(console.main).to_contain_text("No messages that early")
    for text in ("2020-02-30 10:00:00", "30 Feb 2020 10:00:00 GMT", "25:00", "13:00 AM", "yesterday"):
        console.enter("Jump to time", text)
        expect(console.main.get_by_role("alert")).to_contain_text("Jump to time: give a local time")

    first, second = (client.publish(topic.id, "order", client_ref=each) for each in ("ORD-1", "ORD-2"))
    eventually(lambda: list(client.find_messages(topic.id, client_ref="ORD-1")))
    console.press("Clear")
    for text, message in {"ORD-1": first, second.id.upper(): second}.items():
        console.enter("Message id or client reference", text)
        expect(console.rows("Messages")).to_have_text([re.compile(message.id)])
