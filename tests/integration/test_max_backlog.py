"""`maxBacklog` gives up only what it has to, and says so truly."""

import pytest

from fanlog_service import topology
from fanlog_service.clock import MINUTE
from fanlog_service.lambdas import fanout
from tests.support.publishing import publish_all


@pytest.mark.parametrize("overflow", ["dropNewest", "deadLetter"])
@pytest.mark.parametrize("published", [10, 13])
@pytest.mark.parametrize("trouble", ["crash", "rival", "lost reply"])
def test_a_fifo_message_is_queued_or_given_up_but_never_both(
    stack, client, fifo, endpoint, trouble, published, overflow
):
    subscription = stack.subscribe(
        fifo.id, endpoint, delivery_policy={"maxBacklog": 10, "overflow": overflow}
    )
    stack.allow_failures()
    stack.stop("push")

    def then_a_rival(call, proceed):
        reply = proceed(call)
        event = next(event for function, event in reversed(stack.invocations) if function == "fanout")
        fanout.build(stack.platform(topology.FANOUT.name))(event)
        return reply

    def last_send(call):
        return len(stack.aws.calls_by("fanout", "SendMessageBatch")) >= 9

    which = {"function": "fanout", "where": last_send}
    fault = {
        "crash": lambda: stack.aws.crash("SendMessageBatch", after=True, **which),
        "rival": lambda: stack.aws.inject(then_a_rival, "SendMessageBatch", **which),
        "lost reply": lambda: stack.aws.lose_reply("SendMessageBatch", attempts=3, **which),
    }[trouble]()
    publish_all(client, fifo.id, range(published), group_id="g")
    stack.advance(2 * MINUTE)
    stack.start("push")
    stack.advance(MINUTE)

    excess = [str(number) for number in range(10, published)]
    given_up = (len(excess), []) if overflow == "dropNewest" else (0, excess)
    assert fault.hits == 1
    assert endpoint.bodies == [str(number) for number in range(10)]
    dropped = client.get_subscription(subscription.id).progress.dropped
    assert (dropped, [letter.body for letter in client.list_dead_letters()]) == given_up


def test_a_pull_with_both_a_filter_and_a_bound_is_warned(stack, client, topic):
    settings = {"protocol": "pull", "filterPolicy": {"a": [1]}, "deliveryPolicy": {"maxBacklog": 10}}
    made = stack.signed("POST", f"/v1/topics/{topic.id}/subscriptions", settings).json()
    (warning,) = made["warnings"]
    assert "maxBacklog" in warning
    assert "filterPolicy" in warning
    edited = stack.signed("PATCH", f"/v1/subscriptions/{made['subscriptionId']}", {"filterPolicy": None})
    assert edited.json()["warnings"] == []


@pytest.mark.parametrize("overflow", ["dropNewest", "deadLetter"])
@pytest.mark.parametrize("trouble", ["crash", "lost reply"])
def test_a_standard_message_is_queued_or_given_up_but_never_both(
    stack, client, topic, endpoint, trouble, overflow
):
    policy = {"maxBacklog": 10, "overflow": overflow}
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=policy)
    stack.allow_failures()
    stack.stop("push")
    which = {"function": "fanout", "resource": subscription.id}
    if trouble == "crash":
        fault = stack.aws.crash("SendMessageBatch", after=True, **which)
    else:
        fault = stack.aws.lose_reply("SendMessageBatch", attempts=3, **which)
    publish_all(client, topic.id, range(13))
    stack.advance(3 * MINUTE)
    stack.start("push")
    stack.advance(2 * MINUTE)

    assert fault.hits == 1
    assert set(endpoint.bodies) == {str(number) for number in range(10)}
    dropped = client.get_subscription(subscription.id).progress.dropped
    letters = sorted(letter.body for letter in client.list_dead_letters())
    assert (dropped, letters) == ((3, []) if overflow == "dropNewest" else (0, ["10", "11", "12"]))


def test_a_message_that_was_given_up_is_not_queued_by_a_repeat_that_finds_room(
    stack, client, topic, endpoint
):
    stack.subscribe(topic.id, endpoint, delivery_policy={"maxBacklog": 1, "overflow": "deadLetter"})
    stack.stop("push")
    for body in ("fits", "overflows"):
        client.publish(topic.id, body)
        stack.settle()
    event = next(event for function, event in reversed(stack.invocations) if function == "fanout")
    stack.start("push")
    stack.advance(MINUTE)
    stack.stop("push")
    fanout.build(stack.platform(topology.FANOUT.name))(event)
    client.publish(topic.id, "finds room")
    stack.settle()
    stack.start("push")
    stack.advance(MINUTE)
    assert endpoint.bodies == ["fits", "finds room"]
