"""What replies say so that a console need not guess."""

import pytest

from tests.integration.receipts.carriers import Line, status


def test_creating_again_says_so_only_if_asked(stack):
    def create(query):
        return stack.signed("POST", f"/v1/topics{query}", {"name": "orders"}).json()

    first, again = create("?expand=true"), create("?expand=true")
    assert (first.pop("created"), again.pop("created")) == (True, False)
    assert first == again == create("")


def test_subscribing_says_whether_it_sent_a_confirmation_request(stack, client, topic, endpoint):
    def subscribe():
        body = {"protocol": "http", "endpoint": endpoint.url}
        reply = stack.signed("POST", f"/v1/topics/{topic.id}/subscriptions?expand=true", body).json()
        stack.settle()
        return reply["created"], reply["confirmationRequested"], len(endpoint.confirmations)

    assert [subscribe() for _ in range(3)] == [(True, True, 1), (False, True, 2), (False, False, 2)]
    client.confirm(endpoint.confirmations[-1].json["confirmUrl"])
    stack.advance(120)
    assert subscribe() == (False, False, 2)


def test_an_edit_of_an_old_revision_is_refused(stack, client, topic, endpoint):
    path = f"/v1/subscriptions/{(subscription := stack.subscribe(topic.id, endpoint)).id}"
    revision = stack.signed("GET", path).json()["revision"]
    client.pause(subscription.id)
    client.rotate_secret(subscription.id)
    replies = [
        stack.signed("PATCH", path, {"filterPolicy": {"n": [n]}, "ifRevision": revision}) for n in (1, 2)
    ]
    assert [reply.status for reply in replies] == [200, 409]
    assert client.get_subscription(subscription.id).filter_policy == {"n": [1]}
    assert stack.signed("PATCH", path, {"ifRevision": replies[0].json()["revision"]}).status == 200


def test_a_message_that_a_pause_holds_has_no_next_attempt(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [600]})

    def state(message):
        found = stack.signed("GET", f"/v1/subscriptions/{subscription.id}/messages/{message.id}").json()
        return found["detail"], found["heldBy"], bool(found["nextAttemptAt"])

    delivered = client.publish(topic.id, "x")
    stack.settle()
    endpoint.status = 500
    tried = client.publish(topic.id, "x")
    stack.settle()
    assert state(tried) == ("retrying", None, True)
    client.pause(subscription.id)
    untried = client.publish(topic.id, "x")
    stack.advance(3600, max_ticks=5)
    assert [state(each) for each in (delivered, tried, untried)] == [
        ("delivered", None, False),
        ("retrying", "paused", False),
        ("queued", "paused", False),
    ]


def test_a_redriven_message_is_queued_until_it_is_tried(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    endpoint.status = 500
    message = client.publish(topic.id, "x")
    seen = []
    for step in (client.pause, lambda _: client.redrive(), client.resume):
        stack.advance(600, max_ticks=3)
        step(subscription.id)
        stack.advance(600, max_ticks=3)
        state = client.get_message_state(subscription.id, message.id)
        seen.append((state.detail, state.held_by))
    assert seen == [("deadLettered", None), ("queued", "paused"), ("deadLettered", None)]


def test_one_call_says_what_became_of_several_messages(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, event_types=["invoice.*"])
    ids = [
        client.publish(topic.id, "x", event_type=name, client_ref="7").id for name in ("invoice.paid", "b")
    ]
    foreign = client.publish(client.create_topic("other").id, "x", event_type="secret").id
    stack.settle()
    path = f"/v1/subscriptions/{subscription.id}/messages?messageIds="
    found = stack.signed("GET", path + "%2C".join([*ids, foreign, "x"])).json()["messages"]
    assert [(each["eventType"], each["clientRef"], each["detail"]) for each in found] == [
        ("invoice.paid", "7", "delivered"),
        ("b", "7", "filteredOut"),
        (None, None, "unknown"),
        (None, None, "unknown"),
    ]
    assert [stack.signed("GET", path + "%2C".join("x" * n)).status for n in (25, 26)] == [200, 400]


def test_each_attempt_says_what_began_its_run(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    endpoint.status = 500
    message = client.publish(topic.id, "x")
    for again in (
        client.redrive,
        lambda: client.resend(subscription.id, message.id),
        lambda: client.replay(subscription.id, "earliest"),
    ):
        stack.advance(5)
        again()
    stack.advance(5)
    state = stack.signed("GET", f"/v1/subscriptions/{subscription.id}/messages/{message.id}").json()
    assert [attempt["run"] for attempt in state["attempts"]] == ["first", "redrive", "resend", "replay"]


@pytest.mark.parametrize(
    ("policy", "scope", "message", "reason", "keys"),
    [
        ({"a": [1]}, "attributes", {"attributes": {"a": 1}}, None, []),
        ({"a": [1], "b": [2], "c": [3]}, "attributes", {"attributes": {"b": 2}}, "keys", ["a", "c"]),
        ({"a": [{"exists": False}]}, "attributes", {}, "noAttributes", ["a"]),
        ({"a": {"b": [1]}}, "body", {"body": "[1]"}, "bodyNotJson", ["a.b"]),
        ({"$or": [{"a": [1], "b": [1]}, {"c": [1], "d": [1]}]}, "body", {"body": '{"c": 1}'}, "keys", ["d"]),
        ({"x" * 200: {"b": [1]}}, "body", {"body": "{}"}, "keys", ["…b"]),
    ],
)
def test_the_filter_test_says_why_there_is_no_match(stack, policy, scope, message, reason, keys):
    body = {"filterPolicy": policy, "filterScope": scope, "message": {"body": "x"} | message}
    verdict = stack.signed("POST", "/v1/filters/test", body).json()
    assert verdict == {"match": reason is None, "reason": reason, "keys": keys}


def test_a_repeated_receipt_counts_once_toward_quality(stack, listed):
    line = Line(stack, "generic")
    line.register("known")
    line.report(*[status("known", "delivered"), status("unknown", "sent"), "?"] * 3)
    line.report([status("twice", "sent")] * 2)
    (day,) = (route["quality"] for route in listed("/v1/routes", expand="true"))
    assert [day[name] for name in ("concluded", "receipts", "quarantined", "quarantineRate")] == [
        1,
        4,
        3,
        0.75,
    ]
