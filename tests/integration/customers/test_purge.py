"""After a purge, no table holds anything that the topic's messages or their receivers said."""

import zlib
from contextlib import suppress

import pytest

from fanlog import Draft
from fanlog.errors import Forbidden, NotFound
from fanlog_service import topology
from fanlog_service.aws.items import Key
from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.usecases import purge

SECRET = "personal"
NO_RETRIES = {"retryDelaysSeconds": []}


def holding(stack, text=SECRET):
    """The kind of each item that holds the text, compressed or not."""
    kinds = []
    for table in topology.TABLES:
        for item in stack.platform().table(table).scan():
            doc = item.get("doc", b"")
            with suppress(zlib.error):
                doc = zlib.decompress(doc)
            if text.encode() in doc or text in repr(item):
                kinds.append(item["pk"].partition("#")[0] if "#" in item["pk"] else table.name)
    return kinds


def publish(stack, topic, count=3, client=None):
    group = "g" if topic.type == "fifo" else None
    draft = Draft(SECRET, subject=SECRET, attributes={"who": SECRET}, client_ref=SECRET, group_id=group)
    for _ in range(count):
        (client or stack.client).publish_batch(topic.id, [draft] * 2)
        stack.settle()


def purged(stack, topic_id):
    job = stack.client.purge_topic(topic_id)
    stack.advance(5 * MINUTE)
    assert stack.client.get_job(job.id).status == "done"


@pytest.fixture
def talkative(endpoints):
    def make(status):
        endpoint = endpoints()
        endpoint.respond = lambda call: call.reply(status, body=call.json["body"].encode())
        return endpoint

    return make


@pytest.mark.parametrize("kind", ["standard", "fifo"])
@pytest.mark.parametrize("deleted_days_ago", [None, 0, 10])
def test_a_purge_leaves_nothing_and_spares_other_topics(
    stack, client, talkative, monkeypatch, kind, deleted_days_ago
):
    for name in ("LETTERS", "SUBSCRIPTIONS", "ATTEMPT_ITEMS", "SEGMENTS"):
        monkeypatch.setattr(purge, f"{name}_PER_SLICE", 2)
    topic = client.create_topic("acme", type=kind, partitions=3, retention={"maxAgeSeconds": 30 * DAY})
    other = client.create_topic("other")
    giving_up = {**NO_RETRIES, "onExhausted": "deadLetter"}
    stack.subscribe(other.id, talkative(500), delivery_policy=NO_RETRIES)
    stack.subscribe(topic.id, talkative(500), delivery_policy=giving_up, redrive_policy={"dlq": "own"})
    former = stack.subscribe(topic.id, talkative(500), delivery_policy=giving_up)
    stack.subscribe(topic.id, talkative(500), delivery_policy={"retryDelaysSeconds": [HOUR]})
    healthy = stack.subscribe(topic.id, talkative(200), filter_policy={"who": [SECRET]})
    client.update_subscription(healthy.id, filter_policy=None)
    client.send_test(healthy.id, body=SECRET)
    client.publish(other.id, "unrelated")
    publish(stack, topic)
    client.unsubscribe(former.id)
    if deleted_days_ago is not None:
        client.delete_topic(topic.id)
        stack.advance(deleted_days_ago * DAY + 1, max_ticks=2)
    assert {"messages", "DLQ", "TRAIL", "ATTEMPTS", "FILTER"} <= set(holding(stack))
    unrelated = holding(stack, "unrelated")

    purged(stack, topic.id)

    assert holding(stack) == []
    assert holding(stack, "unrelated") == unrelated
    assert not [item for item in stack.items(topology.LOG_TABLE) if topic.id in repr(item)]


def test_other_accounts_keep_their_dead_letters_and_cannot_purge(stack, client, talkative):
    guest = stack.new_client()
    topic = client.create_topic("acme", access_policy={"subscribe": [guest.account_id]})
    stack.subscribe(topic.id, talkative(500), client=guest, delivery_policy=NO_RETRIES)
    publish(stack, topic, 1)
    with pytest.raises(Forbidden):
        guest.purge_topic(topic.id)
    purged(stack, "acme")
    assert holding(stack) == ["DLQ"] * 2
    for who in (guest, stack.new_client()):
        with pytest.raises(NotFound):
            who.purge_topic(topic.id)


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_it_outwaits_a_publisher_that_has_the_topic_cached(stack, client, kind):
    topic = client.create_topic("acme", type=kind, partitions=1)
    publish(stack, topic)
    client.purge_topic(topic.id)
    stack.advance(20)
    with suppress(NotFound):
        publish(stack, topic)
    stack.advance(5 * MINUTE)
    assert holding(stack) == []


@pytest.mark.parametrize("behind", ["fanout", "sequence"])
def test_what_had_not_reached_the_log_is_erased_when_it_is_next_seen(stack, topic, behind):
    stack.stop(behind)
    publish(stack, topic)
    purged(stack, topic.id)
    stack.start(behind)
    stack.advance(MINUTE)
    assert holding(stack) == []
    assert not [item for item in stack.items(topology.LOG_TABLE) if topic.id in repr(item)]


def test_a_topic_that_left_no_record_is_known_by_its_dead_letters(stack, client, topic, talkative):
    """As one that an earlier release deleted."""
    stack.subscribe(topic.id, talkative(500), delivery_policy=NO_RETRIES)
    publish(stack, topic)
    client.delete_topic(topic.id)
    stack.settle()
    table = stack.platform().table(topology.DELIVERIES_TABLE)
    table.write_each([table.delete(Key.of(item)) for item in table.query(f"DELETED#{topic.id}")])
    with pytest.raises(NotFound):
        stack.new_client().purge_topic(topic.id)
    purged(stack, topic.id)
    assert holding(stack) == []


def test_a_topic_is_not_deleted_without_its_purge(stack, client, topic):
    stack.allow_failures()
    stack.aws.fail(function="control", resource="jobs")
    assert stack.signed("DELETE", "/v1/topics/orders?purge=true").status == 503
    assert stack.signed("DELETE", "/v1/topics/orders?purge=true").status == 202


def test_nothing_outlives_what_a_purge_finds_it_by(stack, client):
    topic = client.create_topic("acme", retention={"maxAgeSeconds": 365 * DAY})
    pull = client.subscribe(topic.id, protocol="pull", filter_policy={"who": [SECRET]})
    client.update_subscription(pull.id, filter_policy=None)
    client.unsubscribe(pull.id)
    publish(stack, topic, 1)
    client.update_topic(topic.id, retention={"maxAgeSeconds": DAY})
    publish(stack, topic, 1)
    stack.advance(40 * DAY, max_ticks=2)
    purged(stack, topic.id)
    assert holding(stack) == []
