"""Filters too large to read on the stream's shard, or to index. The limits are scaled down."""

import pytest

from fanlog_service.lambdas import fanout
from fanlog_service.subscriptions import cache, subscribers
from tests.support.publishing import bodies


def listing(*wanted):
    return {"filter_policy": {"sku": [*wanted, *(f"unused-{n}" for n in range(50))]}}


def queries_by_fanout(stack):
    return len(stack.aws.calls_by("fanout", "Query"))


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_a_topic_with_large_filters_is_left_to_jobs(stack, client, topic, endpoints, monkeypatch, kind):
    monkeypatch.setattr(fanout, "STREAM_FILTER_BYTES", 1_000)
    large = client.create_topic("large", type=kind, partitions=1)
    fields = {"attributes": {"sku": "a"}} | ({"group_id": "g"} if kind == "fifo" else {})
    first, second, neighbour = endpoints(), endpoints(), endpoints()
    stack.subscribe(topic.id, neighbour)
    stack.subscribe(large.id, first, **listing("a"))
    client.publish(large.id, "small so far", **fields)
    stack.subscribe(large.id, second, **listing("a"))

    stack.stop("jobs")
    client.publish(large.id, "one", **fields)
    client.publish(topic.id, "cheap")
    stack.settle()
    before = queries_by_fanout(stack)
    client.publish(large.id, "two", **fields)
    stack.settle()
    assert (neighbour.bodies, second.bodies, queries_by_fanout(stack)) == (["cheap"], [], before)

    stack.start("jobs")
    stack.settle()
    assert sorted(second.bodies) == ["one", "two"]
    assert sorted(first.bodies) == sorted(bodies(client.read_log(large.id))) == ["one", "small so far", "two"]
    assert stack.errors_logged() == []


def test_filters_that_do_not_fit_in_the_index_still_apply(stack, client, topic, endpoints, monkeypatch):
    monkeypatch.setattr(subscribers, "MAX_INDEX_BYTES", 1)
    listeners = {sku: endpoints() for sku in "abc"}
    for sku, endpoint in listeners.items():
        stack.subscribe(topic.id, endpoint, **listing(sku))
    for sku in "abcd":
        client.publish(topic.id, sku, attributes={"sku": sku})
    stack.settle()
    assert [endpoint.bodies for endpoint in listeners.values()] == [["a"], ["b"], ["c"]]


def test_large_filters_push_older_topics_out_of_the_cache(stack, client, endpoint, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHED_FILTER_MEMORY", 1_000)
    topics = [client.create_topic(name) for name in "ab"]
    for topic in topics:
        stack.subscribe(topic.id, endpoint, **listing("a"))
    for topic in topics * 2:
        client.publish(topic.id, "x")
        stack.settle()
    assert queries_by_fanout(stack) == 4
