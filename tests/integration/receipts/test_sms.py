import json

import pytest

from tests.integration.receipts.carriers import Carrier, Line, notices_on


@pytest.fixture
def topic(stack):
    return stack.client.create_topic("alerts")


def subscribing(stack, topic, *routes, **settings):
    body = {"protocol": "sms", "endpoint": "+15555550101", "routeIds": [route.id for route in routes]}
    return stack.signed("POST", f"/v1/topics/{topic.id}/subscriptions", body | settings)


def subscribe(stack, topic, *routes, **settings):
    reply = subscribing(stack, topic, *routes, **settings)
    assert (reply.status, reply.json().get("status")) == (201, "Confirmed"), reply.body
    stack.settle()


def send(stack, topic, text="hello"):
    message = stack.client.publish(topic.id, text)
    stack.settle()
    return message.id


def outbounds(stack, message_id):
    return sorted(stack.client.list_outbound(message_id), key=lambda outbound: outbound.attempts[0].at)


def answering(status, body):
    return lambda call: call.reply(status, body=json.dumps(body).encode())


def dead_letters(stack):
    return stack.signed("GET", "/v1/dlqs/default/messages").json()["messages"]


@pytest.mark.parametrize("provider", ["twilio", "vonage"])
def test_a_message_becomes_a_text_whose_receipt_reaches_the_status_topic(stack, topic, endpoint, provider):
    statuses = stack.client.create_topic("status")
    carrier = Carrier(stack, endpoint, provider, statusTopicId=statuses.id)
    subscribe(stack, topic, carrier)
    message_id = send(stack, topic, "code 1 & 2")
    carrier.conclude("delivered")
    stack.settle()
    assert [fields.get("Body") or fields["text"] for fields in carrier.submits] == ["code 1 & 2"]
    (notice,) = notices_on(stack, statuses.id)
    assert (notice["clientRef"], notice["recipient"], notice["state"]) == (
        message_id,
        "+15555550101",
        "delivered",
    )
    assert "hunter2" not in stack.logs


@pytest.mark.parametrize("refusal", ["inside a 200", "429", "no connection"])
def test_a_definite_refusal_fails_over(stack, topic, endpoints, refusal):
    first, second = Carrier(stack, endpoints(), "vonage"), Carrier(stack, endpoints())
    first.answer = answering(429 if refusal == "429" else 200, {"messages": [{"status": "9"}]})
    if refusal == "no connection":
        first.endpoint.close()
    subscribe(stack, topic, first, second)
    found = [outbounds(stack, send(stack, topic)) for _ in range(3)]
    tries = {tuple((a.route_id, a.outcome) for a in outbound.attempts) for (outbound,) in found}
    assert ((first.id, "refused"), (second.id, "accepted")) in tries
    assert len(second.submits) == 3


@pytest.mark.parametrize("trouble", ["dropped", "500", "garbled", "timeout", "crash"])
def test_a_submit_that_may_have_gone_through_is_never_sent_again(stack, topic, endpoints, trouble):
    carriers = [Carrier(stack, endpoints()), Carrier(stack, endpoints())]
    for carrier in carriers:
        carrier.answer = {
            "dropped": lambda call: call.drop(),
            "500": answering(500, {}),
            "garbled": answering(201, "ok"),
            "timeout": lambda call: call.hang(),
        }.get(trouble)
    if trouble == "crash":
        stack.aws.crash(function="push", where=lambda call: any(carrier.submits for carrier in carriers))
    subscribe(stack, topic, *carriers, deliveryPolicy={"timeoutSeconds": 1})
    message_id = send(stack, topic)
    stack.advance(3600, max_ticks=3)
    (outbound,) = outbounds(stack, message_id)
    assert [attempt.outcome for attempt in outbound.attempts] == ["uncertain"]
    assert (sum(len(carrier.submits) for carrier in carriers), dead_letters(stack)) == (1, [])
    for carrier in carriers:
        carrier.conclude("delivered")
    stack.settle()
    assert stack.client.get_outbound(outbound.id).state == "delivered"


def test_a_message_that_the_queue_brings_twice_is_one_text(stack, topic, endpoint):
    carrier = Carrier(stack, endpoint)
    subscribe(stack, topic, carrier)
    stack.activate(next(stack.client.list_subscriptions(topic.id)).id)
    stack.aws.crash("SendMessageBatch", after=True, function="fanout", resource="sub_")
    message_id = send(stack, topic)
    stack.advance(120)
    assert sum(map(len, stack.pushed_batches())) == 2
    assert (len(carrier.submits), len(outbounds(stack, message_id))) == (1, 1)


def test_a_long_text_with_a_refused_part_fails_and_is_not_repeated(stack, topic, endpoint):
    carrier = Carrier(stack, endpoint, "vonage")
    parts = [{"status": "0", "message-id": "P1"}, {"status": "1", "error-text": "Throttled"}]
    carrier.answer = answering(200, {"messages": parts})
    subscribe(stack, topic, carrier)
    message_id = send(stack, topic, "x" * 200)
    carrier.report("messageId=P1&status=delivered")
    stack.advance(60)
    (outbound,) = outbounds(stack, message_id)
    assert (outbound.state, outbound.provider_code, outbound.conflict) == ("failed", "1", False)
    assert (len(carrier.submits), carrier.quarantine()) == (1, [])


def test_a_recipient_who_opted_out_is_not_reached_by_another_route(stack, topic, endpoints):
    carriers = [Carrier(stack, endpoints()), Carrier(stack, endpoints())]
    for carrier in carriers:
        carrier.answer = answering(400, {"code": 21610, "message": "unsubscribed"})
    subscribe(stack, topic, *carriers)
    (outbound,) = outbounds(stack, send(stack, topic))
    assert (outbound.state, outbound.provider_code, len(outbound.attempts)) == ("failed", "21610", 1)
    assert [letter["reason"] for letter in dead_letters(stack)] == ["undeliverable"]


def test_refusals_are_retried_then_fail_and_a_redrive_is_a_new_outbound(stack, topic, endpoint):
    carrier = Carrier(stack, endpoint)
    carrier.answer = answering(401, {"code": 20003})
    subscribe(stack, topic, carrier, deliveryPolicy={"retryDelaysSeconds": [5]})
    message_id = send(stack, topic)
    assert [outbound.state for outbound in outbounds(stack, message_id)] == ["submitted"]
    stack.advance(10)
    carrier.answer = None
    assert stack.signed("POST", "/v1/dlqs/default/redrive", {}).status == 202
    stack.settle()
    found = [(o.state, o.provider_code, len(o.attempts)) for o in outbounds(stack, message_id)]
    assert found == [("failed", "20003", 2), ("submitted", None, 1)]


def test_what_cannot_be_a_text_is_dead_lettered_unsent(stack, topic, endpoint):
    carrier = Carrier(stack, endpoint)
    subscribe(stack, topic, carrier)
    for body in ("x" * 1601, b"\xff"):
        send(stack, topic, body)
    assert (carrier.submits, len(dead_letters(stack))) == ([], 2)


def test_traffic_leaves_a_carrier_that_stops_delivering_and_returns_when_it_recovers(stack, topic, endpoints):
    usual, spare = Carrier(stack, endpoints()), Carrier(stack, endpoints(), "vonage")
    subscribe(stack, topic, usual, spare)

    def share_of_usual(its_receipts, rounds):
        before = len(usual.submits)
        for _ in range(rounds):
            stack.client.publish_batch(topic.id, ["hello"] * 10)
            stack.settle()
            usual.conclude(its_receipts)
            spare.conclude("delivered")
            stack.settle()
            stack.clock.sleep(3)
        return (len(usual.submits) - before) / (10 * rounds)

    assert share_of_usual("delivered", 3) > 0.7
    share_of_usual("undelivered", 1)
    assert 0 < share_of_usual("undelivered", 5) < 0.25
    # Only its probes can show that it has recovered.
    assert any(share_of_usual("delivered", 1) > 0.6 for _ in range(30))
    assert share_of_usual("delivered", 3) > 0.7


def test_a_subscription_needs_its_own_routes_that_can_send(stack, topic, endpoint):
    theirs = Carrier(stack, endpoint, client=stack.new_client("other"))
    for route, cause in ((theirs, "no such route"), (Line(stack, "twilio"), "has no `send`")):
        reply = subscribing(stack, topic, route)
        assert (reply.status, cause in reply.json()["error"]["message"]) == (400, True)


def test_a_route_cannot_report_to_the_topic_that_it_sends_for(stack, topic, endpoints):
    assert subscribing(stack, topic, Carrier(stack, endpoints(), statusTopicId=topic.id)).status == 400
    carrier = Carrier(stack, endpoints())
    subscribe(stack, topic, carrier)
    assert stack.signed("PATCH", f"/v1/routes/{carrier.id}", {"statusTopicId": topic.id}).status == 409


def test_a_deleted_route_is_passed_over(stack, topic, endpoints):
    gone, left = Carrier(stack, endpoints()), Carrier(stack, endpoints())
    subscribe(stack, topic, gone, left)
    stack.client.delete_route(gone.id)
    send(stack, topic)
    assert (len(gone.submits), len(left.submits)) == (0, 1)
