"""Each function's peak resident memory on the largest batch that it can be given."""

import json
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from fanlog import Draft
from fanlog.local.polling import first_batch
from fanlog_service import topology
from fanlog_service.aws.queues import Outgoing, Queue
from fanlog_service.delivery.health import BUSY_DELIVERIES
from fanlog_service.fanout.sequencing import ENTRIES_PER_APPEND
from fanlog_service.publishing.rules import MAX_BYTES
from fanlog_service.receipts.providers.fields import MAX_ELEMENTS
from fanlog_service.usecases.ingest import MAX_BODY_BYTES
from fanlog_service.web.request import MAX_JSON_BYTES
from tests.benchmarks.figures import Figure
from tests.benchmarks.rig import SPECS, Rig
from tests.benchmarks.traffic import order, twilio_receipt
from tests.integration.receipts.carriers import Line
from tests.integration.sns.clients import sns_client, typed
from tests.support.publishing import publish_all

# More of the largest messages than fit in Lambda's 6 MB event.
LARGE_MESSAGES = 18
WIDE_TOPIC = 16
LIMIT_PERCENT = 70


def measure(rig):
    """Nothing here is timed, so two cases run at once, each against a null AWS of its own."""
    cases = (_large_receipts, _large_messages, _large_requests, _full_appends, _many_outbounds)
    with ThreadPoolExecutor(2) as pool:
        peaks = ChainMap(*pool.map(_peaks, cases))
    for name, spec in SPECS.items():
        peak, what = peaks[name]
        detail = f"{peak:.0f} of {spec.memory_mb:,} MB: {what}"
        yield Figure(f"memory_{name}_percent", 100 * peak / spec.memory_mb, detail, at_most=LIMIT_PERCENT)


def _peaks(prepare):
    peaks = {}
    with closing(Rig()) as rig, rig.recording_stack() as stack:
        for function, what in prepare(stack):
            invocation = max(stack.take(function), key=lambda each: len(json.dumps(each.event)))
            rig.load(stack.snapshot())
            with rig.start(function) as environment:
                peaks[function] = environment.invoke(invocation).peak_megabytes, what
    return peaks


def _only_record(stack, *functions):
    """Their events are wanted, and their work on the emulator is not."""
    for function in functions:
        stack.replace(function, lambda platform: lambda event: None)


def _large_messages(stack):
    client = stack.client
    topic = client.create_topic("orders")
    stack.subscribe_sink(topic.id)
    publish_all(client, topic.id, range(BUSY_DELIVERIES))
    stack.settle()
    for number in range(1, WIDE_TOPIC):
        stack.subscribe_sink(topic.id, number, filter_policy={"wide": [True]})
    _only_record(stack, "push", "jobs", "deadletter")
    # Control characters, which JSON writes in six bytes each.
    body = "\x01" * (MAX_BYTES - 20)
    for _ in range(LARGE_MESSAGES):
        client.publish(topic.id, body, attributes={"wide": True})
    stack.settle()
    yield "publish", "256 KB of control characters"
    yield "fanout", f"6 MB of them, to {WIDE_TOPIC} subscriptions"
    yield "jobs", "a 32 MB slice of that fan-out"
    yield "push", "6 MB of them"

    pushed = max(stack.pushed_batches(), key=lambda r: len(r[0]["body"]))
    platform = stack.platform()
    dead = Queue(platform.clients, platform.settings.queue_url(topology.DEAD_QUEUE))
    dead.send([Outgoing(record["body"]) for record in pushed[:10]])
    stack.settle()
    yield "deadletter", "ten of them"

    client.read_log(topic.id, offset=BUSY_DELIVERIES, limit=100)
    del stack.recorded[:-1]
    yield "consume", "a full page of them"


def _large_requests(stack):
    topic = stack.client.create_topic("orders")
    for number in range(10):
        stack.client.subscribe(topic.id, f"http://127.0.0.1:1/{number}")
    _only_record(stack, "push")
    stack.sweep()
    yield "provision", "ten new subscriptions"
    yield "sweep", "nothing due; it takes at most ten keys from each shard"

    stack.request("GET", "/console")
    yield "console", "every file loaded"

    body = json.dumps({"list": [{"n": 0}] * (MAX_BYTES // 10 - 2)})
    request = json.dumps(
        {"filterPolicy": {"list": {"n": [1]}}, "filterScope": "body", "message": {"body": body}}
    )
    reply = stack.signed("POST", "/v1/filters/test", body=request.ljust(MAX_JSON_BYTES))
    assert reply.status == 200, reply.body
    yield "control", "a 2 MB request that tests a filter"

    sns = sns_client(stack)
    binary = {"data": typed("Binary", b"\xff" * (MAX_BYTES - 20))}
    sns.publish(TopicArn=sns.create_topic(Name="large")["TopicArn"], Message="m", MessageAttributes=binary)
    yield "sns", "256 KB of bytes, in a form of 1 MB"


def _full_appends(stack):
    topic = stack.client.create_topic("orders")
    stack.stop("sequence")
    for _ in range(10):
        for _ in range(ENTRIES_PER_APPEND // 10):
            stack.client.publish_batch(topic.id, [Draft(order(60))] * 10)
        stack.settle()
    _only_record(stack, "sequence")
    stack.start("sequence")
    stack.settle()
    yield "sequence", f"ten appends of {ENTRIES_PER_APPEND}"


def _large_receipts(stack):
    line = Line(stack, "generic")
    _only_record(stack, "fold")
    padding = "x" * (MAX_BODY_BYTES // MAX_ELEMENTS - 90)
    receipts = [{"providerRef": f"m{n}", "status": "delivered", "note": padding} for n in range(MAX_ELEMENTS)]
    line.report(receipts)
    yield "ingest", f"{MAX_ELEMENTS:,} receipts in one call"
    # The stack spreads them over its lanes, and Lambda need not.
    records = [record for each in stack.take("fold") for record in each.event["Records"]]
    stack.recorded.append(stack.take("fold")[-1]._replace(event={"Records": first_batch(records, 100)}))
    yield "fold", "6 MB of them, all to be quarantined"


def _many_outbounds(stack):
    line = Line(stack, "twilio", statusTopicId=stack.client.create_topic("statuses").id)
    _only_record(stack, "notify")
    for number in range(100):
        line.register(twilio_receipt(number)["MessageSid"])
        line.post(twilio_receipt(number))
    stack.stop("notify")
    stack.settle()
    stack.start("notify")
    stack.settle()
    yield "notify", "100 changes of state"
