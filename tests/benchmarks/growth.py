"""One operation on a store of the usual size, and on one ten times that."""

from fanlog import Draft
from tests.benchmarks.figures import Figure, duration
from tests.benchmarks.rig import interleave
from tests.benchmarks.traffic import order, twilio_receipt
from tests.integration.receipts.carriers import Line
from tests.support.publishing import publish_all


def measure(rig):
    for name, prepare, usual, unit, expected in (
        ("subscriptions", _fan_out_to_all, 10, "subscriptions, all matching", "linear"),
        ("filtered_subscriptions", _fan_out_to_one, 10, "subscriptions, one matching", "flat"),
        ("log", _pull, 20, "segments", "flat"),
        ("dead_letters", _list_dead_letters, 100, "dead letters", "flat"),
        ("outbounds", _fold, 20, "open outbounds", "flat"),
    ):
        small, large = (_Case(rig, prepare, size) for size in (usual, 10 * usual))
        # Two stacks have no key in common unless they share a seed, so one snapshot can hold both.
        rig.load(_merged(small.snapshot, large.snapshot))
        with rig.start(small.invocation.function) as environment:
            pairs = interleave(large.timer(environment), small.timer(environment), 9)
        calls = f"{small.calls} calls at {usual} {unit} and {large.calls} at {10 * usual}"
        detail = (
            f"{prepare.__doc__}, {expected}: {calls}; {duration(pairs.baseline)} and {duration(pairs.ours)}"
        )
        yield Figure(f"growth_{name}", pairs.ratio, detail, at_most=10 if expected == "linear" else 1.5)


class _Case:
    def __init__(self, rig, prepare, size):
        self._rig = rig
        self.calls = 0
        with rig.recording_stack(seed=size) as stack:
            function, operate = prepare(stack, size)
            stack.settle()
            self.snapshot = stack.snapshot()
            operate()
            stack.settle()
            self.invocation = stack.take(function)[-1]

    def timer(self, environment):
        def cpu():
            self._rig.meter()
            sample = environment.invoke(self.invocation)
            self.calls = self._rig.meter()["calls"]
            return sample.cpu

        return cpu


def _merged(first, second):
    tables = {name: items + second["tables"][name] for name, items in first["tables"].items()}
    return {**first, "tables": tables, "plaintexts": first["plaintexts"] | second["plaintexts"]}


def _fan_out(stack, size, filter_of):
    topic = stack.client.create_topic("orders")
    for number in range(size):
        stack.subscribe_sink(topic.id, number, filter_policy=filter_of(number))
    stack.stop("push")
    drafts = [Draft(order(), attributes={"store": 0}) for _ in range(10)]
    return "fanout", lambda: stack.client.publish_batch(topic.id, drafts)


def _fan_out_to_all(stack, size):
    """Fan-out of ten"""
    return _fan_out(stack, size, lambda number: None)


def _fan_out_to_one(stack, size):
    """Fan-out of ten"""
    return _fan_out(stack, size, lambda number: {"store": [number]})


def _pull(stack, size):
    """A pull of ten from the middle"""
    topic = stack.client.create_topic("orders")
    for _ in range(size):
        publish_all(stack.client, topic.id, (order() for _ in range(10)))
        stack.settle()
    middle = {"partition": 0, "offset": 5 * size}
    subscription = stack.client.subscribe(topic.id, protocol="pull", start_from=middle)
    return "consume", lambda: stack.client.pull(subscription.id, max_messages=10)


def _list_dead_letters(stack, size):
    """A page of ten"""
    topic = stack.client.create_topic("orders")
    stack.subscribe_sink(topic.id, delivery_policy={"maxBacklog": 1})
    stack.stop("push")
    publish_all(stack.client, topic.id, (order() for _ in range(size + 1)))
    return "control", lambda: next(stack.client.list_dead_letters(page_size=10))


def _fold(stack, size):
    """Folding a receipt"""
    line = Line(stack, "twilio")
    for number in range(size):
        line.register(twilio_receipt(number)["MessageSid"])
    return "fold", lambda: line.post(twilio_receipt(0))
