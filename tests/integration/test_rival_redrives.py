"""Redrives that overlap, crash or are cancelled send each letter once, lose none, and count what they did."""

import pytest

from fanlog.local.functions import InvocationFailed
from fanlog_service.topology import JOBS
from tests.support.publishing import bodies, publish_all

KINDS = ["standard", "fifo", "pull"]


class Subscriber:
    """A subscription with some dead letters, whose bodies are their numbers."""

    def __init__(self, stack, endpoint, kind, letters):
        self._stack, self._client, self._endpoint, self._kind = stack, stack.client, endpoint, kind
        self.bodies = [str(n) for n in range(letters)]
        fifo = {"type": "fifo", "partitions": 1} if kind == "fifo" else {}
        topic = self._client.create_topic("orders", **fifo)
        if kind == "pull":
            self.id = self._client.subscribe(topic.id, delivery_policy={"maxDeliveries": 1}).id
        else:
            policy = {"retryDelaysSeconds": [], "onExhausted": "deadLetter"}
            self.id = stack.subscribe(topic.id, endpoint, delivery_policy=policy).id
        endpoint.status = 500
        publish_all(self._client, topic.id, self.bodies, group_id="g" if fifo else None)
        stack.advance(1)
        while kind == "pull" and (pulled := self._client.pull(self.id, max_messages=100)).messages:
            self._client.nack(self.id, pulled.ack_token)
        assert len(self.waiting()) == letters
        endpoint.status, self._seen = 200, len(endpoint.notifications)
        self._pulled = []

    def waiting(self):
        return [letter.body for letter in self._client.list_dead_letters()]

    def received(self):
        """Since the letters were filed. Unless order is promised, they are sorted."""
        while self._kind == "pull" and (pulled := self._client.pull(self.id)).messages:
            self._pulled += bodies(pulled)
            self._client.ack(self.id, pulled.ack_token)
        found = self._pulled + self._endpoint.bodies[self._seen :]
        return found if self._kind == "fifo" else sorted(found, key=int)


def held_back(stack, start_jobs):
    """Start jobs, and return their ids with an event for each, for the test to invoke `jobs` with."""
    events = []
    stack.replace("jobs", lambda platform: lambda event: events.extend(event["Records"]))
    job_ids = [job.id for job in start_jobs()]
    stack.settle()
    stack.replace("jobs", None)
    return job_ids, [{"Records": [record]} for record in events]


def counts(client, job_ids):
    return [(job.status, job.processed, job.skipped) for job in map(client.get_job, job_ids)]


@pytest.mark.parametrize("kind", KINDS)
def test_four_redrives_at_once_send_each_letter_once(stack, client, endpoint, kind):
    subscriber = Subscriber(stack, endpoint, kind, 25)
    job_ids, (first, *rivals) = held_back(stack, lambda: [client.redrive() for _ in range(4)])

    def let_a_rival_in(call, proceed):
        reply = proceed(call)
        stack.runtime.functions.invoke(JOBS, rivals.pop())
        subscriber.received()
        return reply

    # Each has read the letters before any has sent one.
    stack.aws.inject(let_a_rival_in, "BatchGetItem", function="jobs", resource="control", times=3)
    stack.runtime.functions.invoke(JOBS, first)
    stack.advance(120)

    assert (subscriber.received(), subscriber.waiting()) == (subscriber.bodies, [])
    assert sorted(counts(client, job_ids)) == [("done", 0, 0)] * 3 + [("done", 25, 0)]


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_a_redrive_waits_for_a_rival_that_is_sending(stack, client, endpoint, kind):
    subscriber = Subscriber(stack, endpoint, kind, 25)
    job_ids, (first, rival) = held_back(stack, lambda: [client.redrive(), client.redrive()])

    def let_the_rival_in(call, proceed):
        stack.runtime.functions.invoke(JOBS, rival)
        return proceed(call)

    stack.aws.inject(let_the_rival_in, "SendMessageBatch", function="jobs")
    stack.runtime.functions.invoke(JOBS, first)
    stack.advance(120)

    assert subscriber.received() == subscriber.bodies
    assert sorted(counts(client, job_ids)) == [("done", 0, 0), ("done", 25, 0)]


def test_a_letter_that_fails_again_is_not_taken_by_a_rival(stack, client, endpoint):
    subscriber = Subscriber(stack, endpoint, "standard", 150)
    endpoint.status = 400
    job_ids = [client.redrive().id for _ in range(4)]
    stack.advance(120)
    assert subscriber.received() == sorted(subscriber.waiting(), key=int) == subscriber.bodies
    assert sum(processed for _, processed, _ in counts(client, job_ids)) == 150


def test_named_letters_that_a_rival_took_count_as_skipped(stack, client, endpoint):
    Subscriber(stack, endpoint, "standard", 15)
    ids = [letter.id for letter in client.list_dead_letters()]
    client.redrive(dead_letter_ids=ids[:3])
    stack.settle()
    job = client.redrive(dead_letter_ids=ids)
    stack.allow_failures()
    stack.aws.crash("PutItem", function="jobs", resource="jobs")
    stack.advance(120)
    assert counts(client, [job.id]) == [("done", 12, 3)]


def crash_at_write(stack, number):
    """Kill `jobs` once it has made this many writes."""
    left = iter(range(number - 1, -1, -1))

    def is_last(call):
        return "Get" not in call.operation and call.operation != "Query" and next(left) == 0

    stack.allow_failures()
    return stack.aws.crash(after=True, function="jobs", where=is_last)


@pytest.mark.parametrize("writes", range(1, 7))
@pytest.mark.parametrize("kind", KINDS)
def test_a_rival_and_a_crash_after_any_write_leave_true_counts(stack, client, endpoint, kind, writes):
    subscriber = Subscriber(stack, endpoint, kind, 3 if kind == "fifo" else 12)
    job_ids, (doomed, rival) = held_back(stack, lambda: [client.redrive(), client.redrive()])
    with crash_at_write(stack, writes), pytest.raises(InvocationFailed):
        stack.runtime.functions.invoke(JOBS, doomed)
    subscriber.received()
    stack.runtime.functions.invoke(JOBS, rival)
    stack.advance(900)

    received = subscriber.received()
    # Only a standard queue cannot tell that it already has what was sent just before the crash.
    assert (list(dict.fromkeys(received)) if kind == "standard" else received) == subscriber.bodies
    assert sum(processed for _, processed, _ in counts(client, job_ids)) == len(subscriber.bodies)
    assert subscriber.waiting() == []


@pytest.mark.parametrize("writes", range(1, 5))
@pytest.mark.parametrize("kind", KINDS)
def test_what_a_crashed_and_cancelled_job_left_goes_with_the_next(stack, client, endpoint, kind, writes):
    subscriber = Subscriber(stack, endpoint, kind, 2 if kind == "fifo" else 12)
    (job_id,), (doomed,) = held_back(stack, lambda: [client.redrive()])
    with crash_at_write(stack, writes), pytest.raises(InvocationFailed):
        stack.runtime.functions.invoke(JOBS, doomed)
    client.cancel_job(job_id)
    assert client.get_job(job_id).processed == len(subscriber.bodies) - len(subscriber.waiting())

    client.redrive()
    stack.advance(300)
    assert (list(dict.fromkeys(subscriber.received())), subscriber.waiting()) == (subscriber.bodies, [])


def test_a_letter_sent_twice_by_a_crash_is_filed_once(stack, client, endpoint):
    subscriber = Subscriber(stack, endpoint, "standard", 3)
    endpoint.status = 500
    _, (doomed, _) = held_back(stack, lambda: [client.redrive(), client.redrive()])
    stack.allow_failures()
    with stack.aws.crash("SendMessageBatch", after=True), pytest.raises(InvocationFailed):
        stack.runtime.functions.invoke(JOBS, doomed)
    stack.advance(900)
    assert sorted(subscriber.waiting()) == subscriber.bodies


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_a_send_that_half_fails_repeats_none_that_went(stack, client, endpoint, kind):
    subscriber = Subscriber(stack, endpoint, kind, 15)
    sends = iter(range(100))
    stack.aws.fail_entries(function="jobs", where=lambda call: next(sends) == 1)
    job = client.redrive()
    stack.advance(120)
    assert (subscriber.received(), counts(client, [job.id])) == (subscriber.bodies, [("done", 15, 0)])


@pytest.mark.parametrize("work", ["redrive", "replay"])
def test_a_cancelled_job_counts_the_slice_that_it_finished(stack, client, endpoint, work):
    subscriber = Subscriber(stack, endpoint, "standard", 3)
    job = client.redrive() if work == "redrive" else client.replay(subscriber.id, "earliest")

    def cancel(call, proceed):
        client.cancel_job(job.id)
        return proceed(call)

    stack.aws.inject(cancel, "SendMessageBatch", function="jobs")
    stack.settle()
    assert (subscriber.received(), counts(client, [job.id])) == (subscriber.bodies, [("cancelled", 3, 0)])


def test_an_at_most_once_letter_that_two_redrives_queued_is_sent_once(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"guarantee": "atMostOnce"})
    endpoint.status = 500
    client.publish(topic.id, "x")
    stack.settle()
    client.pause(subscription.id)
    lost = stack.aws.lose_reply("SendMessageBatch", attempts=3, function="jobs", resource=subscription.id)
    for _ in range(2):
        client.redrive()
        stack.settle()
    endpoint.status = 200
    client.resume(subscription.id)
    stack.advance(120)
    assert (lost.hits, endpoint.bodies) == (1, ["x", "x"])
