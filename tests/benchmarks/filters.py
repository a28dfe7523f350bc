"""The filter index beside moto's SNS matcher, which tries each policy in turn."""

import json
import time
from random import Random
from typing import NamedTuple

from moto.sns.utils import FilterPolicyMatcher

from fanlog_service.filtering.budget import STEPS_PER_SECOND, Budget
from fanlog_service.filtering.index import FilterIndex
from fanlog_service.filtering.policy import parse_policy
from fanlog_service.filtering.subject import Subject
from tests.benchmarks.figures import Figure, overhead, speedup
from tests.benchmarks.rig import interleave
from tests.unit.filtering.costly import CASES, body_of, words

FILTERS = 10_000
MESSAGE = {"event": "order.created", "region": "eu-west-1", "amount": 250, "tier": "gold", "store": "s42"}


def measure(rig):
    yield speedup("filter_speedup", _compare(0.01), 1000)
    yield speedup("filter_broad_speedup", _compare(0.8), 150)
    yield from _worst()


def _worst():
    """Each time from the policy's JSON, so that nothing compiled is left from the time before."""
    cases = {name: (policy, body_of(values)) for name, make in CASES.items() for policy, values in [make()]}
    costs = {name: _from_nothing(*case) for name, case in cases.items()}
    slowest = max(costs, key=lambda name: costs[name].cpu)
    plain = {"k": ["none"]}, body_of(words())
    pairs = interleave(lambda: _from_nothing(*cases[slowest]).cpu, lambda: _from_nothing(*plain).cpu, 3)
    figure = overhead("filter_worst_cpu", pairs, 50)
    yield figure._replace(detail=f"{slowest.capitalize()}: {figure.detail}")
    step = max(cost.cpu / cost.steps for cost in costs.values())
    most = max(cost.steps for cost in costs.values())
    detail = f"In no case did a step take more than {step * 1e6:.1f} µs on average"
    yield Figure("filter_worst_steps", most, detail, at_most=STEPS_PER_SECOND)


class _Cost(NamedTuple):
    cpu: float
    steps: int


def _from_nothing(policy, body):
    index, budget, started = FilterIndex(), Budget(), time.process_time()
    index.set("costly", parse_policy(policy, "body"), budget)
    assert not index.match(Subject({}, body), budget)
    return _Cost(time.process_time() - started, budget.spent)


def _condition(rng, field, holds):
    """Exact, prefix, numeric, anything-but and exists, each in a form that holds and one that does not."""
    other = rng.randrange(1000)
    if field == "event":
        return ["order.created" if holds else f"order.e{other}", f"refund.e{rng.randrange(1000)}"]
    if field == "region":
        return [{"prefix": "eu-west-1"[: rng.randint(2, 8)] if holds else f"us-{other}"}]
    if field == "amount":
        low = rng.randrange(250) if holds else 251 + other
        return [{"numeric": [">=", low, "<", low + 251 + rng.randrange(500)]}]
    if field == "tier":
        return [{"anything-but": [f"t{other}", "free" if holds else "gold"]}]
    return [{"exists": True}] if holds else [f"s{100 + other}"]


def _policy(rng, matching):
    fields = rng.sample(sorted(MESSAGE), rng.randint(1, 3))
    failing = None if matching else rng.choice(fields)
    return {field: _condition(rng, field, field != failing) for field in fields}


def _compare(share):
    rng = Random(0)
    matching = set(rng.sample(range(FILTERS), round(share * FILTERS)))
    policies = {f"sub_{n:036x}": _policy(rng, n in matching) for n in range(FILTERS)}
    index = FilterIndex()
    for name, policy in policies.items():
        index.set(name, parse_policy(policy, "attributes"))
    matchers = {name: FilterPolicyMatcher(policy, "MessageAttributes") for name, policy in policies.items()}
    typed = {
        name: {"Type": "String", "Value": value}
        if isinstance(value, str)
        else {"Type": "Number", "Value": json.dumps(value)}
        for name, value in MESSAGE.items()
    }

    def ours():
        return index.match(Subject(MESSAGE, ""))

    def baseline():
        return [name for name, matcher in matchers.items() if matcher.matches(typed, "")]

    assert set(ours()) == set(baseline())
    assert len(ours()) == len(matching)
    return interleave(lambda: _cpu(ours, 100), lambda: _cpu(baseline, 1), 15)


def _cpu(work, times):
    started = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started) / times
