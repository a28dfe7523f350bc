"""A topic's name in place of its id."""

import pytest

from fanlog.errors import NotFound
from fanlog_service.clock import MINUTE
from fanlog_service.topology import MESSAGES_TABLE


def test_p7_a_name_is_only_ever_the_callers_own(stack, client):
    guest = stack.new_client()
    topic = client.create_topic("acme.eu", access_policy={"publish": ["*"]})
    assert client.get_topic("acme.eu").id == topic.id
    for call in (lambda: guest.get_topic("acme.eu"), lambda: guest.publish("acme.eu", "x")):
        with pytest.raises(NotFound, match=r"acme\.eu"):
            call()
    own = guest.create_topic("acme.eu")
    guest.publish("acme.eu", "x")
    stack.settle()
    assert (len(list(guest.list_messages(own.id))), list(client.list_messages("acme.eu"))) == (1, [])


def test_what_looks_like_an_id_is_one(client, topic):
    client.create_topic(topic.id)
    assert client.get_topic(topic.id).name == "orders"


def group_for(kind):
    return "g" if kind == "fifo" else None


@pytest.mark.parametrize("old", ["standard", "fifo"])
@pytest.mark.parametrize("new", ["standard", "fifo"])
def test_p2_a_publish_just_after_a_name_has_moved_reaches_the_new_topic(stack, client, endpoint, old, new):
    client.create_topic("acme", type=old)
    client.publish("acme", "old", group_id=group_for(old))
    stack.settle()
    client.delete_topic("acme")
    topic = client.create_topic("acme", type=new, partitions=1)
    stack.subscribe(topic.id, endpoint)

    message = client.publish("acme", "new", client_ref="r", group_id=group_for(new))
    stack.settle()

    assert [(call.json["messageId"], call.json["topicId"]) for call in endpoint.notifications] == [
        (message.id, topic.id)
    ]
    assert [each.id for each in client.list_messages(topic.id)] == [message.id]
    assert [each.id for each in client.find_messages(topic.id, client_ref="r")] == [message.id]


def test_p2_so_does_one_without_a_group_where_the_new_topic_is_fifo(stack, client, endpoint):
    client.publish(client.create_topic("acme").name, "old")
    stack.settle()
    client.delete_topic("acme")
    stack.subscribe(client.create_topic("acme", type="fifo").id, endpoint)
    client.publish("acme", "new")
    stack.settle()
    assert endpoint.bodies == ["new"]


def test_p2_a_move_that_is_cut_short_is_finished(stack, client, endpoint):
    client.publish(client.create_topic("acme").name, "old")
    stack.settle()
    client.delete_topic("acme")
    stack.subscribe(client.create_topic("acme").id, endpoint)
    stack.allow_failures()
    stack.aws.lose_reply(
        "PutItem", attempts=3, function="jobs", where=lambda call: "messages" in call.params["TableName"]
    )
    client.publish("acme", "new")
    stack.advance(5 * MINUTE)
    assert endpoint.bodies == ["new"]


def test_p7_what_was_meant_for_the_old_topic_never_reaches_the_new(stack, client, topic):
    stack.stop("fanout")
    client.publish("orders", "by name, before")
    client.publish(topic.id, "by id, before")
    stack.clock.sleep(2)
    client.delete_topic("orders")
    new = client.create_topic("orders")
    client.publish(topic.id, "by id, after")
    stack.start("fanout")
    stack.settle()
    assert (list(client.list_messages(new.id)), stack.items(MESSAGES_TABLE)) == ([], [])


def test_publishing_by_name_outlasts_the_control_table(stack, client, topic, fifo):
    def publish_both():
        client.publish("orders", "x")
        client.publish("ledger", "x", group_id="g")

    publish_both()
    stack.aws.fail("GetItem", function="publish", times=None)
    stack.clock.sleep(MINUTE)
    publish_both()
    stack.aws.calls.clear()
    publish_both()
    assert "GetItem" not in [call.operation for call in stack.aws.calls_by("publish")]


def test_p7_clocks_that_may_disagree_do_not_blur_the_old_topic_and_the_new(stack, client, topic):
    stack.configure(FANLOG_CLOCK_SKEW_SECONDS="1")
    stack.stop("fanout")
    client.publish("orders", "before")
    client.delete_topic("orders")
    new = client.create_topic("orders")
    client.publish("orders", "after")
    stack.start("fanout")
    stack.settle()
    assert [message.body for message in client.list_messages(new.id)] == ["after"]
