"""P2 for sleeping subscriptions: a message in a queue always has something that will come for it."""

import json

from fanlog_service import topology
from fanlog_service.subscriptions.store import subscription_in
from tests.simulation.history import require


def check_nothing_is_stranded(world):
    """The audit would find it too, but that is for faults which no mechanism could outlast."""
    queued = [(each, queue) for each in world.history.subscriptions if (queue := _owed_queue(world, each))]
    if not queued or _a_sender_will_run(world):
        return
    expected = _expected(world)
    for subscription, queue in queued:
        if subscription.id not in expected and (stored := stored_state(world, subscription)):
            served = stored.halted or stored.mapping == "enabled"
            require(
                served, "P2", f"nothing will come for the {len(queue.messages)} queued for {subscription}"
            )


def stored_state(world, subscription):
    for item in world.items(topology.CONTROL_TABLE):
        if item["sk"]["S"] == f"SUB#{subscription.id}":
            return subscription_in({"sk": item["sk"]["S"], "doc": item["doc"]["B"]})
    return None


def _owed_queue(world, subscription):
    """A sender that met a fault sends again, and may leave a spare copy. FIFO makes no copy, unless the
    sender no longer owes the message."""
    fifo = subscription.topic.fifo
    queue = world.aws.sqs.queues.get(f"fanlog-{subscription.id}" + (".fifo" if fifo else ""))
    if queue is None:
        return None
    may_be_spare = not fifo or subscription.seeks or subscription.revocations
    owed = any(not (may_be_spare and world.storm.senders[id].struck) for id in queue.messages)
    return queue if owed else None


def _a_sender_will_run(world):
    (stream,) = [each for each in world.runtime.streams if each.function == topology.FANOUT]
    jobs = (json.loads(item["doc"]["B"]) for item in world.items(topology.JOBS_TABLE) if "turn" in item)
    sending = any(job["kind"] in ("fanOut", "replay", "redrive") for job in jobs)
    return stream.backlog() or sending or world.storm.running["jobs"]


def _expected(world):
    """Text that names each subscription with a wake-up, a timer or a reconcile request."""
    events = world.runtime.events[topology.PUSH.name]
    timers = world.aws.sqs.queues[f"fanlog-{topology.TIMER_QUEUE.name}"].messages.values()
    control = world.items(topology.CONTROL_TABLE)
    return " ".join(
        [
            *(event.payload.decode() for event in (*events.waiting, *events.running)),
            *(timer.body for timer in timers),
            *(item["sk"]["S"] for item in control if item["pk"]["S"].startswith("RECONCILE#")),
        ]
    )
