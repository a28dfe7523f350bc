"""Recordings of many customers' topics, whose subscriptions sleep."""

from fanlog.capacity.sleeping import ENDPOINTS_PER_TOPIC
from fanlog_service.delivery.schedule import WATCHDOG_SECONDS
from fanlog_service.provisioning.audit import EVERY_SECONDS
from fanlog_service.topology import PUSH
from tests.benchmarks.traffic import order

TOPICS = 24
CHECKED = 6


def record(rig, events_per_second):
    """Each step's name, its snapshot, and its invocations. No topic is in a cache when its message comes."""
    with rig.recording_stack() as stack:
        topics = [stack.client.create_topic(f"customer-{number}") for number in range(TOPICS)]
        for topic in topics:
            for number in range(ENDPOINTS_PER_TOPIC):
                stack.subscribe_sink(topic.id, number, active=False)
            stack.client.publish(topic.id, order())
        stack.settle()

        before = stack.snapshot()
        stack.recorded.clear()
        stack.stop("push")
        for topic in topics:
            stack.clock.sleep(1 / events_per_second)
            stack.client.publish(topic.id, order())
            stack.settle()
        steps = [(f"thin_{name}", before, stack.take(name)) for name in ("publish", "fanout", "sequence")]

        queued = stack.snapshot()
        stack.start("push")
        stack.settle()
        steps.append(("wake", queued, stack.take("push")))

        # A wake-up that is run twice finds nothing, and starts the watchdog.
        for each in stack.take("push")[:CHECKED]:
            stack.runtime.functions.invoke(PUSH, each.event)
        watched = stack.snapshot()
        stack.recorded.clear()
        stack.advance(WATCHDOG_SECONDS + 1)
        steps.append(("timer", watched, [each for each in stack.take("push") if "Records" in each.event]))
        steps.append(("watchdog", watched, [e for e in stack.take("push") if "Records" not in e.event]))

        tick = stack.take("provision")[-1]
        steps.append(("audit", stack.snapshot(), [tick._replace(at=tick.at + EVERY_SECONDS)] * 3))
    return steps
