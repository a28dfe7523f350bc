"""The hot handlers beside their baselines."""

from contextlib import ExitStack
from functools import cache, partial
from statistics import median
from typing import NamedTuple

from fanlog_service.delivery.health import BUSY_DELIVERIES
from tests.benchmarks.figures import overhead, speedup
from tests.benchmarks.rig import Invocation, Pairs, in_turn, interleave
from tests.benchmarks.traffic import order, twilio_receipt
from tests.integration.receipts.carriers import Line
from tests.integration.sns.clients import sns_client
from tests.support.publishing import publish_all

BATCH = 10
PROCESSES, ROUNDS = 7, 5


class _Side(NamedTuple):
    handler: str
    invocation: Invocation
    stock: bool = False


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
        client = sns_client(stack)
        client.publish(TopicArn=client.create_topic(Name="from-sns")["TopicArn"], Message=order())
        sns = stack.take("sns")[-1]
        snapshot = stack.snapshot()
    assert len(push.event["Records"]) == BATCH

    rig.load(snapshot)
    puts = _Warm(
        rig,
        times=20,
        bare_publish=_Side("bare_put", publish),
        publish=_Side("publish", publish),
        stock_publish=_Side("bare_put", publish, stock=True),
        bare_sns=_Side("bare_put", sns),
        sns=_Side("sns", sns),
        bare_ingest=_Side("bare_put", ingest),
        ingest=_Side("ingest", ingest),
        stock_ingest=_Side("bare_put", ingest, stock=True),
    )
    yield overhead("publish_cpu", puts.compare("publish", "bare_publish"), 1.2)
    yield overhead("sns_publish_cpu", puts.compare("sns", "bare_sns"), 1.5)
    yield overhead("ingest_cpu", puts.compare("ingest", "bare_ingest"), 1.3)
    yield overhead("cold_start", _cold(rig, "publish_setup", "bare_client", publish, pairs=21), 1.25)
    yield overhead("publish_cpu_stock", puts.compare("publish", "stock_publish"))
    yield overhead("ingest_cpu_stock", puts.compare("ingest", "stock_ingest"))
    yield overhead("cold_start_stock", _cold(rig, "publish_setup", "bare_client", publish, stock=True))
    yield overhead("cold_first_reply", _cold(rig, "publish", "bare_put", publish))

    names = ("sign_and_send", "plain_push", "push", "recording_push")
    pushes = _Warm(rig, times=5, **{name: _Side(name, push) for name in names})
    yield speedup("push_speedup", _per_delivery(pushes.compare("sign_and_send", "plain_push")), 3.5)
    yield speedup("push_handler_speedup", _per_delivery(pushes.compare("push", "plain_push")))
    yield speedup("push_equal_work_speedup", _per_delivery(pushes.compare("push", "recording_push")), 4)

    rig.load(snapshot, slow=True)
    with rig.start("push") as ours, rig.start("plain_push") as baseline:
        pairs = interleave(lambda: ours.invoke(push).wall, lambda: baseline.invoke(push).wall, 3)
    yield speedup("push_wall_speedup", pairs, 8)


class _Warm:
    """Sides take turns, so one that is in several comparisons is measured once for them all.

    It is repeated in new processes, since the same code can run a few percent slower in one of them.
    """

    def __init__(self, rig, times, **sides):
        self._runs = [self._run(rig, times, sides) for _ in range(PROCESSES)]

    def compare(self, ours, baseline):
        pairs = (Pairs.of(run[ours], run[baseline]) for run in self._runs)
        return Pairs(*map(median, zip(*pairs, strict=True)))

    @staticmethod
    def _run(rig, times, sides):
        with ExitStack() as started:
            start = cache(lambda handler, stock: started.enter_context(rig.start(handler, stock)))

            def cpu(side):
                return start(side.handler, side.stock).invoke(side.invocation, times).cpu

            return in_turn({name: partial(cpu, side) for name, side in sides.items()}, ROUNDS)


def _cold(rig, name, baseline_name, invocation, stock=False, pairs=5):
    def first(module, stock=False):
        with rig.start(module, stock) as environment:
            return environment.invoke(invocation).cpu

    return interleave(lambda: first(name), lambda: first(baseline_name, stock), pairs)


def _per_delivery(pairs):
    return pairs._replace(ours=pairs.ours / BATCH, baseline=pairs.baseline / BATCH)
