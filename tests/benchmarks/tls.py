"""Fan-out of many topics at once over TLS, where each new connection has a cost, beside the same without."""

from tests.benchmarks.figures import overhead
from tests.benchmarks.rig import Pairs
from tests.benchmarks.traffic import order

TOPICS, QUEUES = 32, 4
PAIRS = 3


def measure(rig):
    with rig.recording_stack() as stack:
        topics = [stack.client.create_topic(f"orders-{number}") for number in range(TOPICS)]
        for topic in topics:
            for number in range(QUEUES):
                stack.subscribe_sink(topic.id, number)
        snapshot = stack.snapshot()
        stack.recorded.clear()
        stack.stop("push")
        for topic in topics:
            stack.client.publish(topic.id, order())
        stack.settle()
        # The stack spreads them over its lanes, and Lambda need not.
        records = [record for each in stack.take("fanout") for record in each.event["Records"]]
        batch = stack.take("fanout")[-1]._replace(event={"Records": records})
    # With latencies, so that calls overlap and need as many connections as they would on AWS.
    rig.load(snapshot, slow=True)

    def cpu(environment):
        rig.meter()
        sample = environment.invoke(batch)
        assert rig.meter()["queue_requests"] == TOPICS * QUEUES
        return sample.cpu

    def first_and_warm(tls):
        with rig.start("fanout", tls=tls) as environment:
            return cpu(environment), cpu(environment)

    runs = [(first_and_warm(tls=True), first_and_warm(tls=False)) for _ in range(PAIRS)]
    for at, (key, target) in enumerate((("fanout_tls_cold_cpu", 2), ("fanout_tls_cpu", 1.5))):
        pairs = Pairs.of([ours[at] for ours, _ in runs], [plain[at] for _, plain in runs])
        yield overhead(key, pairs, target)
