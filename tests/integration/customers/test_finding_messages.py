"""Event types and references: choosing by them, and finding messages by them and by time."""

import pytest

from fanlog import Draft
from fanlog.errors import Invalid
from fanlog_service.clock import MINUTE, as_datetime
from fanlog_service.topology import LOG_TABLE
from fanlog_service.web import paging

TYPES = ["invoice.paid", "invoice.line.added", "invoices.sent", "invoice", None]


def bodies(messages):
    return [message.body for message in messages]


@pytest.fixture(params=["standard", "fifo"])
def wide(request, stack, client):
    """Four partitions, and 30 messages a second apart. Each third is paid, and each tenth has a reference."""
    topic = client.create_topic("wide", type=request.param, partitions=4)
    times = []
    for n in range(30):
        times.append(as_datetime(stack.clock.now()))
        group = str(n) if request.param == "fifo" else None
        kind, reference = "invoice.sent" if n % 3 else "invoice.paid", None if n % 10 else "invoice #123"
        client.publish(topic.id, str(n), event_type=kind, client_ref=reference, group_id=group)
        stack.advance(1)
    return topic, times


@pytest.mark.parametrize("kind", ["standard", "fifo"])
@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [(["invoice.*"], TYPES[:2]), (["invoice", "invoice.paid"], ["invoice.paid", "invoice"]), (["*"], TYPES)],
)
def test_push_and_pull_choose_by_event_type(stack, client, endpoint, kind, patterns, chosen):
    topic = client.create_topic("t", type=kind, partitions=1)
    options = {"event_types": patterns, "filter_policy": {"eu": [True]}}
    stack.subscribe(topic.id, endpoint, **options)
    pull = client.subscribe(topic.id, protocol="pull", **options)
    for name in TYPES:
        for eu in (True, False):
            client.publish(
                topic.id,
                "x",
                event_type=name,
                attributes={"eu": eu},
                group_id="g" if kind == "fifo" else None,
            )
            stack.advance(1)
    assert [call.json.get("eventType") for call in endpoint.notifications] == chosen
    assert [message.event_type for message in client.pull(pull.id).messages] == chosen


def test_a_waiting_message_keeps_the_event_types_that_it_was_published_under(stack, client, topic):
    pull = client.subscribe(topic.id, protocol="pull", event_types=["a"])
    for round_ in ("old", "new"):
        client.publish_batch(topic.id, [Draft(f"{round_} {name}", event_type=name) for name in "ab"])
        client.update_subscription(pull.id, event_types=["b"])
    stack.settle()
    assert bodies(client.pull(pull.id).messages) == ["old a", "new b"]


def test_both_fields_reach_raw_headers_and_dead_letters(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"raw": True, "retryDelaysSeconds": []})
    endpoint.status = 500
    client.publish(topic.id, "x", event_type="a.b", client_ref="n°1\r\nx: y")
    stack.settle()
    headers, (letter,) = endpoint.calls[-1].headers, client.list_dead_letters()
    assert (headers["fanlog-event-type"], headers["fanlog-client-ref"]) == ("a.b", '"n\\u00b01\\r\\nx: y"')
    assert (letter.event_type, letter.client_ref) == ("a.b", "n°1\r\nx: y")


@pytest.mark.parametrize("patterns", [[], ["invoice*"], ["*.paid"], ["a b"], ["a"] * 201])
def test_bad_event_types_are_refused(stack, topic, patterns):
    reply = stack.signed(
        "POST", "/v1/topics/orders/subscriptions", {"protocol": "pull", "eventTypes": patterns}
    )
    assert (reply.status, reply.json()["error"]["message"][:10]) == (400, "eventTypes")


@pytest.mark.parametrize("page_size", [None, 1, 7])
def test_a_search_gives_every_partitions_messages_newest_first(client, wide, page_size):
    topic, times = wide

    def find(**criteria):
        return [int(body) for body in bodies(client.find_messages(topic.id, page_size=page_size, **criteria))]

    assert find() == list(range(29, -1, -1))
    assert find(since=times[4], until=times[12], event_type="invoice.paid") == [9, 6]
    assert find(client_ref="invoice #123") == [20, 10, 0]
    assert find(client_ref="invoice #123", since=times[10], until=times[20]) == [10]
    assert find(client_ref="invoice #123", event_type="invoice.paid") == [0]
    assert find(client_ref="invoice #12") == find(event_type="order.*") == []


def test_a_search_that_finds_nothing_for_long_goes_on_in_the_next_page(stack, client, wide, monkeypatch):
    monkeypatch.setattr(paging, "MAX_EXAMINED", 2)
    first = stack.signed("GET", "/v1/topics/wide/search?eventType=invoice.paid").json()
    assert (first["messages"], bool(first["nextPageToken"])) == ([], True)
    assert len(list(client.find_messages("wide", event_type="invoice.paid"))) == 10


def test_the_log_is_read_by_reference_or_from_a_time(stack, client, wide):
    topic, times = wide
    found = client.request("GET", f"/v1/topics/{topic.id}/messages", query={"clientRef": "invoice #123"})
    assert [message["body"] for message in found["messages"]] == ["0", "10", "20"]
    assert (
        found["messages"][0]
        == stack.signed("GET", f"/v1/topics/wide/messages/{found['messages'][0]['messageId']}").json()
    )
    later = (client.list_messages(topic.id, partition=n, since=times[25]) for n in range(4))
    assert sorted(body for messages in later for body in bodies(messages)) == ["25", "26", "27", "28", "29"]
    with pytest.raises(Invalid, match="`from` and `offset`"):
        client.read_log(topic.id, offset=0, since=times[0])


@pytest.mark.parametrize(
    "time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:00"]
)
@pytest.mark.parametrize(
    ("route", "field", "more"),
    [
        ("search", "from", {}),
        ("search", "until", {}),
        ("search", "from", {"clientRef": "a"}),
        ("messages", "from", {}),
    ],
)
def test_any_time_is_taken(stack, client, topic, route, field, more, time):
    client.publish(topic.id, "x", client_ref="a")
    stack.settle()
    found = client.request("GET", f"/v1/topics/orders/{route}", query={field: time, **more})
    assert len(found["messages"]) == (time.startswith("0") == (field == "from"))


def test_p7_a_reference_finds_only_its_topics_retained_messages(stack, client):
    topics = [client.create_topic(name, retention={"maxMessages": 1}) for name in ("a", "b")]
    for topic in topics:
        for body in ("evicted", topic.name):
            client.publish(topic.id, body, client_ref="same")
            stack.advance(2)
    assert bodies(client.find_messages("a", client_ref="same")) == bodies(client.find_messages("a")) == ["a"]


def test_a_failing_index_holds_up_no_delivery_and_catches_up(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    stack.aws.fail("BatchWriteItem", function="fanout")
    client.publish(topic.id, "x", client_ref="a")
    stack.advance(MINUTE)
    assert endpoint.bodies == bodies(client.find_messages(topic.id, client_ref="a")) == ["x"]


def test_only_a_message_with_a_reference_is_indexed_and_not_by_its_publish(stack, client, topic):
    client.publish("orders", "warm", event_type="a")
    stack.aws.calls.clear()
    client.publish("orders", "x", event_type="a", client_ref="invoice 123")
    stack.settle()
    assert [call.operation for call in stack.aws.calls_by("publish")] == ["PutItem"]
    (item,) = (item for item in stack.items(LOG_TABLE) if item["pk"]["S"].startswith("REF#"))
    assert "invoice" not in repr(item)


def test_until_finds_a_message_that_was_logged_late(stack, client, topic):
    with stack.aws.fail("SendMessageBatch", times=None, resource="sequence"):
        stack.allow_failures()
        client.publish(topic.id, "late")
        stack.advance(30)
    until = as_datetime(stack.clock.now() - 20)
    client.publish(topic.id, "prompt")
    stack.advance(2 * MINUTE)
    assert bodies(client.list_messages(topic.id)) == ["prompt", "late"]
    assert bodies(client.find_messages(topic.id, until=until)) == ["late"]
