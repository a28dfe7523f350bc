"""Tests, resends and recovery."""

import pytest

from fanlog.errors import Conflict, Invalid, NotFound
from fanlog_service.clock import DAY, HOUR, MINUTE, as_datetime
from fanlog_service.usecases import recovery
from tests.support.publishing import publish_all

NO_RETRIES = {"retryDelaysSeconds": []}
ONE_LATE_RETRY = {"retryDelaysSeconds": [HOUR]}


def publish(stack, topic, body="x", **options):
    message = stack.client.publish(topic.id, body, **options)
    stack.settle()
    return message


def resend(stack, subscription, message):
    stack.client.resend(subscription.id, message.id)
    stack.settle()


def webhook_ids(endpoint):
    return [call.headers["webhook-id"] for call in endpoint.notifications]


def detail(stack, subscription, message):
    return stack.client.get_message_state(subscription.id, message.id).detail


def test_a_test_is_one_attempt_at_one_subscription_and_in_no_log(stack, client, topic, endpoint, endpoints):
    other = endpoints()
    subscription = stack.subscribe(topic.id, endpoint, event_types=["other"])
    stack.subscribe(topic.id, other)
    client.put_event_type("invoice.paid", "", example={"b": 10**30, "a": "é"})
    client.pause(subscription.id)
    endpoint.respond = lambda call: call.reply(410, body=b"gone")

    test = client.send_test(subscription.id, event_type="invoice.paid")
    stack.advance(HOUR)

    (call,) = endpoint.notifications
    assert (call.json["test"], call.json["eventType"], call.json["messageId"]) == (
        True,
        "invoice.paid",
        test.id,
    )
    assert call.json["body"] == f'{{"b":{10**30},"a":"é"}}'
    (attempt,) = client.list_attempts(subscription.id)
    assert (attempt.test, attempt.status_code, attempt.response) == (True, 410, "gone")
    assert client.wait_for_test(subscription.id, test.id) == attempt
    after = client.get_subscription(subscription.id)
    assert (after.status, after.failing_since, after.progress.failed) == ("Paused", None, 0)
    assert (other.bodies, list(client.list_messages(topic.id)), list(client.list_dead_letters())) == (
        [],
        [],
        [],
    )


def test_a_raw_test_says_so_in_a_header(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"raw": True})
    client.send_test(subscription.id)
    stack.settle()
    assert (endpoint.calls[-1].body, endpoint.calls[-1].headers["fanlog-test"]) == (b"{}", "true")


def test_the_largest_test_survives_a_failed_invoke_and_is_not_sent_twice(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.aws.lose_reply("Invoke", attempts=3, function="control")
    client.send_test(subscription.id, body="\x01" * 65_536)
    stack.advance(MINUTE)
    assert endpoint.bodies == ["\x01" * 65_536]
    with pytest.raises(Invalid, match="body: it is 65,538 bytes"):
        client.send_test(subscription.id, body="é" * 32_769)


def test_a_test_that_could_not_go_in_time_says_so(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.stop("push")
    test = client.send_test(subscription.id)
    stack.advance(15 * MINUTE)
    stack.start("push")
    stack.advance(10 * MINUTE)
    assert client.wait_for_test(subscription.id, test.id).error.startswith("not sent")
    assert endpoint.bodies == []


def test_p3_nothing_is_sent_to_an_unconfirmed_endpoint(stack, client, topic, endpoint):
    subscription = client.subscribe(topic.id, endpoint.url)
    message = publish(stack, topic)
    for send in (
        lambda: client.send_test(subscription.id),
        lambda: client.resend(subscription.id, message.id),
        lambda: client.recover(subscription.id, as_datetime(0)),
    ):
        with pytest.raises(Conflict, match="not been confirmed"):
            send()


def test_a_delivered_message_gets_a_new_id_each_time(stack, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    message = publish(stack, topic)
    resend(stack, subscription, message)
    resend(stack, subscription, message)
    assert len(set(webhook_ids(endpoint))) == 3
    assert {call.json["messageId"] for call in endpoint.notifications} == {message.id}


def test_so_does_one_whose_record_has_expired(stack, client, endpoint):
    topic = client.create_topic("t", retention={"maxAgeSeconds": 30 * DAY})
    subscription = stack.subscribe(topic.id, endpoint)
    message = publish(stack, topic)
    stack.advance(20 * DAY, max_ticks=2)
    resend(stack, subscription, message)
    assert len(set(webhook_ids(endpoint))) == 2


def test_a_retrying_message_goes_now_with_its_id_and_not_again_later(stack, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=ONE_LATE_RETRY)
    endpoint.status = 500
    message = publish(stack, topic)
    resend(stack, subscription, message)
    assert detail(stack, subscription, message) == "retrying"
    endpoint.status = 200
    resend(stack, subscription, message)
    stack.advance(2 * HOUR)
    assert webhook_ids(endpoint) == [message.id] * 3
    assert detail(stack, subscription, message) == "delivered"


@pytest.mark.parametrize("guarantee", ["atLeastOnce", "atMostOnce"])
@pytest.mark.parametrize("days", [0, 20])
def test_a_dead_letter_goes_with_its_id_even_after_leaving_the_log(
    stack, client, topic, endpoint, days, guarantee
):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={**NO_RETRIES, "guarantee": guarantee})
    endpoint.status = 500
    message = publish(stack, topic)
    client.update_subscription(subscription.id, redrive_policy={"dlq": "later"})
    stack.advance(days * DAY + 5, max_ticks=2)
    endpoint.status = 200
    resend(stack, subscription, message)
    assert webhook_ids(endpoint) == [message.id] * 2
    assert list(client.list_dead_letters()) == []


def test_p2_a_letter_stays_unless_its_message_was_queued(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=NO_RETRIES)
    endpoint.status = 500
    message = publish(stack, topic)
    stack.allow_failures()
    stack.aws.fail("SendMessageBatch", function="control")
    assert (
        stack.signed("POST", f"/v1/subscriptions/{subscription.id}/messages/{message.id}/resend").status
        == 503
    )
    assert len(list(client.list_dead_letters())) == 1
    assert detail(stack, subscription, message) == "deadLettered"


def test_a_resend_that_waits_is_queued_and_a_second_keeps_the_id(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=NO_RETRIES)
    endpoint.status = 500
    message = publish(stack, topic)
    client.pause(subscription.id)
    resend(stack, subscription, message)
    stack.advance(10 * MINUTE)
    assert detail(stack, subscription, message) == "queued"
    resend(stack, subscription, message)
    endpoint.status = 200
    client.resume(subscription.id)
    stack.advance(MINUTE)
    assert webhook_ids(endpoint) == [message.id] * 3


def test_on_a_fifo_topic_it_goes_to_the_back(stack, client, fifo, endpoint):
    subscription = stack.subscribe(fifo.id, endpoint)
    first = publish(stack, fifo, "a", group_id="g")
    client.pause(subscription.id)
    publish(stack, fifo, "b", group_id="g")
    resend(stack, subscription, first)
    client.resume(subscription.id)
    stack.advance(MINUTE)
    assert endpoint.bodies == ["a", "b", "a"]


def test_p4_a_fifo_retry_keeps_its_place(stack, fifo, endpoint):
    subscription = stack.subscribe(fifo.id, endpoint, delivery_policy={"retryDelaysSeconds": [60]})
    endpoint.status = 500
    first = publish(stack, fifo, "a", group_id="g")
    publish(stack, fifo, "b", group_id="g")
    resend(stack, subscription, first)
    endpoint.status = 200
    stack.advance(10 * MINUTE)
    assert endpoint.bodies == ["a", "a", "b", "a"]


def test_p7_only_its_own_topics_messages_can_be_resent(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    for message_id in (publish(stack, client.create_topic("other")).id, "msg_1"):
        with pytest.raises(NotFound, match="no such message"):
            client.resend(subscription.id, message_id)
    with pytest.raises(Invalid, match="pull"):
        client.resend(client.subscribe(topic.id, protocol="pull").id, publish(stack, topic).id)


def test_p7_nothing_is_resent_after_a_revocation(stack, client, endpoint):
    guest = stack.new_client()
    topic = client.create_topic("shared", access_policy={"subscribe": [guest.account_id]})
    subscription = stack.subscribe(topic.id, endpoint, client=guest)
    client.update_topic(topic.id, access_policy={"subscribe": []})
    with pytest.raises(Conflict, match="revoked"):
        guest.resend(subscription.id, publish(stack, topic).id)


@pytest.fixture
def outage(stack, client, topic, endpoint):
    """A subscription with 1 dead letter from before `since`, 120 from after, and 130 retries that wait."""
    subscription = stack.subscribe(topic.id, endpoint, portal=True, delivery_policy=NO_RETRIES)
    endpoint.status = 500
    publish(stack, topic, "early")
    stack.advance(5)
    since = as_datetime(stack.clock.now())
    publish_all(client, topic.id, range(120))
    stack.settle()
    client.update_subscription(subscription.id, delivery_policy=ONE_LATE_RETRY)
    publish_all(client, topic.id, range(120, 250))
    client.send_test(subscription.id)
    stack.settle()
    endpoint.calls.clear()
    return subscription, since


def test_recovery_sends_what_it_counted_once_each(stack, client, customer, endpoint, outage):
    subscription, since = outage
    counted = customer.count_failures(subscription.id, since)
    assert (counted.retrying, counted.dead_lettered, counted.capped) == (130, 120, False)

    endpoint.status = 200
    job = customer.recover(subscription.id, since)
    stack.settle()
    assert sorted(map(int, endpoint.bodies)) == list(range(250))
    assert (customer.get_job(job.id).status, customer.get_job(job.id).processed) == ("done", 250)
    stack.advance(2 * MINUTE)
    assert client.get_subscription(subscription.id).progress.backlog == 0
    stack.advance(2 * HOUR)
    assert webhook_ids(endpoint) == [call.json["messageId"] for call in endpoint.notifications]
    assert len(endpoint.bodies) == 250
    assert client.count_failures(subscription.id, since).total == 0
    assert [letter.body for letter in client.list_dead_letters()] == ["early"]


def test_p2_what_fails_again_is_kept_and_does_not_go_round(stack, client, endpoint, outage, monkeypatch):
    subscription, since = outage
    client.update_subscription(subscription.id, delivery_policy=NO_RETRIES)
    client.recover(subscription.id, since)
    stack.settle()
    assert sorted(map(int, endpoint.bodies)) == list(range(250))
    assert len(list(client.list_dead_letters())) == 251
    monkeypatch.setattr(recovery, "MAX_LETTERS_COUNTED", 200)
    counted = client.count_failures(subscription.id, since)
    assert (counted.retrying, counted.dead_lettered, counted.capped) == (0, 200, True)


def test_a_replaced_retry_that_could_not_be_deleted_is_still_not_sent(stack, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=ONE_LATE_RETRY)
    endpoint.status = 500
    message = publish(stack, topic)
    endpoint.status = 200
    stack.aws.fail("DeleteMessageBatch", function="control")
    resend(stack, subscription, message)
    stack.advance(2 * HOUR)
    assert len(endpoint.notifications) == 2


def test_p9_nothing_more_may_have_failed_once_the_queue_is_empty(
    stack, client, endpoint, outage, monkeypatch
):
    subscription, since = outage
    monkeypatch.setattr(recovery, "MAX_RETRIES_COUNTED", 10)
    assert client.count_failures(subscription.id, since).capped
    endpoint.status = 200
    client.recover(subscription.id, since)
    stack.advance(2 * MINUTE)
    assert not client.count_failures(subscription.id, since).capped


def test_a_blocked_fifo_group_is_counted_and_recovered_in_order(stack, client, fifo, endpoint):
    subscription = stack.subscribe(fifo.id, endpoint, delivery_policy={"retryDelaysSeconds": [10 * HOUR]})
    endpoint.status = 500
    for body in "ab":
        publish(stack, fifo, body, group_id="g")
    stack.advance(HOUR, max_ticks=2)
    endpoint.status = 200
    assert client.count_failures(subscription.id, as_datetime(0)).retrying == 1
    client.recover(subscription.id, as_datetime(0))
    stack.advance(31 * MINUTE, max_ticks=2)
    assert endpoint.bodies == ["a", "a", "b"]


def test_p2_each_recovery_of_a_message_is_sent_under_at_most_once(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=ONE_LATE_RETRY)
    endpoint.status = 500
    message = publish(stack, topic)
    for _ in range(2):
        client.update_subscription(subscription.id, delivery_policy={"guarantee": "atMostOnce"})
        client.recover(subscription.id, as_datetime(0))
        stack.settle()
        assert len(list(client.list_dead_letters())) == 1
        client.update_subscription(subscription.id, delivery_policy={"guarantee": "atLeastOnce"})
        resend(stack, subscription, message)
    assert len(endpoint.notifications) == 5


def test_a_fifo_letter_is_found_when_nothing_remembers_its_offset(stack, client, fifo, endpoint):
    subscription = stack.subscribe(
        fifo.id, endpoint, delivery_policy={**NO_RETRIES, "onExhausted": "deadLetter"}
    )
    endpoint.status = 500
    message = publish(stack, fifo, group_id="g")
    stack.advance(20 * DAY, max_ticks=2)
    endpoint.status = 200
    resend(stack, subscription, message)
    assert (webhook_ids(endpoint), list(client.list_dead_letters())) == ([message.id] * 2, [])


def test_a_message_that_has_waited_for_days_keeps_its_id(stack, client, endpoint):
    topic = client.create_topic("t", retention={"maxAgeSeconds": 30 * DAY})
    subscription = stack.subscribe(topic.id, endpoint)
    client.pause(subscription.id)
    stack.advance(1)
    message = publish(stack, topic)
    stack.advance(8 * DAY, max_ticks=2)
    resend(stack, subscription, message)
    client.resume(subscription.id)
    stack.advance(MINUTE)
    assert set(webhook_ids(endpoint)) == {message.id}


def test_a_retry_that_has_left_the_log_says_why_it_cannot_be_resent(stack, client, endpoint):
    topic = client.create_topic("t", retention={"maxAgeSeconds": 60})
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=ONE_LATE_RETRY)
    endpoint.status = 500
    message = publish(stack, topic)
    stack.advance(2 * MINUTE)
    with pytest.raises(Conflict, match="has left the topic's log"):
        client.resend(subscription.id, message.id)
