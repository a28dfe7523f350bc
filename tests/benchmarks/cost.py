"""List prices for what the handlers really use. It also writes the capacity model's inputs."""

import json
from math import ceil
from statistics import mean, median

from fanlog import Draft
from fanlog.capacity import sleeping
from fanlog.capacity.steps import SUBSCRIPTIONS
from fanlog.capacity.usage import MILLION, STORED_BYTE_MONTH, cost, lambda_seconds, sns_cost, times, total
from fanlog_service.clock import HOUR
from fanlog_service.delivery.health import BUSY_DELIVERIES
from fanlog_service.log.store import REMEMBERED_APPENDS
from tests.benchmarks import customers
from tests.benchmarks.figures import Figure
from tests.benchmarks.null_aws import queue_requests
from tests.benchmarks.rig import HERE, SPECS
from tests.benchmarks.traffic import order, twilio_receipt
from tests.integration.receipts.carriers import Line

MEASURED = HERE.parent.parent / "build" / "measured.json"
FUNCTIONS = ("publish", "fanout", "sequence", "push")
# A new table has four stream shards, each polled four times a second.
BUSY_ROUND, BUSY_RATE = 100, 1600
REPLAYED = 45
# Assumed: how long an environment lasts.
ENVIRONMENT_SECONDS = HOUR
CUSTOMERS, EVENTS_A_MONTH = 10_000, 5 * MILLION


def measure(rig):
    single = _messaging(rig, 1, BUSY_ROUND, BUSY_RATE, rounds=5)
    scenarios = {
        "single": (single, 1, 0.95),
        # A queue's messages are the same however they were published, and replaying them is mostly waiting.
        "batch": (_messaging(rig, 10, BUSY_ROUND, BUSY_RATE, rounds=5, push=single["push"]), 10, 0.6),
        "trickle": (_messaging(rig, 1, 1, 1, rounds=31), 1, 6.5),
    }
    for name, (steps, batch, target) in scenarios.items():
        per_million = {
            function: times(usage, MILLION / _share(function, usage)) for function, usage in steps.items()
        }
        usage, sns = total(per_million.values()), sns_cost(MILLION / batch, SUBSCRIPTIONS * MILLION)
        parts = ", ".join(f"{function} {cost(each):.2f}" for function, each in per_million.items())
        storage = usage["stored_bytes"] * STORED_BYTE_MONTH * 10 / 30
        logs = cost({"log_bytes": usage["log_bytes"]})
        detail = f"${cost(usage):.2f} against ${sns:.2f}: {parts}. Logs are ${logs:.2f} of it"
        detail += f"; storage would add ${storage:.2f}"
        yield Figure(f"cost_{name}", cost(usage) / sns, detail, at_most=target)

    single, batched, trickle = (steps for steps, *_ in scenarios.values())
    assert single["push"]["messages"] == single["fanout"]["messages"] == BUSY_ROUND
    steps = {name: [trickle[name], single[name]] for name in FUNCTIONS}
    steps["publish"] = [single["publish"], batched["publish"]]
    for name, usage in (*_receipts(rig, 1, rounds=9), *_receipts(rig, 100, rounds=2)):
        steps.setdefault(name, []).append(usage)
    steps |= _sleeping(rig)
    yield _customers(lambda name: steps[name][0])
    rounded = {
        n: [{m: float(f"{a:.4g}") for m, a in sorted(u.items())} for u in us] for n, us in steps.items()
    }
    MEASURED.write_text(json.dumps(rounded, indent=1) + "\n")


def _sleeping(rig):
    events_per_second, steps = EVENTS_A_MONTH / sleeping.MONTH, {}
    rates = {
        "wake": events_per_second * sleeping.ENDPOINTS_PER_TOPIC,
        "timer": None,
        "watchdog": None,
        "audit": None,
    }
    for name, snapshot, invocations in customers.record(rig, events_per_second):
        rig.load(snapshot, slow=True)
        usage = _replay(rig, invocations, rates.get(name, events_per_second))
        if name == "wake":
            assert usage["webhooks"] == 1
        served = customers.TOPICS * sleeping.ENDPOINTS_PER_TOPIC if name == "audit" else 1
        steps[name] = [{**usage, "messages": served}]
    return steps


def _customers(measured):
    subscriptions, deliveries = (each * sleeping.ENDPOINTS_PER_TOPIC for each in (CUSTOMERS, EVENTS_A_MONTH))
    parts = {**sleeping.monthly(subscriptions, deliveries, measured), "standing": sleeping.standing(measured)}
    detail = "Dollars a month: " + ", ".join(f"{name} {dollars:.0f}" for name, dollars in parts.items())
    return Figure("cost_customers", sum(parts.values()), detail, at_most=200)


def _share(function, usage):
    """How many publishes one invocation serves."""
    return usage["messages"] / (SUBSCRIPTIONS if function == "push" else 1)


def _messaging(rig, batch, per_round, rate, rounds, push=None):
    """Each function's mean invocation, when the stream's poller finds `per_round` messages at a time."""
    with rig.recording_stack() as stack:
        topic = stack.client.create_topic("orders")
        for number in range(SUBSCRIPTIONS):
            stack.subscribe_sink(topic.id, number)

        def run(rounds, per_round, batch):
            for _ in range(rounds):
                for _ in range(per_round // batch):
                    stack.clock.sleep(batch / rate)
                    if batch == 1:
                        stack.client.publish(topic.id, order())
                    else:
                        stack.client.publish_batch(topic.id, [Draft(order()) for _ in range(batch)])
                stack.settle()

        # Until the partition's head is at its full size, and the subscriptions are busy if they are to be.
        run(REMEMBERED_APPENDS, 1, 1)
        if per_round > 1:
            run(1, BUSY_DELIVERIES, 10)
        snapshot = stack.snapshot()
        stack.recorded.clear()
        run(rounds, per_round, batch)
        recorded = {function: stack.take(function) for function in FUNCTIONS}
    rig.load(snapshot, slow=True)
    steps = {}
    for function, invocations in recorded.items():
        messages = rounds * per_round * (SUBSCRIPTIONS if function == "push" else 1) / len(invocations)
        per_second = len(invocations) / (rounds * per_round / rate)
        if function == "push" and push:
            assert push["messages"] == messages
            steps[function] = push
        else:
            steps[function] = {**_replay(rig, invocations[:REPLAYED], per_second), "messages": messages}
    if per_round == 1:
        # Its successes are only logged, and the job that adds them up reads them twice.
        steps["push"]["read_units:deliveries"] = 2 * steps["push"]["stored_bytes"] / 4096
    return steps


def _receipts(rig, per_round, rounds):
    """Each step's mean invocation, when outbounds and then their receipts come `per_round` at a time."""
    with rig.recording_stack() as stack:
        line = Line(stack, "twilio")

        def phase(action, **functions):
            snapshot = stack.snapshot()
            stack.recorded.clear()
            for start in range(0, rounds * per_round, per_round):
                for number in range(start, start + per_round):
                    action(twilio_receipt(number))
                stack.settle()
            return [(name, snapshot, stack.take(function)) for name, function in functions.items()]

        phases = [
            *phase(lambda fields: line.register(fields["MessageSid"]), register="control", release="fold"),
            *phase(line.post, ingest="ingest", fold="fold", notify="notify"),
        ]
        stack.sweep()
        stack.sweep()  # The audit is not due again so soon.
        phases += [(name, stack.snapshot(), stack.take(name)[-1:] * 3) for name in ("sweep", "provision")]
    for name, snapshot, invocations in phases:
        if per_round == 1 or name in ("release", "fold", "notify"):
            rig.load(snapshot, slow=True)
            messages = mean(len(each.event.get("Records", [each])) for each in invocations[1:REPLAYED])
            yield name, {**_replay(rig, invocations[:REPLAYED], None), "messages": messages}


def _replay(rig, invocations, per_second):
    """The mean warm invocation, with its share of cold starts if it comes `per_second` times a second."""
    spec = SPECS[invocations[0].function]
    first, *rest = invocations
    with rig.start(spec.name) as environment:
        rig.meter()
        cold = environment.invoke(first)
        cold_calls = rig.meter()
        samples = [environment.invoke(each) for each in rest]
    usage = times(total([rig.meter(), *(_trigger(each.event) for each in rest)]), 1 / len(rest))
    cpu = median(sample.cpu for sample in samples)
    # The least, because whatever else runs on the machine can only lengthen a wait.
    waiting = min(max(0, sample.wall - sample.cpu) for sample in samples)
    working = lambda_seconds(cpu, spec.memory_mb)
    # Rounding up to a millisecond adds half of one on average.
    seconds = working + waiting + 0.0005
    cold_starts = ceil(per_second * seconds) / (per_second * ENVIRONMENT_SECONDS) if per_second else 0
    billed = seconds + cold_starts * lambda_seconds(cold.cpu, spec.memory_mb)
    return {
        **usage,
        "invocations": 1,
        "seconds": seconds,
        "working_seconds": working,
        "cold_cpu_seconds": cold.cpu,
        "gb_seconds": billed * spec.memory_mb / 1024,
        "kms_calls": usage["kms_calls"] + cold_starts * cold_calls["kms_calls"],
        "log_bytes": mean(len(sample.log) for sample in samples),
    }


def _trigger(event):
    """What AWS bills for bringing an event: a gateway request, or a queue's receives and deletes."""
    records = event.get("Records")
    if not records or "dynamodb" in records[0]:
        return {"gateway_requests": "requestContext" in event}
    tens = [records[start : start + 10] for start in range(0, len(records), 10)]
    kind = "fifo_requests" if records[0]["eventSourceARN"].endswith(".fifo") else "queue_requests"
    return {kind: sum(queue_requests(record["body"] for record in ten) + 1 for ten in tens)}
