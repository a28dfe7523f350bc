"""One message's attempts: what counts as failure, when it is tried again, and what is recorded."""

import gzip
import threading
from itertools import pairwise

import pytest

from fanlog_service.clock import DAY, HOUR
from tests.support.publishing import publish_all
from tests.support.queues import queue_url

SCHEDULE = [5, 30, 300, 1800, 7200, 18000, 36000, 36000]


def attempt_times(client, subscription):
    return sorted(attempt.at.timestamp() for attempt in client.list_attempts(subscription.id))


def test_the_schedule_is_followed_and_ends_in_a_dead_letter(stack, client, topic, endpoint):
    endpoint.respond = lambda call: call.reply(500, body=b"database is down")
    subscription = stack.subscribe(topic.id, endpoint)
    published = client.publish(topic.id, "order 84721")
    stack.settle()
    state = client.get_message_state(subscription.id, published.id)
    assert (state.state, state.attempts[0].response) == ("retrying", "database is down")
    assert 4 <= state.next_attempt_at.timestamp() - stack.clock.now() <= 5.01

    stack.advance(2 * DAY)

    waits = [b - a for a, b in pairwise(attempt_times(client, subscription))]
    assert all(0.8 * delay - 1 <= wait <= delay + 1 for wait, delay in zip(waits, SCHEDULE, strict=True))
    assert [call.json["attempt"] for call in endpoint.notifications] == list(range(1, 10))
    assert {call.headers["webhook-id"] for call in endpoint.notifications} == {published.id}
    (letter,) = client.list_dead_letters()
    assert (letter.reason, letter.attempts, letter.last_error) == ("retriesExhausted", 9, "HTTP 500")
    assert client.get_message_state(subscription.id, published.id).state == "deadLettered"
    progress = client.get_subscription(subscription.id).progress
    assert (progress.backlog, progress.delivered, progress.failed, progress.dead_lettered) == (0, 0, 9, 1)


def test_a_tenants_dead_endpoint_never_reaches_the_operator(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    endpoint.close()
    client.publish(topic.id, "x")
    stack.advance(2 * DAY)
    assert next(client.list_dead_letters()).last_error == "could not connect: connection refused"
    assert "deadletter" not in {function for function, _ in stack.invocations}
    assert '"ERROR"' not in stack.logs


def test_a_receive_that_made_no_attempt_is_not_counted_as_one(stack, client, topic, endpoint):
    endpoint.status = 500
    stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [1]})
    stack.aws.crash("GetItem", function="push", times=5)
    client.publish(topic.id, "x")
    stack.advance(HOUR)
    assert [call.json["attempt"] for call in endpoint.notifications] == [1, 2]


def test_a_retry_is_picked_up_and_keeps_its_time_when_it_cannot_be_postponed(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [1000]})
    stack.aws.fail("ChangeMessageVisibilityBatch")
    client.publish(topic.id, "x")
    stack.advance(HOUR)
    first, second = attempt_times(client, subscription)
    assert 799 <= second - first <= 1002


def test_what_keeps_crashing_push_is_filed_by_the_safety_net(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, active=True)
    stack.stop("jobs")  # So that it keeps its mapping.
    stack.aws.crash("GetItem", function="push", times=None)
    client.publish(topic.id, "x")
    stack.advance(5 * DAY, max_ticks=4)
    assert [letter.reason for letter in client.list_dead_letters()] == ["receiveLimit"]
    assert "SafetyNetDeadLetters" in stack.logs


def test_a_dead_letter_that_cannot_be_filed_stays_in_the_queue(stack, client, topic, endpoint):
    endpoint.status = 500
    stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    stack.aws.throttle("BatchWriteItem", function="push", times=2)
    client.publish(topic.id, "x")
    stack.advance(600)
    assert [letter.body for letter in client.list_dead_letters()] == ["x"]


@pytest.mark.parametrize(
    ("respond", "error"),
    [
        (lambda call: call.drip(0.05), "timeout"),
        (lambda call: call.drip(0.05, head=False), "timeout"),
        (lambda call: call.drop(), "broke off"),
        (lambda call: call.reply(302, {"location": "/elsewhere"}), "redirects are not followed"),
    ],
    ids=["slow head", "slow body", "no reply", "redirect"],
)
def test_only_a_whole_2xx_in_time_succeeds(stack, client, topic, endpoint, respond, error):
    endpoint.respond = respond
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"timeoutSeconds": 1})
    client.publish(topic.id, "x")
    stack.settle()
    (attempt,) = client.list_attempts(subscription.id)
    assert attempt.outcome == "failed"
    assert error in attempt.error
    assert [call.path for call in endpoint.calls] == ["/hook", "/hook"]


@pytest.mark.parametrize(
    "respond",
    [
        lambda call: call.stream(),
        lambda call: call.reply(200, {"content-encoding": "gzip"}, gzip.compress(b"0" * 20_000_000, 1)),
    ],
    ids=["endless", "compressed"],
)
def test_a_huge_reply_is_cut_short_and_never_inflated(stack, client, topic, endpoint, respond):
    endpoint.respond = respond
    subscription = stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "x")
    stack.settle()
    (attempt,) = client.list_attempts(subscription.id)
    assert attempt.outcome == "delivered"
    assert len(attempt.response.encode()) <= 1024
    assert "0000000000" not in attempt.response


def test_one_tenants_cookie_is_not_sent_to_anyone(stack, client, topic, endpoint):
    endpoint.headers = {"set-cookie": "session=1"}
    endpoint.url = endpoint.url.replace("127.0.0.1", "localhost")
    stack.subscribe(topic.id, endpoint)
    for body in "ab":
        client.publish(topic.id, body)
        stack.settle()
    assert [call.headers.get("cookie") for call in endpoint.notifications] == [None, None]


@pytest.mark.parametrize(("header", "wait"), [("120", 120), ("999999999", HOUR), ("soon", 1), ("-5", 1)])
def test_retry_after_is_honoured_up_to_an_hour(stack, client, topic, endpoint, header, wait):
    endpoint.status, endpoint.headers = 429, {"Retry-After": header}
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [1]})
    client.publish(topic.id, "x")
    stack.advance(2 * HOUR)
    first, second = attempt_times(client, subscription)
    assert second - first == pytest.approx(wait, abs=1)


def test_an_unreadable_record_does_not_fail_its_batch(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.stop("push")
    stack.platform().clients.sqs.send_message(QueueUrl=queue_url(stack, subscription.id), MessageBody="junk")
    client.publish(topic.id, "good")
    stack.settle()
    stack.start("push")
    stack.advance(300)
    assert endpoint.bodies == ["good"]


def test_large_messages_are_split_to_fit_sqs(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    for letter in "abcdefgh":
        client.publish(topic.id, letter * 262_144)
    stack.settle()
    assert sorted(body[0] for body in endpoint.bodies) == list("abcdefgh")


def test_at_most_once_files_a_failure_without_retrying(stack, client, topic, endpoint):
    endpoint.status = 500
    stack.subscribe(topic.id, endpoint, delivery_policy={"guarantee": "atMostOnce"})
    client.publish(topic.id, "x")
    stack.advance(HOUR)
    assert (len(endpoint.notifications), next(client.list_dead_letters()).reason) == (1, "atMostOnce")


def test_at_most_once_is_not_sent_again_after_a_crash(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"guarantee": "atMostOnce"})
    stack.aws.crash("BatchWriteItem", function="push")
    client.publish(topic.id, "x")
    stack.advance(HOUR)
    assert (len(endpoint.notifications), next(client.list_dead_letters()).reason) == (1, "outcomeUnknown")


def test_at_most_once_ignores_a_message_that_was_queued_twice(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"guarantee": "atMostOnce"})
    stack.aws.lose_reply("SendMessageBatch", resource=subscription.id)
    stack.aws.lose_reply("PutItem", function="push")
    client.publish(topic.id, "x")
    stack.advance(HOUR)
    assert (endpoint.bodies, list(client.list_dead_letters())) == (["x"], [])


@pytest.mark.parametrize(("active", "share"), [(True, 2), (False, 4)], ids=["mapping", "worker"])
def test_an_invocation_keeps_to_its_share_of_max_concurrency(stack, client, topic, endpoint, active, share):
    lock, open_now, peaks = threading.Lock(), [], []

    def count(call):
        with lock:
            open_now.append(call)
            peaks.append(len(open_now))
        call.wait(0.02)
        open_now.remove(call)

    endpoint.respond = count
    stack.subscribe(topic.id, endpoint, active=active, delivery_policy={"maxConcurrency": 4})
    publish_all(client, topic.id, range(10))
    stack.settle()
    assert len(peaks) == 10
    assert max(peaks) <= share


def test_the_turn_of_a_crashed_invocation_expires(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"maxConcurrency": 1})
    stack.aws.crash("PutItem", after=True, function="push")
    client.publish(topic.id, "first")
    stack.settle()
    crashed_at = stack.clock.now()
    client.publish(topic.id, "second")
    stack.advance(400)
    assert sorted(endpoint.bodies) == ["first", "second"]
    assert min(int(call.headers["webhook-timestamp"]) for call in endpoint.notifications) >= crashed_at + 59


def test_a_send_lock_that_cannot_be_released_expires(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, delivery_policy={"maxConcurrency": 1})
    with stack.aws.throttle("DeleteItem", function="push", times=None) as throttled:
        client.publish(topic.id, "first")
        stack.settle()
    assert throttled.hits
    client.publish(topic.id, "second")
    stack.advance(90)
    assert endpoint.bodies == ["first", "second"]


@pytest.mark.parametrize("overflow", ["deadLetter", "dropNewest"])
def test_what_passes_the_backlog_bound_is_filed_or_counted(stack, client, topic, endpoint, overflow):
    subscription = stack.subscribe(
        topic.id, endpoint, delivery_policy={"maxBacklog": 3, "overflow": overflow}
    )
    client.pause(subscription.id)
    stack.settle()
    publish_all(client, topic.id, range(5))
    stack.settle()
    progress = client.resume(subscription.id).progress
    stack.advance(70)
    assert sorted(endpoint.bodies) == ["0", "1", "2"]
    filed = [letter.body for letter in client.list_dead_letters()]
    assert (filed, progress.dropped) == ((["3", "4"], 0) if overflow == "deadLetter" else ([], 2))


def test_attempts_page_newest_first_and_filter_by_outcome(stack, client, topic, endpoint):
    endpoint.respond = lambda call: 500 if call.json["attempt"] == 1 and int(call.json["body"]) % 2 else 200
    subscription = stack.subscribe(topic.id, endpoint)
    for start in (0, 4, 8):
        publish_all(client, topic.id, range(start, start + 4))
        stack.advance(10)
    everything = list(client.list_attempts(subscription.id, page_size=5))
    assert len({(attempt.message_id, attempt.attempt) for attempt in everything}) == len(everything) == 18
    assert [attempt.at for attempt in everything] == sorted((a.at for a in everything), reverse=True)
    assert [a.status_code for a in client.list_attempts(subscription.id, outcome="failed")] == [500] * 6


def test_a_messages_state_is_known_whether_prompt_late_or_filtered(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, filter_policy={"wanted": [True]})
    prompt = client.publish(topic.id, "prompt", attributes={"wanted": True})
    filtered = client.publish(topic.id, "filtered", attributes={"wanted": False})
    stack.settle()
    client.pause(subscription.id)
    late = client.publish(topic.id, "late", attributes={"wanted": True})
    stack.advance(HOUR)
    client.resume(subscription.id)
    stack.advance(70)
    states = [client.get_message_state(subscription.id, m.id) for m in (prompt, late, filtered)]
    assert [(s.state, s.matches_filter, len(s.attempts)) for s in states] == [
        ("delivered", True, 1),
        ("delivered", True, 1),
        ("noRecord", False, 0),
    ]
