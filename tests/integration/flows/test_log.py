"""Reading the log, retention, pulling, seeking and replaying."""

import pytest

from fanlog import Conflict, NotFound, Offset
from tests.support.publishing import bodies, publish_all


def test_the_log_is_read_by_offset_and_by_id(stack, client, topic):
    publish_all(client, topic.id, "abc")
    stack.settle()
    binary = client.publish(topic.id, b"\xff\x00")
    stack.settle()
    assert [message.offset for message in client.list_messages(topic.id, page_size=3)] == [0, 1, 2, 3]
    page = client.read_log(topic.id, offset=1, limit=2)
    assert (bodies(page), page.next_offset, page.end_offset) == (["b", "c"], 3, 4)
    message = client.get_message(topic.id, binary.id)
    assert (message.offset, message.payload) == (3, b"\xff\x00")


def test_retention_evicts_by_count_and_by_age_and_offsets_carry_on(stack, client):
    topic = client.create_topic("short", retention={"maxMessages": 2, "maxAgeSeconds": 60})
    evicted, *_ = publish_all(client, topic.id, "abc")
    stack.settle()
    page = client.read_log(topic.id, offset=0)
    assert (bodies(page), page.earliest_offset, page.skipped) == (["b", "c"], 1, 1)
    with pytest.raises(NotFound):
        client.get_message(topic.id, evicted.id)

    stack.advance(61)
    client.publish(topic.id, "d")
    stack.settle()
    assert [(message.offset, message.body) for message in client.list_messages(topic.id)] == [(3, "d")]


def test_a_pull_is_leased_until_its_ack_and_a_seek_goes_back(stack, client, topic):
    subscription = client.subscribe(topic.id, protocol="pull")
    publish_all(client, topic.id, "abc")
    stack.settle()
    first = client.pull(subscription.id, max_messages=2)
    assert (bodies(first), bodies(client.pull(subscription.id))) == (["a", "b"], [])
    client.ack(subscription.id, first.ack_token)

    abandoned = client.pull(subscription.id, ack_deadline_seconds=10)
    stack.advance(10)
    again = client.pull(subscription.id)
    assert [(message.body, message.deliveries) for message in again.messages] == [("c", 2)]
    with pytest.raises(Conflict, match="lease"):
        client.ack(subscription.id, abandoned.ack_token)
    client.ack(subscription.id, again.ack_token)
    assert client.get_subscription(subscription.id).progress.backlog == 0

    client.seek(subscription.id, Offset(0, 1))
    assert bodies(client.pull(subscription.id)) == ["b", "c"]


@pytest.mark.parametrize("type_", ["standard", "fifo"])
def test_start_from_gives_history_and_then_live_messages(stack, client, endpoint, type_):
    topic = client.create_topic("orders", type=type_, partitions=1)
    fields = {"group_id": "g"} if type_ == "fifo" else {}
    publish_all(client, topic.id, "abc", **fields)
    stack.settle()
    stack.subscribe(topic.id, endpoint, start_from=Offset(0, 1))
    client.publish(topic.id, "d", **fields)
    stack.settle()
    assert (endpoint.bodies if type_ == "fifo" else sorted(endpoint.bodies)) == ["b", "c", "d"]


def test_a_replay_pushes_a_range_again(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    publish_all(client, topic.id, "abcd")
    stack.advance(1)
    job = client.replay(subscription.id, Offset(0, 1), until=Offset(0, 3))
    stack.settle()
    replayed = sorted((call.json["body"], call.json["replayId"]) for call in endpoint.notifications[4:])
    assert replayed == [("b", job.id), ("c", job.id)]
    assert (client.get_job(job.id).status, client.get_job(job.id).processed) == ("done", 2)
