"""Plain reads can see some of a transaction's items before the others. What is late has not expired."""

from contextlib import contextmanager

import pytest

from fanlog import FanlogError
from fanlog_service.clock import DAY
from tests.support.publishing import bodies, publish_all


def unseen(stack, operation, is_late, **which):
    """Leave out of replies the items for which `is_late(pk, sk)`."""

    def shown(items):
        return [item for item in items if not is_late(item["pk"]["S"], item["sk"]["S"])]

    def effect(call, proceed):
        reply = proceed(call)
        if "Items" in reply:
            return {**reply, "Items": shown(reply["Items"])}
        return {**reply, "Responses": {table: shown(items) for table, items in reply["Responses"].items()}}

    return stack.aws.inject(effect, operation, **{"times": None, **which})


@contextmanager
def late(stack, what, offset, seconds):
    """The segment at `offset`, or every body, shows only after so long."""
    until = stack.clock.now() + seconds

    def is_late(pk, sk):
        named = pk.startswith("LOG#") and int(sk) == offset if what == "segment" else "#" not in pk
        return named and stack.clock.now() < until

    with unseen(stack, "Query" if what == "segment" else "BatchGetItem", is_late):
        yield


@pytest.fixture
def topic(client):
    return client.create_topic("orders", type="fifo", partitions=1, retention={"maxAgeSeconds": 60})


def publish(client, topic, letters):
    for letter in letters:
        publish_all(client, topic.id, letter, group_id="g")


@pytest.mark.parametrize("what", ["segment", "body"])
@pytest.mark.parametrize("offset", [0, 1, 2])
def test_a_reader_waits_for_the_rest_of_an_append(stack, client, topic, what, offset):
    publish(client, topic, "abc")
    with late(stack, what, offset, 0.1):
        assert bodies(client.read_log(topic.id, offset=offset)) == list("abc"[offset:])
    assert bodies(client.read_log(topic.id)) == list("abc")


@pytest.mark.parametrize("what", ["segment", "body"])
def test_an_append_that_stays_half_seen_is_a_503_and_evicts_nothing(stack, client, topic, what):
    subscription = client.subscribe(topic.id, protocol="pull")
    publish(client, topic, "ab")
    with late(stack, what, 0, DAY), pytest.raises(FanlogError, match="503"):
        client.pull(subscription.id)
    pulled = client.pull(subscription.id)
    assert (bodies(pulled), pulled.skipped) == (list("ab"), 0)


def test_a_late_segment_is_told_from_the_expired_ones_before_it(stack, client, topic):
    publish(client, topic, "ab")
    stack.advance(10 * DAY)
    publish(client, topic, "cd")
    with unseen(stack, "Query", lambda pk, sk: pk.startswith("LOG#") and int(sk) < 2):
        with late(stack, "segment", 2, 0.1):
            page = client.read_log(topic.id)
        assert (page.earliest_offset, bodies(page)[0]) == (2, "c")


@pytest.mark.parametrize("what", ["segment", "body"])
def test_fifo_fan_out_drops_nothing_that_is_late(stack, client, topic, endpoint, what):
    stack.subscribe(topic.id, endpoint)
    with late(stack, what, 0, 0.1):
        client.publish(topic.id, "a", group_id="g")
        stack.settle()
    assert endpoint.bodies == ["a"]


def test_a_stream_record_that_comes_before_the_head_moves_is_brought_again(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    stale = unseen(
        stack,
        "BatchGetItem",
        lambda pk, sk: True,
        function="fanout",
        where=lambda call: "HEAD#" in str(call.params),
        times=1,
    )
    client.publish(topic.id, "a", group_id="g")
    stack.settle()
    stack.advance(60)
    assert (stale.hits, endpoint.bodies) == (1, ["a"])


def test_a_repeated_registration_waits_for_the_outbound_that_its_claim_names(stack, client):
    route = client.create_route("texts", "generic")
    body = {"routeId": route.id, "providerRefs": ["a"]}
    first = stack.signed("POST", "/v1/outbound", body).json()
    stale = unseen(
        stack,
        "BatchGetItem",
        lambda pk, sk: True,
        where=lambda call: "OUTBOUND#" in str(call.params),
        times=1,
    )
    assert (stack.signed("POST", "/v1/outbound", body).json(), stale.hits) == (first, 1)
