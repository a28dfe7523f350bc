import json
from collections import Counter
from urllib.parse import parse_qsl

import pytest

from fanlog_service import topology
from fanlog_service.clock import MINUTE
from fanlog_service.delivery.http import HttpReply
from fanlog_service.lambdas import push
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.sms.pace import RoutePace
from fanlog_service.sms.sender import LONGEST_TURN_SECONDS
from tests.integration.sms.carriers import PHONE, Provider, ending, number, posting, queue, send, source_of


class Network:
    """In place of `push`'s. Real requests would leave together, and in any order, once the stepped clock
    had stopped moving."""

    def __init__(self, stack):
        self.clock, self.starts, self.recipients = stack.clock, [], []
        stack.replace("push", lambda platform: push.build(platform, self))

    async def post(self, url, headers, body, timeout):
        self.starts.append(self.clock.now())
        self.recipients.append(dict(parse_qsl(body.decode()))["To"])
        return HttpReply(201, {}, json.dumps({"sid": f"SM{len(self.starts)}"}).encode())

    async def close(self):
        pass


def quality(stack, route):
    return stack.signed("GET", f"/v1/routes/{route.id}/quality").json()


def at_four_a_second(stack, count, action):
    for n in range(count):
        action(n)
        stack.advance(0.25)


@pytest.mark.parametrize("door", ["sms", "subscription"])
def test_texts_leave_a_dead_route_in_seconds_and_come_back(stack, twilio, vonage, topic, door):
    stack.client.subscribe(topic.id, PHONE, route_ids=[twilio.id, vonage.id])

    def text(n):
        return (
            queue(stack, twilio, vonage, to=number(n))
            if door == "sms"
            else stack.client.publish(topic.id, "x")
        )

    twilio.answers(503)
    at_four_a_second(stack, 50, text)
    dead = len(twilio.submits)
    assert (3 <= dead <= 6, dead + len(vonage.submits)) == (True, 50)
    shown = quality(stack, twilio)
    assert (shown["breaker"]["state"], shown["windows"][0]["uncertain"]) == ("open", dead)
    assert shown["windows"][0]["deliveryRate"] == 0

    twilio.answer = None
    stack.advance(30)
    at_four_a_second(stack, 20, text)
    assert (len(twilio.submits) - dead > 14, quality(stack, twilio)["breaker"]["state"]) == (True, "closed")


def test_one_timeout_opens_the_breaker(stack, twilio, vonage, topic, in_order):
    twilio.answer = lambda call: call.hang()
    stack.client.subscribe(
        topic.id, PHONE, route_ids=[twilio.id, vonage.id], delivery_policy={"timeoutSeconds": 1}
    )
    at_four_a_second(stack, 5, lambda n: stack.client.publish(topic.id, "x"))
    assert (len(twilio.submits), len(vonage.submits)) == (1, 4)


def test_with_nowhere_else_to_go_texts_wait_for_a_dead_route(stack, twilio):
    twilio.answers(503)
    sent = []
    at_four_a_second(stack, 30, lambda n: sent.append(queue(stack, twilio, to=number(n))))
    lost = len(twilio.submits)
    assert lost <= 12
    assert Counter(ending(stack, each)[0] for each in sent) == {"submitted": lost, "queued": 30 - lost}
    twilio.answer = None
    stack.advance(MINUTE)
    assert sorted(twilio.recipients) == [number(n) for n in range(30)]


def test_one_redrive_sends_all_that_a_dead_route_held(stack, twilio, topic):
    stack.client.subscribe(topic.id, PHONE, route_ids=[twilio.id], delivery_policy={"retryDelaysSeconds": []})
    twilio.answers(503)
    at_four_a_second(stack, 30, lambda n: stack.client.publish(topic.id, str(n)))
    stack.advance(5 * MINUTE)
    assert len(list(stack.client.list_dead_letters())) == 30 - len(twilio.submits) > 5
    twilio.answer = None
    stack.client.redrive()
    stack.advance(2 * MINUTE)
    assert sorted(int(fields["Body"]) for fields in twilio.submits) == list(range(30))


@pytest.mark.parametrize(
    ("provider", "code"),
    [
        *(("twilio", code) for code in (21211, 21614, 21268, 21408, 30450)),
        *(("vonage", code) for code in (7, 29, 33)),
    ],
)
def test_a_refusal_about_the_recipient_neither_fails_over_nor_blames_the_route(
    stack, endpoints, in_order, provider, code
):
    first, second = Provider(stack, endpoints(), provider), Provider(stack, endpoints())
    first.refuses(code)
    sent = [stack.client.get_outbound(send(stack, first, second)) for _ in range(4)]
    assert {(each.state, each.provider_code) for each in sent} == {("failed", str(code))}
    assert (second.submits, quality(stack, first)["windows"][0]["concluded"], source_of(stack)) == (
        [],
        0,
        None,
    )


@pytest.mark.parametrize("guarantee", ["atLeastOnce", "atMostOnce"])
def test_a_throttle_is_retried_soon_and_uses_no_attempt(stack, carrier, topic, guarantee):
    policy = {"retryDelaysSeconds": [], "guarantee": guarantee}
    subscription = stack.client.subscribe(topic.id, PHONE, route_ids=[carrier.id], delivery_policy=policy)
    stack.settle()
    carrier.refuses(20429 if carrier.provider == "twilio" else 1)
    message = stack.client.publish(topic.id, "hello")
    outbound_id = send(stack, carrier)
    stack.advance(10)
    throttled, carrier.answer = len(carrier.submits), None
    stack.advance(15)
    assert (throttled >= 6, len(carrier.submits) - throttled) == (True, 2)
    for outbound in (stack.client.get_outbound(outbound_id), *stack.client.list_outbound(message.id)):
        assert [attempt.outcome for attempt in outbound.attempts] == ["accepted"]
    assert [(a.attempt, a.error) for a in stack.client.list_attempts(subscription.id)] == [(1, None)]
    shown = quality(stack, carrier)
    assert (shown["windows"][0]["throttled"], shown["windows"][0]["refused"]) == (throttled, 0)


def test_a_routes_pace_holds_for_all_its_senders_together(stack, endpoint, topic):
    paced, network = Provider(stack, endpoint, send={"maxPerSecond": 3}), Network(stack)
    starts = network.starts
    for n in range(4):
        stack.client.subscribe(topic.id, number(n), route_ids=[paced.id])
    stack.settle()
    stack.client.publish_batch(topic.id, ["hello"] * 5)
    for n in range(20):
        queue(stack, paced, to=number(n))
    stack.advance(MINUTE)
    assert len(starts) == 40
    assert min(later - earlier for earlier, later in zip(starts, starts[3:], strict=False)) > 1
    assert starts[-1] - starts[0] < 1.2 * 40 / 3


def test_a_code_overtakes_a_broadcast_on_its_own_route(stack, endpoint):
    paced, network = Provider(stack, endpoint, send={"maxPerSecond": 1}), Network(stack)
    for n in range(15):
        queue(stack, paced, to=number(n))
    send(stack, paced, ttlSeconds=300)
    assert network.recipients[0] == PHONE


def test_a_code_finds_a_turn_when_a_broadcast_has_taken_all_that_it_may(stack, endpoint):
    paced = Provider(stack, endpoint, send={"maxPerSecond": 2})
    route, pace = CarrierRouteStore(stack.platform()).get(paced.id), RoutePace(stack.platform())
    while pace.reserve(route, stack.clock.now() + LONGEST_TURN_SECONDS + 1):
        pass
    queue(stack, paced, ttlSeconds=20)
    stack.settle()
    assert paced.recipients == [PHONE]


def test_a_slow_backup_does_not_set_the_pace_of_a_healthy_route(stack, twilio, endpoints):
    backup, began = Provider(stack, endpoints(), send={"maxPerSecond": 1}), stack.clock.now()
    for n in range(100):
        queue(stack, twilio, backup, to=number(n))
    stack.settle()
    assert len(twilio.submits) + len(backup.submits) == 100
    assert backup.submits
    assert stack.clock.now() - began < 4


def test_a_text_does_not_wait_behind_a_route_that_cannot_carry_it(stack, twilio, endpoints):
    home = Provider(stack, endpoints(), send={"maxPerSecond": 1, "countries": ["US"]})
    outbound_id = queue(stack, home, twilio, to="+447400123456")
    assert stack.client.get_outbound(outbound_id).route_id == twilio.id
    assert f"OUTBOX#{home.id}" not in repr(stack.items(topology.OUTBOUND_TABLE))


def test_a_text_goes_only_by_a_route_that_serves_its_country(stack, endpoints):
    home, abroad = (
        Provider(stack, endpoints(), send={"countries": codes}) for codes in (["us", " CA"], ["GB"])
    )
    stack.client.update_route(home.id, send={"from": "Shop"})
    assert stack.client.get_route(home.id).send["countries"] == ["CA", "US"]
    jamaica, jersey = (send(stack, home, abroad, to=to) for to in ("+18765550101", "+447797712345"))
    for to in (PHONE, "+447400123456"):
        send(stack, home, abroad, to=to)
    assert {ending(stack, jamaica), ending(stack, jersey)} == {("failed", "countryNotAllowed")}
    assert (home.recipients, abroad.recipients) == ([PHONE], ["+447400123456"])
    refused = stack.signed("PATCH", f"/v1/routes/{home.id}", {"send": {"countries": ["UK"]}})
    assert "send.countries[0]: 'UK' is not an ISO 3166 code" in refused.json()["error"]["message"]


def test_one_number_gets_thirty_texts_in_any_hour_by_all_routes(stack, twilio, vonage):
    first = queue(stack, twilio, idempotencyKey="first")
    stack.clock.sleep(50 * MINUTE)
    for _ in range(29):
        queue(stack, twilio)
    refused = posting(stack, vonage)
    assert (refused.status, 599 <= int(refused.headers["retry-after"]) <= 601) == (429, True)
    assert queue(stack, twilio, idempotencyKey="first") == first
    stack.clock.sleep(11 * MINUTE)
    assert [posting(stack, vonage).status for _ in range(2)] == [202, 429]


@pytest.mark.parametrize(("send_settings", "sent"), [(None, 40), ({"maxPerRecipientPerHour": 3}, 3)])
def test_a_subscription_is_capped_only_if_its_route_says_so(stack, endpoint, topic, send_settings, sent):
    route = Provider(stack, endpoint, send=send_settings)
    stack.client.subscribe(topic.id, PHONE, route_ids=[route.id])
    stack.settle()
    for _ in range(4):
        stack.client.publish_batch(topic.id, ["hello"] * 10)
    stack.settle()
    assert (len(route.submits), len(list(stack.client.list_dead_letters()))) == (sent, 40 - sent)


@pytest.mark.slow
def test_a_thousand_texts_through_an_outage_are_each_submitted_once_and_end_true(
    stack, endpoints, record_property
):
    twilio, vonage = (
        Provider(stack, endpoints(), name, receiptDeadlineSeconds=600) for name in ("twilio", "vonage")
    )
    sent, swallowed, failing = {}, [], set()

    def down(call):
        swallowed.append(twilio.recipients[-1])
        twilio.forget_last()
        call.reply(503)

    def text(n):
        twilio.answer = down if 300 <= n < 600 else None
        sent[number(n)] = queue(stack, twilio, vonage, to=number(n))
        stack.settle()
        if n % 50 == 0:
            failing.add(number(n))
            vonage.reply("STOP", sender=number(n + 1))
        for carrier in (twilio, vonage):
            carrier.conclude("failed" if number(n) in failing else "delivered")

    at_four_a_second(stack, 1000, text)
    stack.advance(15 * MINUTE)
    stopped = {number(n + 1) for n in range(0, 1000, 50)}
    assert Counter(twilio.recipients + vonage.recipients) == Counter(sent.keys() - stopped)
    truth = {
        to: "unknown" if to in swallowed else "failed" if to in failing | stopped else "delivered"
        for to in sent
    }
    assert {to: ending(stack, outbound_id)[0] for to, outbound_id in sent.items()} == truth
    assert 0 < len(swallowed) <= 10
    first, second = (sum(to >= number(800) for to in each.recipients) for each in (twilio, vonage))
    assert first > 2 * second
    record_property("to the dead carrier", len(swallowed))
