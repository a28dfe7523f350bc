"""No request reads all of an account's subscriptions or dead-letter queues."""

import pytest
from typer.testing import CliRunner

from fanlog.cli import app
from fanlog_service.aws.items import Key
from fanlog_service.subscriptions import cache
from fanlog_service.topology import CONTROL_TABLE
from fanlog_service.web import paging


@pytest.fixture
def rows_read(stack):
    """How many items each query of the Control table has returned to `control`."""
    counts = []

    def count(call, proceed):
        reply = proceed(call)
        counts.append(len(reply["Items"]))
        return reply

    stack.aws.inject(count, "Query", function="control", resource=CONTROL_TABLE.name, times=None)
    return counts


def add_entries(stack, client, entries):
    table = stack.platform().table(CONTROL_TABLE)
    table.write_each(table.put(Key(f"ACCOUNT#{client.account_id}", sk), values) for sk, values in entries)


def fanlog(client, *args):
    return CliRunner().invoke(app, args, obj=client, catch_exceptions=False)


def listings_of_the_account(stack):
    requests = [event for function, event in stack.invocations if function == "control"]
    return [
        each
        for each in requests
        if each["rawPath"] == "/v1/subscriptions" and "externalId" not in each["rawQueryString"]
    ]


def test_a_guest_finds_its_subscriptions_on_a_topic_in_bounded_requests(
    stack, client, rows_read, monkeypatch
):
    monkeypatch.setattr(paging, "MAX_EXAMINED", 400)
    guest = stack.new_client("guest")
    topic = client.create_topic("shared", access_policy={"subscribe": [guest.account_id]})
    client.subscribe(topic.id, protocol="pull")
    own = {guest.subscribe(topic.id, protocol="pull", external_id=name).id for name in "abc"}
    elsewhere = ((f"SUBSCRIBED#{n % 16:x}{n}", {"subscription": f"sub_{n:036x}"}) for n in range(1200))
    add_entries(stack, guest, elsewhere)

    rows_read.clear()
    first = stack.signed("GET", f"/v1/topics/{topic.id}/subscriptions", client=guest).json()
    assert first["nextPageToken"]
    assert sum(rows_read) <= 500
    assert sorted(each.id for each in guest.list_subscriptions(topic.id)) == sorted(own)


def test_a_page_of_dead_letter_queues_reads_only_some_of_their_names(stack, client, rows_read):
    add_entries(stack, client, ((f"DLQ#customer-{n:03}", {}) for n in range(600)))
    page = stack.signed("GET", "/v1/dlqs?pageSize=2").json()
    assert [dlq["name"] for dlq in page["dlqs"]] == ["customer-000", "customer-001"]
    assert sum(rows_read) <= 200


@pytest.mark.parametrize("named", [[], ["a", "z"], ["a", "default", "z"], ["a"], ["z"]])
def test_the_default_queue_is_listed_once_and_in_order(stack, client, named):
    add_entries(stack, client, ((f"DLQ#{name}", {}) for name in named))
    assert [dlq.name for dlq in client.list_dlqs(page_size=1)] == sorted({"default", *named})


def test_a_busy_topic_stays_cached_while_quiet_ones_come_and_go(stack, client, topic, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHED_TOPICS", 3)
    for number in range(6):
        for each in (topic, client.create_topic(f"quiet-{number}")):
            client.publish(each.id, "x")
            stack.settle()
    assert sum(topic.id in str(call.params) for call in stack.aws.calls_by("fanout", "Query")) == 1


def test_a_subscription_is_found_by_topic_and_name_without_listing_the_account(
    stack, client, topic, endpoint
):
    subscription = client.subscribe(topic.id, endpoint.url, external_id="billing")
    assert subscription.id in fanlog(client, "subscriptions", "get", "orders/billing", "--json").stdout
    assert not listings_of_the_account(stack)
    assert subscription.id in fanlog(client, "subscriptions", "get", endpoint.url, "--json").stdout


def test_names_for_dead_letters_come_with_the_letters(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, external_id="billing", delivery_policy={"retryDelaysSeconds": []})
    endpoint.status = 500
    client.publish(topic.id, "hello")
    stack.settle()
    assert "billing" in fanlog(client, "dlq", "list").stdout
    assert not listings_of_the_account(stack)
