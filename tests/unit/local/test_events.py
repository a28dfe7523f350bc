"""Asynchronous invocation, as the local runtime plays it."""

import json

from fanlog_service.topology import TIMER_QUEUE


def invoke(stack, **event):
    platform = stack.platform()
    platform.clients.lambda_.invoke(
        FunctionName=platform.settings.push_function,
        InvocationType="Event",
        Payload=json.dumps(event).encode(),
    )


def failures_reported(toys):
    records = [record for event in toys["push"].events for record in event.get("Records", ())]
    assert all(record["eventSourceARN"].endswith(TIMER_QUEUE.name) for record in records)
    bodies = [json.loads(record["body"]) for record in records]
    return [(body["requestContext"]["condition"], body["requestPayload"]) for body in bodies]


def test_an_event_may_be_late_and_run_twice(stack, toys):
    stack.runtime.events["push"].delays = lambda: [0, 20]
    invoke(stack, n=1)
    stack.advance(19)
    assert toys["push"].events == [{"n": 1}]
    stack.advance(1)
    assert toys["push"].events == [{"n": 1}] * 2


def test_an_event_that_fails_goes_to_the_queue_and_is_not_tried_again(stack, toys):
    stack.allow_failures()
    toys["push"].answer = lambda event, platform: None if "Records" in event else 1 / 0
    invoke(stack, n=1)
    stack.advance(300)
    assert (len(toys["push"].events), failures_reported(toys)) == (2, [("RetriesExhausted", {"n": 1})])


def test_a_throttled_event_backs_off_until_it_runs_or_is_too_old(stack, toys):
    stack.runtime.functions.concurrency = 0
    invoke(stack, n=1)
    stack.advance(40)
    invoke(stack, n=2)
    stack.advance(20)
    stack.runtime.functions.concurrency = 1
    stack.advance(20)
    assert [event for event in toys["push"].events if "n" in event] == [{"n": 2}]
    assert failures_reported(toys) == [("EventAgeExceeded", {"n": 1})]
