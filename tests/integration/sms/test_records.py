from datetime import timedelta

import pytest

from fanlog_service.clock import DAY, HOUR, MINUTE, as_datetime
from fanlog_service.receipts.correlation import ClaimKey
from fanlog_service.receipts.receipt import AdmittedReceipt, Receipt
from fanlog_service.receipts.stores.quarantine import Quarantined, QuarantineStore
from fanlog_service.topology import JOBS_TABLE, OUTBOUND_TABLE
from tests.integration.receipts.carriers import Line, status
from tests.integration.sms.carriers import PHONE, Provider, ending, number, queue, send, source_of


def listed(stack, query):
    found, token = [], ""
    while True:
        page = stack.signed("GET", f"/v1/outbound?pageSize=2&{query}{token}").json()
        found += [each["outboundId"] for each in page["outbound"]]
        if not page["nextPageToken"]:
            return found
        token = f"&pageToken={page['nextPageToken']}"


def moment(stack):
    return as_datetime(stack.clock.now()).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def report(stack, route):
    today = as_datetime(stack.clock.now()).date()
    days = stack.signed(
        "GET", f"/v1/routes/{route.id}/report?from={today - timedelta(9)}&until={today}"
    ).json()["days"]
    return [(day["country"], day["total"], day["delivered"], day["failed"], day["unknown"]) for day in days]


def test_outbounds_are_found_by_recipient_and_by_route_and_time(stack, twilio, vonage, in_order):
    sent, times = [], []
    for to in (PHONE, number(1), PHONE, number(2), PHONE):
        stack.clock.sleep(1)
        times.append(moment(stack))
        sent.insert(0, send(stack, twilio, to=to))
    twilio.refuses(20003)
    stack.clock.sleep(1)
    moved = send(stack, twilio, vonage)
    email = Line(stack, "sendgrid").register("m", recipient="Ann@example.com")
    for spelling in ("%2B15555550101", "+15555550101", "1%20(555)%20555-0101"):
        assert listed(stack, f"recipient={spelling}") == [moved, *sent[::2]]
    assert listed(stack, "recipient=ann@EXAMPLE.com") == [email]
    assert (listed(stack, f"routeId={twilio.id}"), listed(stack, f"routeId={vonage.id}")) == (sent, [moved])
    assert listed(stack, f"routeId={twilio.id}&from={times[1]}&until={times[4]}") == sent[1:4]
    assert listed(stack, f"routeId={vonage.id}&recipient=15555550101") == [moved]
    assert stack.signed("GET", "/v1/outbound").status == 400
    assert stack.signed("GET", f"/v1/outbound?routeId={twilio.id}", client=stack.new_client()).status == 404


def test_the_report_counts_each_outbound_once_as_it_is_now(stack, endpoints, vonage, in_order):
    twilio = Provider(stack, endpoints(), receiptDeadlineSeconds=60)
    stack.aws.streams.duplicates = 0.5
    for to, word in ((PHONE, "delivered"), (number(1), "failed"), ("+447400123456", "delivered")):
        send(stack, twilio, to=to)
        twilio.conclude(word)
    twilio.register("own")
    send(stack, twilio)
    stack.advance(3 * MINUTE)
    assert report(stack, twilio) == [("GB", 1, 1, 0, 0), ("US", 3, 1, 1, 1), (None, 1, 0, 0, 1)]

    stack.clock.sleep(DAY)
    stack.aws.crash("TransactWriteItems", after=True, function="notify")
    twilio.conclude("delivered")
    twilio.refuses(20003)
    with stack.aws.conflict(function="notify", times=15):
        send(stack, twilio, vonage)
        stack.advance(MINUTE)
    assert report(stack, twilio) == [("GB", 1, 1, 0, 0), ("US", 3, 2, 1, 0), (None, 1, 0, 0, 1)]
    assert report(stack, vonage) == [("US", 1, 0, 0, 0)]


@pytest.mark.parametrize(
    "query", ["from=2026-01-02&until=2026-01-01", "from=2025-01-01&until=2026-01-02", "from=x"]
)
def test_a_report_needs_a_sound_period(stack, twilio, query):
    assert stack.signed("GET", f"/v1/routes/{twilio.id}/report?{query}").status == 400


def kept(stack):
    return repr(stack.items(OUTBOUND_TABLE))


@pytest.mark.parametrize("receipts", [0, 120])
def test_erasing_leaves_nothing_of_the_recipient_and_a_late_receipt_is_dropped(stack, receipts):
    line = Line(stack, "generic")
    outbound_id = line.register("a", recipient=PHONE, client_ref="secret-order")
    line.report([status("a", f"word{n}") for n in range(receipts)])
    assert [stack.signed("DELETE", f"/v1/outbound/{outbound_id}").status for _ in range(2)] == [204, 404]
    line.report(status("a", "delivered"))
    assert stack.signed("GET", f"/v1/outbound/{outbound_id}").status == 404
    for trace in (PHONE[1:], "secret-order", "FACT#", "RECIPIENT#", "ROUTED#", "CLIENT#", "HELD#"):
        assert trace not in kept(stack)
    assert report(stack, line) == [("US", 1, 0, 0, 0)]
    assert line.register("a") != outbound_id


def test_an_erased_registration_is_not_brought_back_by_its_client_ref(stack):
    line = Line(stack, "generic")
    first = line.register(client_ref="order")
    stack.signed("DELETE", f"/v1/outbound/{first}")
    assert first != line.register(client_ref="order") == line.register(client_ref="order")


def test_erasing_a_queued_text_cancels_it(stack, twilio):
    stack.signed("DELETE", f"/v1/outbound/{queue(stack, twilio)}")
    stack.settle()
    assert (twilio.submits, "424242" in kept(stack), "OUTBOX#" in kept(stack)) == ([], False, False)


def test_a_text_erased_while_it_is_submitted_leaves_no_receipt_and_is_not_repeated(stack, twilio, topic):
    def erase(call):
        (outbound_id,) = listed(stack, f"routeId={twilio.id}")
        stack.signed("DELETE", f"/v1/outbound/{outbound_id}")
        stack.aws.crash(function="push")

    stack.client.subscribe(topic.id, PHONE, route_ids=[twilio.id])
    stack.settle()
    twilio.answer = erase
    stack.client.publish(topic.id, "hello")
    stack.advance(10 * MINUTE)
    twilio.conclude("delivered")
    stack.settle()
    assert (len(twilio.submits), twilio.quarantine()) == (1, [])


def test_a_retention_erases_what_has_ended_also_from_before_it_was_set(stack, twilio, vonage):
    old, elsewhere = send(stack, twilio), send(stack, vonage)
    twilio.conclude("delivered")
    waiting = send(stack, twilio)
    stack.clock.sleep(DAY + HOUR)
    young = send(stack, twilio)
    stack.client.update_route(twilio.id, settings={"outboundRetentionDays": 1})
    stack.settle()
    assert (listed(stack, f"routeId={twilio.id}"), old in listed(stack, "recipient=15555550101")) == (
        [young, waiting],
        False,
    )
    stack.client.delete_route(twilio.id)
    stack.advance(5 * DAY, max_ticks=10)
    assert listed(stack, "recipient=15555550101") == [elsewhere]
    assert [job for job in stack.items(JOBS_TABLE) if "turn" in job] == []


def test_a_retention_that_is_cleared_erases_no_more(stack, twilio):
    for days in (1, 2, None):
        stack.client.update_route(twilio.id, settings={"outboundRetentionDays": days})
        stack.settle()
    outbound_id = send(stack, twilio)
    stack.advance(6 * DAY, max_ticks=6)
    assert ending(stack, outbound_id) == ("unknown", "deadlinePassed")
    assert [job for job in stack.items(JOBS_TABLE) if "turn" in job] == []


def test_replies_that_an_earlier_release_quarantined_act_after_the_upgrade(stack, twilio, vonage):
    def quarantine(route, receipt):
        entry = Quarantined(
            AdmittedReceipt(route.id, receipt, stack.clock.now()), "unparseable", ClaimKey(route.id, "")
        )
        QuarantineStore(stack.platform()).add([entry])
        stack.clock.sleep(1)

    quarantine(
        twilio, Receipt(b"MessageSid=A&SmsStatus=received&From=%2B15555550101&Body=STOP", "A", "received")
    )
    for reference, word in (("B", "STOP"), ("C", "START")):
        quarantine(
            vonage, Receipt(f"messageId={reference}&type=text&msisdn={number(1)[1:]}&text={word}".encode())
        )
    quarantine(vonage, Receipt(b"?"))
    stack.sweep()
    assert (source_of(stack), source_of(stack, number(1))) == ("keyword", None)
    assert (twilio.quarantine(), [each.raw for each in vonage.quarantine()]) == ([], ["?"])


def test_a_receipt_that_names_only_its_reference_is_dropped_after_an_erasure_during_the_submit(stack, twilio):
    def erase(call):
        stack.signed("DELETE", f"/v1/outbound/{outbound_id}")
        call.reply(201, body=b'{"sid": "SM1"}')

    twilio.answer, outbound_id = erase, queue(stack, twilio)
    stack.settle()
    twilio.report({"MessageSid": "SM1", "MessageStatus": "delivered", "To": PHONE})
    assert (len(twilio.submits), twilio.quarantine()) == (1, [])


def test_a_recipient_is_found_as_it_was_written_with_a_trunk_zero(stack, twilio):
    sent = send(stack, twilio, to="+44 07400 123456")
    registered = stack.client.register_outbound(twilio.id, recipient="+44 07400 123456").id
    assert sorted(listed(stack, "recipient=%2B44%2007400%20123456")) == sorted([sent, registered])


def test_a_list_that_ends_before_it_starts_is_refused(stack, twilio):
    query = f"routeId={twilio.id}&from=2027-01-02T00:00:00Z&until=2027-01-01T00:00:00Z"
    assert stack.signed("GET", f"/v1/outbound?{query}").status == 400
