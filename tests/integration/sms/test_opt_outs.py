import json

import pytest

from fanlog_service import topology
from fanlog_service.clock import DAY
from tests.integration.sms.carriers import PHONE, Provider, ending, number, send, source_of


def inbound(stack, query=""):
    return stack.signed("GET", f"/v1/inbound{query}").json()["inbound"]


def test_p10_a_stop_to_one_route_holds_for_every_route_and_subscription(stack, carrier, endpoints, topic):
    other = Provider(stack, endpoints())
    stack.client.subscribe(topic.id, PHONE, route_ids=[other.id])
    carrier.reply(" Stop. ")
    message = stack.client.publish(topic.id, "hello")
    outbound_id = send(stack, other)
    (subscribed,) = stack.client.list_outbound(message.id)
    assert {ending(stack, outbound_id), ending(stack, subscribed.id)} == {("failed", "suppressed")}
    assert [letter.reason for letter in stack.client.list_dead_letters()] == ["undeliverable"]
    assert (other.submits, carrier.quarantine(), source_of(stack)) == ([], [], "keyword")

    carrier.reply("start")
    send(stack, other)
    assert (other.recipients, source_of(stack)) == ([PHONE], None)


def test_p7_a_stop_is_one_accounts(stack, twilio, endpoints):
    theirs = Provider(stack, endpoints(), client=stack.new_client("other"))
    theirs.reply("STOP")
    send(stack, twilio)
    assert (twilio.recipients, inbound(stack)) == ([PHONE], [])


def test_twilio_is_answered_with_empty_twiml_after_one_write(stack, twilio):
    twilio.reply("warm")
    stack.aws.calls.clear()
    answer = twilio.reply("hello", settle=False)
    assert (answer.headers["content-type"], answer.body.endswith(b"<Response/>")) == ("text/xml", True)
    assert [call.operation for call in stack.aws.calls] == ["PutItem"]


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_every_inbound_text_is_published_once_as_it_was_written(stack, carrier, kind):
    topic = stack.client.create_topic("replies", type=kind, partitions=1)
    carrier.reply("before the topic", reference="A")
    stack.client.update_route(carrier.id, settings={"inboundTopicId": topic.id})
    stack.clock.sleep(2)
    for _ in range(2):
        carrier.reply(" stop <b>please</b> & é\n", reference="B")
    published = [json.loads(message.body) for message in stack.client.list_messages(topic.id)]
    assert published == [
        {
            "routeId": carrier.id,
            "providerRef": "B",
            "from": PHONE,
            "to": "+15555550100",
            "body": " stop <b>please</b> & é\n",
            "keyword": None,
        }
    ]
    assert [each["providerRef"] for each in inbound(stack)] == ["B", "A"]
    assert (source_of(stack), inbound(stack, "?routeId=rte_other"), "please" in stack.logs) == (
        None,
        [],
        False,
    )


def test_a_replayed_start_lifts_no_later_stop_even_once_it_is_erased(stack, carrier):
    carrier.reply("START", reference="old")
    assert stack.signed("DELETE", f"/v1/inbound/{inbound(stack)[0]['inboundId']}").status == 204
    stack.clock.sleep(1)
    carrier.reply("STOP")
    stack.advance(40 * DAY, max_ticks=1)
    carrier.reply("START", reference="old")
    assert (source_of(stack), [each["keyword"] for each in inbound(stack)]) == ("keyword", ["stop"])


@pytest.mark.parametrize(
    ("earlier", "later", "left"), [("STOP", "START", None), ("START", "STOP", "keyword")]
)
def test_the_later_reply_stands_when_the_earlier_is_folded_last(stack, twilio, earlier, later, left):
    stack.stop("jobs")
    with stack.aws.throttle(function="fold", resource="outbound", times=None):
        twilio.reply(earlier)
    stack.clock.sleep(1)
    twilio.reply(later)
    stack.start("jobs")
    stack.settle()
    assert (source_of(stack), len(inbound(stack))) == (left, 2)


def test_twilios_own_verdict_is_trusted_and_a_part_of_a_long_text_is_no_keyword(stack, twilio, vonage):
    vonage.reply("end", **{"concat": "true", "concat-part": "2", "concat-total": "2"})
    assert (source_of(stack), inbound(stack)[0]["part"]) == (None, 2)
    twilio.reply("basta", OptOutType="STOP")
    assert source_of(stack) == "keyword"


def test_start_never_lifts_the_accounts_own_entry(stack, twilio):
    made = stack.signed("PUT", "/v1/suppressions/%2B15555550101")
    assert (made.status, made.json()["number"]) == (200, PHONE)
    twilio.reply("STOP")
    twilio.reply("START")
    assert source_of(stack) == "api"
    assert stack.signed("DELETE", "/v1/suppressions/+15555550101").status == 204
    assert (source_of(stack), stack.signed("GET", "/v1/suppressions").json()["suppressions"]) == (None, [])
    assert stack.signed("PUT", "/v1/suppressions/hello").status == 400


def test_the_list_is_paged_in_order(stack):
    numbers = [number(n) for n in range(30)]
    for each in reversed(numbers):
        stack.signed("PUT", f"/v1/suppressions/{each[1:]}")
    listed, query = [], ""
    while True:
        page = stack.signed("GET", f"/v1/suppressions?pageSize=7{query}").json()
        listed += [each["number"] for each in page["suppressions"]]
        if not page["nextPageToken"]:
            break
        query = f"&pageToken={page['nextPageToken']}"
    assert listed == numbers


def test_p10_one_carriers_refusal_keeps_the_next_texts_from_the_other(stack, twilio, vonage):
    twilio.refuses(21610)
    assert ending(stack, send(stack, twilio)) == ("failed", "refused")
    later = [send(stack, twilio, vonage) for _ in range(25)]
    assert {ending(stack, each) for each in later} == {("failed", "suppressed")}
    assert (len(twilio.submits), vonage.submits) == (1, [])
    twilio.reply("yes")
    assert source_of(stack) == "carrier"
    twilio.reply("unstop")
    assert source_of(stack) is None


@pytest.mark.parametrize("matched", [True, False])
def test_a_receipt_that_says_opted_out_suppresses_once(stack, carrier, matched):
    if matched:
        carrier.register("R1", recipient=PHONE)
    receipt, named = {
        "twilio": ({"MessageSid": "R1", "MessageStatus": "failed", "ErrorCode": "21610"}, {"To": PHONE}),
        "vonage": ({"messageId": "R1", "status": "rejected", "err-code": "9"}, {"msisdn": PHONE[1:]}),
    }[carrier.provider]
    carrier.report(receipt if matched else receipt | named)
    assert source_of(stack) == "carrier"
    carrier.reply("START")
    stack.clock.sleep(1)
    carrier.report(receipt | named)
    assert source_of(stack) is None


def test_vonages_lack_of_balance_is_no_opt_out(stack, vonage):
    vonage.refuses(9)
    send(stack, vonage)
    assert source_of(stack) is None


def test_p10_the_list_is_read_again_before_a_failover(stack, twilio, vonage, in_order):
    def refuse(call):
        stack.signed("PUT", f"/v1/suppressions/{PHONE[1:]}")
        call.reply(401)

    twilio.answer = refuse
    assert (ending(stack, send(stack, twilio, vonage)), vonage.submits) == (("failed", "suppressed"), [])


def test_p10_a_list_that_cannot_be_read_delays_the_text(stack, twilio, topic):
    stack.client.subscribe(topic.id, PHONE, route_ids=[twilio.id], delivery_policy={"retryDelaysSeconds": []})
    with stack.aws.throttle("GetItem", where=lambda call: "SUPPRESSED#" in str(call.params), times=None):
        stack.client.publish(topic.id, "hello")
        send(stack, twilio)
        stack.advance(30)
        assert twilio.submits == []
    stack.advance(30)
    assert (len(twilio.submits), "424242" in stack.logs) == (2, False)


def test_p10_a_refusal_that_cannot_be_listed_at_once_is_listed_by_a_job(stack, twilio):
    faults = []

    def refuse(call):
        faults.append(stack.aws.throttle("GetItem", function="push", resource="outbound"))
        call.reply(400, body=b'{"code": 21610}')

    twilio.answer = refuse
    assert ending(stack, send(stack, twilio))[0] == "failed"
    assert (faults[0].hits, source_of(stack)) == (1, "carrier")
    assert "recordOptOut" in repr(stack.items(topology.JOBS_TABLE))


@pytest.mark.parametrize("written", ["6465550101", "%28646%29%20555-0101", "646-555-0101", "555.555.0101"])
@pytest.mark.parametrize("method", ["PUT", "GET", "DELETE"])
def test_a_number_without_its_country_is_not_taken_for_a_strangers(stack, method, written):
    reply = stack.signed(method, f"/v1/suppressions/{written}")
    assert (reply.status, "start it with +" in reply.json()["error"]["message"]) == (400, True)


@pytest.mark.parametrize("written", ["%2B6465550101", "006465550101", "4740612345", "1-646-555-0101"])
def test_a_number_with_its_country_is_listed(stack, written):
    assert stack.signed("PUT", f"/v1/suppressions/{written}").json()["number"][-4:] == written[-4:]
