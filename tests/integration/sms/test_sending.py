import pytest

from fanlog_service.clock import DAY, HOUR, MINUTE
from tests.integration.receipts.carriers import Line, notices_on
from tests.integration.sms.carriers import PHONE, Provider, ending, posting, queue, send
from tests.support.world import everything


def test_a_text_is_one_write_and_then_goes_out_and_is_forgotten(stack, endpoint):
    statuses = stack.client.create_topic("status")
    carrier = Provider(stack, endpoint, statusTopicId=statuses.id)
    stack.settle()
    stack.aws.calls.clear()
    reply = posting(stack, carrier, clientRef="login")
    outbound_id = reply.json()["outboundId"]
    assert (reply.status, reply.json()) == (
        202,
        {"outboundId": outbound_id, "state": "queued", "segments": 1},
    )
    assert [call.operation for call in stack.aws.calls if call.operation != "GetItem"] == [
        "TransactWriteItems"
    ]
    queued = stack.client.get_outbound(outbound_id)
    assert (queued.state, queued.route_id, queued.attempts) == ("queued", carrier.id, [])
    assert "424242" in repr(everything(stack))

    stack.settle()
    carrier.conclude("delivered")
    stack.settle()
    assert [(each["To"], each["Body"]) for each in carrier.submits] == [(PHONE, "Your code is 424242")]
    assert "ValidityPeriod" not in carrier.submits[0]
    assert [(n["state"], n["clientRef"]) for n in notices_on(stack, statuses.id)] == [
        ("submitted", "login"),
        ("delivered", "login"),
    ]
    assert "424242" not in repr(everything(stack)) + stack.logs


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"to": "555-555-0101"}, "start it with + and the country code"),
        ({"to": "+1555"}, "wrong length for a +1 number"),
        ({"to": "+15555550101 ext. 3"}, "not a phone number"),
        ({"body": ""}, "body"),
        ({"body": "x" * 1601}, "body"),
        ({"ttlSeconds": 19}, "ttlSeconds"),
        ({"failoverOn": ["timeout"]}, "it takes uncertain"),
        ({"routeIds": []}, "routeIds"),
    ],
)
def test_a_bad_request_names_its_cause(stack, twilio, change, said):
    reply = posting(stack, twilio, **change)
    assert (reply.status, said in reply.json()["error"]["message"]) == (400, True)


def test_a_route_must_be_able_to_send(stack, twilio):
    assert b"has no `send`" in posting(stack, twilio, Line(stack, "twilio")).body


def test_a_key_gives_the_same_outbound_for_a_day(stack, twilio):
    first = send(stack, twilio, idempotencyKey="k", body="x" * 161)
    again = posting(stack, twilio, idempotencyKey="k").json()
    assert again == {"outboundId": first, "state": "submitted", "segments": 2}
    stack.clock.sleep(DAY + 1)
    second = send(stack, twilio, idempotencyKey="k")
    assert (second != first, len(twilio.submits)) == (True, 2)
    stack.signed("DELETE", f"/v1/outbound/{second}")
    assert posting(stack, twilio, idempotencyKey="k").status == 409


def test_what_is_left_of_the_ttl_goes_to_the_carrier(stack, twilio, vonage):
    for route in (twilio, vonage):
        queue(stack, route, ttlSeconds=100)
        queue(stack, route, ttlSeconds=45)
    stack.clock.sleep(40)
    stack.settle()
    assert sorted(int(each["ValidityPeriod"]) for each in twilio.submits) == [5, 60]
    assert sorted(int(each["ttl"]) for each in vonage.submits) == [20_000, 60_000]


@pytest.mark.parametrize("found_by", ["push", "sweep"])
def test_a_text_past_its_ttl_is_not_sent(stack, twilio, found_by):
    outbound_id = queue(stack, twilio, ttlSeconds=20)
    stack.clock.sleep(21)
    if found_by == "sweep":
        stack.stop("push")
    stack.sweep() if found_by == "sweep" else stack.settle()
    assert (ending(stack, outbound_id), twilio.submits) == (("failed", "expired"), [])
    assert "424242" not in repr(everything(stack))


@pytest.mark.parametrize("trouble", ["503", "dropped", "crash"])
def test_a_submit_that_may_have_gone_through_is_not_repeated(stack, twilio, vonage, in_order, trouble):
    if trouble == "crash":
        stack.aws.crash(function="push", where=lambda call: twilio.submits)
    twilio.answer = {"503": lambda call: call.reply(503), "dropped": lambda call: call.drop()}.get(trouble)
    outbound_id = send(stack, twilio, vonage)
    stack.advance(5 * MINUTE)
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, [a.outcome for a in outbound.attempts]) == ("submitted", ["uncertain"])
    assert (len(twilio.submits), vonage.submits) == (1, [])


@pytest.mark.parametrize(
    ("first", "second", "state", "by"),
    [
        ("delivered", "failed", "delivered", "twilio"),
        ("failed", "delivered", "delivered", "vonage"),
        ("failed", "failed", "failed", "vonage"),
        (None, "failed", "submitted", "vonage"),
    ],
)
def test_after_an_uncertain_failover_either_carrier_may_deliver(
    stack, twilio, vonage, in_order, first, second, state, by
):
    twilio.answers(503)
    outbound_id = send(stack, twilio, vonage, failoverOn=["uncertain"])
    vonage.conclude(second)
    stack.settle()
    if first:
        twilio.conclude(first)
    stack.advance(MINUTE)
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.route_id) == (state, {"twilio": twilio, "vonage": vonage}[by].id)
    assert (len(twilio.submits), len(vonage.submits), twilio.quarantine(), outbound.conflict) == (
        1,
        1,
        [],
        False,
    )


@pytest.mark.parametrize("code", [33, 4])
def test_a_text_that_may_have_gone_is_not_called_failed_when_the_next_route_refuses(
    stack, twilio, vonage, in_order, code
):
    twilio.answers(503)
    vonage.refuses(code)
    outbound_id = send(stack, twilio, vonage, failoverOn=["uncertain"])
    stack.advance(HOUR, max_ticks=2)
    assert (ending(stack, outbound_id), len(twilio.submits)) == (("submitted", None), 1)
    assert len(vonage.submits) == (1 if code == 33 else 6)
    assert "424242" not in repr(everything(stack))


def test_refusals_are_retried_and_then_fail_in_the_carriers_words(stack, twilio):
    twilio.refuses(20003)
    outbound_id = send(stack, twilio)
    assert ending(stack, outbound_id) == ("queued", None)
    stack.advance(HOUR, max_ticks=2)
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.provider_code, len(twilio.submits)) == ("failed", "20003", 6)


def test_a_text_whose_routes_are_deleted_fails(stack, twilio):
    outbound_id = queue(stack, twilio)
    stack.client.delete_route(twilio.id)
    stack.advance(10)
    assert ending(stack, outbound_id) == ("failed", "noRoute")


@pytest.mark.parametrize(
    ("function", "operation"),
    [
        ("notify", "Invoke"),
        *(("push", name) for name in ("Query", "TransactGetItems", "BatchWriteItem", "UpdateItem")),
    ],
)
@pytest.mark.parametrize("fault", ["throttle", "crash"])
def test_a_failing_call_only_delays_a_text(stack, twilio, function, operation, fault):
    stack.allow_failures()
    injected = getattr(stack.aws, fault)(operation, function=function)
    outbound_id = send(stack, twilio)
    stack.advance(3 * MINUTE)
    assert (injected.hits, len(twilio.submits), ending(stack, outbound_id)) == (1, 1, ("submitted", None))
    assert "424242" not in repr(everything(stack)) + stack.logs
