"""Reading the log, and its retention."""

import pytest

from fanlog import NotFound
from fanlog_service import topology
from fanlog_service.clock import DAY
from fanlog_service.lambdas import fanout
from fanlog_service.operations import streams
from fanlog_service.subscriptions.cache import SubscriptionCache
from tests.support.publishing import bodies, publish_all


@pytest.fixture(params=["standard", "fifo"])
def logged(request, stack, client):
    """Makes a topic of either type, with a function that publishes to it one call a second."""

    def make(**retention):
        topic = client.create_topic("log", type=request.param, partitions=1, retention=retention)
        fields = {"group_id": "g"} if request.param == "fifo" else {}

        def add(*calls):
            published = []
            for call in calls:
                published += publish_all(client, topic.id, call, **fields)
                stack.advance(1)
            return published

        return topic, add

    return make


def test_p5_offsets_are_dense_from_zero_and_readable_from_anywhere(client, logged):
    topic, add = logged()
    published = add("abc", "d", "efg")
    assert [(m.offset, m.body) for m in client.list_messages(topic.id, page_size=2)] == list(
        enumerate("abcdefg")
    )
    page = client.read_log(topic.id, offset=2, limit=3)
    assert (bodies(page), page.next_offset, page.earliest_offset) == (list("cde"), 5, 0)
    assert [client.get_message(topic.id, p.id).offset for p in published] == list(range(7))
    assert client.read_log(topic.id, offset=7).messages == []


@pytest.mark.parametrize(
    ("retention", "kept"),
    [({"maxMessages": 3}, "efg"), ({"maxBytes": 2}, "fg"), ({"maxAgeSeconds": 3}, "defg")],
    ids=["count", "bytes", "age"],
)
def test_a_reader_never_sees_what_retention_evicted(stack, client, logged, retention, kept):
    topic, add = logged(**retention)
    published = add("abc", "d", "efg")
    first = 7 - len(kept)
    page = stack.signed("GET", f"/v1/topics/{topic.id}/messages?offset=1").json()
    assert [message["body"] for message in page["messages"]] == list(kept)
    assert (page["earliestOffset"], page["skipped"]) == (first, first - 1)
    assert client.get_message(topic.id, published[first].id).offset == first
    with pytest.raises(NotFound):
        client.get_message(topic.id, published[first - 1].id)


def test_p5_offsets_carry_on_after_the_log_empties(stack, client, logged):
    topic, add = logged(maxAgeSeconds=60)
    add("ab")
    stack.advance(30 * DAY, max_ticks=2)
    add("c")
    page = client.read_log(topic.id)
    assert ([(m.offset, m.body) for m in page.messages], page.earliest_offset) == ([(2, "c")], 2)


def test_loosening_retention_brings_nothing_back(client, logged):
    topic, add = logged(maxMessages=2)
    add("abcde")
    client.update_topic(topic.id, retention={"maxMessages": 100})
    assert bodies(client.read_log(topic.id)) == list("de")


def test_a_longer_age_applies_to_new_messages_and_a_shorter_to_all(stack, client, logged):
    topic, add = logged(maxAgeSeconds=100)
    add("a")
    client.update_topic(topic.id, retention={"maxAgeSeconds": 1000})
    add("b")
    stack.advance(200)
    assert bodies(client.read_log(topic.id)) == ["b"]
    client.update_topic(topic.id, retention={"maxAgeSeconds": 150})
    assert bodies(client.read_log(topic.id)) == []


def test_a_longer_age_outlasts_ttl_though_the_publisher_had_cached_the_old_one(stack, client, logged):
    topic, add = logged(maxAgeSeconds=100)
    add("a")
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    add("bc")
    stack.advance(29 * DAY)
    stack.expire_items()
    assert bodies(client.read_log(topic.id)) == ["b", "c"]


@pytest.mark.parametrize("operation", ["PutItem", "UpdateItem"])
def test_a_backfill_finishes_a_ttl_extension_that_stopped_half_way(stack, client, operation):
    stack.allow_failures()
    topic = client.create_topic("log", type="fifo", partitions=1, retention={"maxAgeSeconds": 100})
    client.publish(topic.id, "a", group_id="g")
    stack.settle()
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    stack.stop("fanout")
    late = client.publish(topic.id, "b", group_id="g")

    def backfill():
        """Unlike the stream, it gives the item as it is now."""
        (item,) = (each for each in stack.items(topology.MESSAGES_TABLE) if each["pk"]["S"] in late.id)
        return fanout.build(stack.platform("fanout"))({"Records": [streams._insertion(item, 1)]})

    with (
        stack.aws.throttle(operation, times=None),
        stack.aws.throttle("PutItem", resource="jobs", times=None),
    ):
        assert backfill()["batchItemFailures"]
    assert not backfill()["batchItemFailures"]
    stack.advance(29 * DAY)
    stack.expire_items()
    assert bodies(client.read_log(topic.id)) == ["b"]


def test_a_longer_age_holds_for_a_topic_that_has_just_left_fan_outs_cache(stack, client, logged, monkeypatch):
    monkeypatch.setattr(SubscriptionCache, "_keep", lambda self, subscribers: None)
    topic, add = logged(maxAgeSeconds=100)
    add("a")
    client.update_topic(topic.id, retention={"maxAgeSeconds": 30 * DAY})
    add("b")
    stack.advance(29 * DAY)
    stack.expire_items()
    assert bodies(client.read_log(topic.id)) == ["b"]


def test_until_acked_evicts_what_every_pull_subscription_has_acknowledged(client, logged):
    topic, add = logged(untilAcked=True)
    add("abc")
    assert bodies(client.read_log(topic.id)) == list("abc")
    fast, slow = (client.subscribe(topic.id, protocol="pull", start_from="earliest") for _ in range(2))
    client.ack(fast.id, client.pull(fast.id).ack_token)
    client.ack(slow.id, client.pull(slow.id).ack_token, through_offset=0)
    client.unsubscribe(fast.id)
    client.unsubscribe(slow.id)
    assert bodies(client.read_log(topic.id)) == list("bc")


def test_a_standard_message_can_be_got_by_id_before_it_has_an_offset(client, topic):
    published = client.publish(topic.id, "x")
    message = client.get_message(topic.id, published.id)
    assert (message.body, message.offset) == ("x", None)
    with pytest.raises(NotFound):
        client.get_message(client.create_topic("other").id, published.id)


def test_a_standard_topic_spreads_calls_over_its_partitions(stack, client):
    topic = client.create_topic("wide", partitions=3)
    for number in range(30):
        client.publish(topic.id, str(number))
    stack.settle()
    pages = [client.read_log(topic.id, partition=n).messages for n in range(3)]
    assert all([message.offset for message in page] == list(range(len(page))) and page for page in pages)
    assert sorted(int(message.body) for page in pages for message in page) == list(range(30))


def test_a_sequencer_that_dies_after_appending_does_not_append_again(stack, client, topic):
    stack.aws.crash("TransactWriteItems", after=True, function="sequence")
    publish_all(client, topic.id, "ab")
    stack.advance(300)
    assert bodies(client.read_log(topic.id)) == list("ab")
