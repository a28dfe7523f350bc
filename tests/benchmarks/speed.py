"""The hot handlers beside their baselines."""

from statistics import median

from fanlog_service.delivery.health import BUSY_DELIVERIES
from tests.benchmarks.figures import overhead, speedup
from tests.benchmarks.rig import Pairs, interleave
from tests.benchmarks.traffic import order, twilio_receipt
from tests.integration.receipts.carriers import Line
from tests.support.publishing import publish_all

BATCH = 10


def measure(rig):
    with rig.recording_stack() as stack:
        topic = stack.client.create_topic("orders")
        stack.subscribe_sink(topic.id)
        # Busy already: at the pace of a replay, push would try to make it so on every invocation.
        publish_all(stack.client, topic.id, range(BUSY_DELIVERIES))
        stack.settle()
        for _ in range(BATCH):
            stack.client.publish(topic.id, order())
        stack.settle()
        Line(stack, "twilio").post(twilio_receipt(1))
        publish, ingest, push = (stack.take(name)[-1] for name in ("publish", "ingest", "push"))
        snapshot = stack.snapshot()
    assert len(push.event["Records"]) == BATCH

    rig.load(snapshot)
    yield overhead("publish_cpu", _warm(rig, "publish", "bare_put", publish, 20), 1.2)
    yield overhead("ingest_cpu", _warm(rig, "ingest", "bare_put", ingest, 20), 1.3)
    yield overhead("cold_start", _cold(rig, "publish_setup", "bare_client", publish, pairs=21), 1.25)
    yield overhead("publish_cpu_stock", _warm(rig, "publish", "bare_put", publish, 20, stock=True))
    yield overhead("ingest_cpu_stock", _warm(rig, "ingest", "bare_put", ingest, 20, stock=True))
    yield overhead("cold_start_stock", _cold(rig, "publish_setup", "bare_client", publish, stock=True))
    yield overhead("cold_first_reply", _cold(rig, "publish", "bare_put", publish))
    yield speedup("push_speedup", _per_delivery(_warm(rig, "sign_and_send", "plain_push", push, 5)), 3.5)
    yield speedup("push_handler_speedup", _per_delivery(_warm(rig, "push", "plain_push", push, 5)))
    equal_work = _warm(rig, "push", "recording_push", push, 5)
    yield speedup("push_equal_work_speedup", _per_delivery(equal_work), 4)

    rig.load(snapshot, slow=True)
    with rig.start("push") as ours, rig.start("plain_push") as baseline:
        pairs = interleave(lambda: ours.invoke(push).wall, lambda: baseline.invoke(push).wall, 5)
    yield speedup("push_wall_speedup", pairs, 8)


def _warm(rig, name, baseline_name, invocation, times, stock=False):
    """Over several pairs of processes, since the same code can run a few percent slower in one of them."""

    def in_new_processes():
        with rig.start(name) as ours, rig.start(baseline_name, stock) as baseline:
            return interleave(
                lambda: ours.invoke(invocation, times).cpu, lambda: baseline.invoke(invocation, times).cpu, 9
            )

    return Pairs(*map(median, zip(*(in_new_processes() for _ in range(7)), strict=True)))


def _cold(rig, name, baseline_name, invocation, stock=False, pairs=9):
    def first(module, stock=False):
        with rig.start(module, stock) as environment:
            return environment.invoke(invocation).cpu

    return interleave(lambda: first(name), lambda: first(baseline_name, stock), pairs)


def _per_delivery(pairs):
    return pairs._replace(ours=pairs.ours / BATCH, baseline=pairs.baseline / BATCH)
