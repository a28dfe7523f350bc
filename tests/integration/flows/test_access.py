"""Accounts, signing, topics and access policy."""

import pytest

from fanlog import Conflict, Forbidden, NotFound, Unauthenticated
from tests.support.publishing import bodies


def test_a_key_signs_for_its_account_and_only_with_its_secret(stack):
    owner = stack.new_client("shop")
    account = owner.get_account()
    assert (account.id, account.name) == (owner.account_id, "shop")

    with pytest.raises(Unauthenticated, match="does not match"):
        stack.client_for(owner.credentials.access_key, "another secret").get_account()
    assert stack.request("GET", "/v1/account").status == 401
    headers = stack.sign("POST", "/v1/topics", b'{"name":"a"}', owner)
    assert stack.request("POST", "/v1/topics", b'{"name":"b"}', headers).status == 401
    assert stack.request("POST", "/v1/topics", b'{"name":"a"}', headers).status == 201
    assert [topic.name for topic in owner.list_topics()] == ["a"]


def test_a_read_only_key_reads_and_cannot_write(stack, client, topic):
    reader = stack.new_client(account_id=client.account_id, read_only=True)
    assert reader.get_topic(topic.id) == topic
    with pytest.raises(Forbidden):
        reader.publish(topic.id, "x")


def test_topics_are_created_once_listed_changed_and_counted(stack):
    client = stack.new_client(topics=3)
    a, b, c = (client.create_topic(name) for name in "abc")
    assert client.create_topic("a") == a
    with pytest.raises(Conflict, match="partitions"):
        client.create_topic("a", partitions=2)
    with pytest.raises(Conflict, match="topics quota of 3"):
        client.create_topic("d")
    assert list(client.list_topics(page_size=2)) == [a, b, c]

    client.update_topic(b.id, retention={"maxMessages": 5})
    assert client.find_topic("b").retention.max_messages == 5
    assert client.get_account().usage["topics"] == 3


def test_the_access_policy_grants_and_revokes_each_right(stack, client, topic):
    guest = stack.new_client("guest")
    with pytest.raises(NotFound):
        guest.publish(topic.id, "before the grant")

    client.update_topic(topic.id, access_policy={"publish": [guest.account_id]})
    stack.advance(31)  # Functions cache a topic for 30 seconds.
    guest.publish(topic.id, "granted")
    with pytest.raises(Forbidden):
        guest.subscribe(topic.id)

    client.update_topic(topic.id, access_policy={"publish": [], "subscribe": [guest.account_id]})
    stack.advance(31)
    with pytest.raises(Forbidden):
        guest.publish(topic.id, "revoked")
    subscription = guest.subscribe(topic.id, start_from="earliest")
    stack.settle()
    assert bodies(guest.pull(subscription.id)) == ["granted"]
