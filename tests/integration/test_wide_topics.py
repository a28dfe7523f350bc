import pytest

from fanlog_service.fanout.slices import SUBSCRIPTIONS_PER_SLICE


def subscribe_many(stack, topic, endpoint, count):
    for number in range(count):
        stack.client.subscribe(topic.id, endpoint.url, external_id=str(number))
    stack.settle()
    for call in endpoint.confirmations:
        assert stack.request("GET", call.json["confirmUrl"]).status == 200
    stack.settle()


@pytest.mark.parametrize("width", [120, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_a_wide_topic_goes_in_slices_while_others_keep_moving(stack, client, topic, endpoints, kind, width):
    wide = client.create_topic("wide", type=kind, partitions=1)
    crowd, single = endpoints(), endpoints()
    subscribe_many(stack, wide, crowd, width)
    stack.subscribe(topic.id, single)

    stack.stop("jobs")
    client.publish(wide.id, "to all", **({"group_id": "g"} if kind == "fifo" else {}))
    client.publish(topic.id, "to one")
    stack.settle()
    assert (single.bodies, len(crowd.notifications)) == (["to one"], SUBSCRIPTIONS_PER_SLICE)

    stack.start("jobs")
    stack.settle()
    served = [call.json["subscriptionId"] for call in crowd.notifications]
    assert len(served) == len(set(served)) == width


def test_a_warm_roster_loads_only_what_changed(stack, client, topic, endpoints):
    subscribe_many(stack, topic, endpoints(), 40)
    client.publish(topic.id, "warm")
    newcomer = endpoints()
    stack.subscribe(topic.id, newcomer)
    stack.aws.calls.clear()
    client.publish(topic.id, "x")
    stack.settle()
    (load,) = stack.aws.calls_by("fanout", "TransactGetItems")
    assert len(load.params["TransactItems"]) == 1
    assert (stack.aws.calls_by("fanout", "Query"), newcomer.bodies) == ([], ["x"])


def test_a_roster_that_is_far_behind_is_loaded_whole(stack, client, topic, endpoint):
    client.publish(topic.id, "warm")
    stack.settle()
    subscribe_many(stack, topic, endpoint, 40)
    client.publish(topic.id, "x")
    stack.settle()
    assert endpoint.bodies == ["x"] * 40
