"""Standard topics with few messages in a stream batch share the calls around their appends."""

from collections import Counter

import pytest

from fanlog_service.clock import MINUTE
from fanlog_service.fanout import thin_topics
from tests.support.publishing import bodies, publish_all


@pytest.fixture
def three(stack, client, endpoints):
    """Three topics, each with its subscriber."""
    made = {client.create_topic(name).id: endpoints() for name in "abc"}
    for topic_id, endpoint in made.items():
        stack.subscribe(topic_id, endpoint, active=True)
    return made


def publish_to_each(stack, client, topic_ids, body="x"):
    for topic_id in topic_ids:
        client.publish(topic_id, body)
    stack.aws.calls.clear()
    stack.settle()


def operations(stack):
    return [call.operation for call in stack.aws.calls_by("fanout")]


def outcome(client, topics):
    """What each topic's subscriber and log have."""
    return [(endpoint.bodies, bodies(client.read_log(topic_id))) for topic_id, endpoint in topics.items()]


ONCE = (["x"], ["x"])


def test_many_topics_are_read_together_before_and_after_appends_of_ten_a_call(stack, client):
    topic_ids = [client.create_topic(f"t{number}").id for number in range(25)]
    for body in "xy":
        publish_to_each(stack, client, topic_ids, body)
    assert operations(stack) == ["BatchGetItem", *["SendMessageBatch"] * 3, "BatchGetItem"]
    assert [bodies(client.read_log(topic_id)) for topic_id in topic_ids] == [["x", "y"]] * 25


def test_more_topics_than_one_read_takes_are_all_logged(stack, client):
    topic_ids = [client.create_topic(f"t{number}").id for number in range(101)]
    publish_to_each(stack, client, topic_ids)
    calls = Counter(operations(stack))
    assert (calls["BatchGetItem"], calls["SendMessageBatch"], calls["GetItem"]) == (4, 11, 0)
    assert bodies(client.read_log(topic_ids[-1])) == ["x"]


def test_a_subscription_that_joins_just_before_the_appends_gets_the_message(stack, client, three, endpoint):
    # Warm, because a cold fan-out would find the subscription whichever version of the topic it had read.
    publish_to_each(stack, client, three, "old")
    client.subscribe(next(iter(three)), endpoint.url, start_from="earliest")
    stack.settle()

    def confirm_first(call, proceed):
        assert stack.request("GET", endpoint.confirmations[0].json["confirmUrl"]).status == 200
        stack.stop("fanout")
        stack.settle()
        stack.start("fanout")
        return proceed(call)

    stack.aws.inject(confirm_first, "SendMessageBatch", function="fanout", resource="sequence")
    publish_to_each(stack, client, three)
    stack.advance(MINUTE)
    assert sorted(endpoint.bodies) == ["old", "x"]


@pytest.mark.parametrize(
    "fault",
    [
        lambda aws: aws.throttle("BatchGetItem", function="fanout", times=None),
        lambda aws: aws.leave_unprocessed("BatchGetItem", function="fanout", times=None),
        lambda aws: aws.throttle("SendMessageBatch", function="fanout"),
        lambda aws: aws.fail_entries(function="fanout"),
        lambda aws: aws.lose_reply("SendMessageBatch", attempts=3, function="fanout"),
    ],
    ids=["reads fail", "keys are left", "the send fails", "an entry fails", "the send's reply is lost"],
)
def test_what_a_shared_call_leaves_is_done_at_once_and_only_once(stack, client, three, fault):
    with fault(stack.aws) as injected:
        publish_to_each(stack, client, three)
    assert injected.hits
    assert outcome(client, three) == [ONCE] * 3
    assert not stack.aws.calls_by("jobs")


def test_a_topic_whose_append_is_repeated_is_read_again_after_it(stack, client, three):
    publish_to_each(stack, client, three)
    stack.aws.fail_entries(function="fanout")
    publish_to_each(stack, client, three)
    assert operations(stack)[-4:] == ["GetItem", "SendMessageBatch", "GetItem", "SendMessageBatch"]
    assert operations(stack).count("GetItem") == 2


def test_a_throttled_topic_is_not_waited_for_and_loses_nothing(stack, client, three):
    hot = next(iter(three))

    def about_hot(call):
        return hot in str(call.params)

    started = stack.clock.now()
    with (
        stack.aws.leave_unprocessed("BatchGetItem", function="fanout", where=about_hot, times=None) as left,
        stack.aws.throttle("GetItem", function="fanout", where=about_hot, times=None),
    ):
        stack.stop("jobs")
        publish_to_each(stack, client, three)
    assert (left.hits, stack.clock.now()) == (1, started)
    assert outcome(client, three) == [([], []), ONCE, ONCE]
    stack.start("jobs")
    stack.advance(MINUTE)
    assert outcome(client, three) == [ONCE] * 3


def test_a_topic_whose_subscriptions_do_not_load_holds_up_no_other(stack, client, three):
    broken = next(iter(three))
    stack.stop("jobs")
    with stack.aws.throttle("Query", function="fanout", where=lambda c: broken in str(c.params), times=None):
        publish_to_each(stack, client, three)
    assert outcome(client, three) == [([], ["x"]), ONCE, ONCE]
    stack.start("jobs")
    stack.advance(MINUTE)
    assert outcome(client, three) == [ONCE] * 3


def test_busy_fifo_signalled_and_deleted_topics_share_no_send(stack, client, three, fifo, monkeypatch):
    monkeypatch.setattr(thin_topics, "ENTRIES_PER_APPEND", 5)
    busy, deleted = client.create_topic("busy"), client.create_topic("deleted")
    signalled = client.create_topic("signalled", partitions=9)
    client.subscribe(signalled.id, protocol="pull")
    publish_all(client, busy.id, range(6))
    client.publish(fifo.id, "x", group_id="g")
    client.publish(deleted.id, "x")
    client.delete_topic(deleted.id)
    publish_to_each(stack, client, [*three, signalled.id])
    sends = [
        c for c in stack.aws.calls_by("fanout", "SendMessageBatch") if "sequence" in c.params["QueueUrl"]
    ]
    groups = [{entry["MessageGroupId"].partition("-")[0] for entry in c.params["Entries"]} for c in sends]
    assert groups == [set(three), {signalled.id}, {busy.id}]
    assert [call for call in stack.aws.calls_by("sequence") if f"APPENDED#{signalled.id}" in str(call.params)]
    assert outcome(client, three) == [ONCE] * 3
