"""Matching that costs more than a slice's budget is done by jobs, a bounded slice at a time."""

from collections import Counter
from itertools import islice

import pytest

from fanlog_service.fanout import budgets
from fanlog_service.fanout import fifo as fifo_fan_out
from fanlog_service.filtering.budget import Budget
from fanlog_service.jobs.runner import JobRunner
from fanlog_service.subscriptions import matching
from tests.support.publishing import bodies
from tests.unit.filtering.costly import CASES, body_of, words

# The budget is scaled down, so that small messages pass it.
STEPS = 3_000
FITS, TOO_LONG = 200, 2_000
COSTLY = {"filter_scope": "body", "filter_policy": {"k": [{"wildcard": "*needle*"}]}}


def body(last, length=TOO_LONG):
    return body_of([*islice(words(), length), last])


def lasts(texts):
    return [text.rpartition(",")[2].strip('"]}') for text in texts]


@pytest.fixture
def small_budget(monkeypatch):
    for module in (matching, budgets, fifo_fan_out):
        monkeypatch.setattr(module, "STEPS_PER_SLICE", STEPS)
    monkeypatch.setattr(budgets, "OWN_STEPS_PER_RECORD", 100)


@pytest.fixture
def steps(stack, monkeypatch):
    """The steps of matching that each invocation of a function, or each slice of a job, was allowed."""
    spent, slices = Counter(), []
    spend, run_slice = Budget.spend, JobRunner._run_slice

    def counted(budget, count):
        spend(budget, count)
        spent[len(stack.invocations) - 1, len(slices)] += count

    monkeypatch.setattr(Budget, "spend", counted)
    monkeypatch.setattr(
        JobRunner, "_run_slice", lambda runner, job: slices.append(job) or run_slice(runner, job)
    )
    return lambda function: [n for (at, _), n in spent.items() if stack.invocations[at][0] == function]


def test_a_costly_legal_match_is_not_made_on_the_shard(stack, client, topic, endpoints, steps):
    policy, values = CASES["many anything-buts"]()
    costly, neighbour = client.create_topic("costly"), endpoints()
    stack.subscribe(costly.id, endpoints(), filter_scope="body", filter_policy=policy)
    stack.subscribe(topic.id, neighbour)
    stack.stop("jobs")
    client.publish(costly.id, body_of(values))
    client.publish(topic.id, "cheap")
    stack.settle()
    assert neighbour.bodies == ["cheap"]
    assert sum(steps("fanout")) < 300_000


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("kind", ["standard", "fifo"])
@pytest.mark.parametrize("length", [FITS, TOO_LONG], ids=["costly together", "costly alone"])
def test_jobs_send_each_message_of_a_costly_topic_once(stack, client, endpoints, steps, kind, length):
    topic = client.create_topic("costly", type=kind, partitions=1)
    filtered, plain = [endpoints() for _ in range(3)], endpoints()
    for endpoint in filtered:
        stack.subscribe(topic.id, endpoint, **COSTLY)
    stack.subscribe(topic.id, plain)
    names = [f"{word}{n}" for n in range(4) for word in ("needle", "hay")]
    for name in names:
        client.publish(topic.id, body(name, length), group_id="g" if kind == "fifo" else None)
    stack.settle()

    assert max(steps("fanout")) < 1.1 * STEPS
    assert steps("jobs")
    arranged = list if kind == "fifo" else sorted
    assert arranged(lasts(plain.bodies)) == arranged(names)
    assert [arranged(lasts(each.bodies)) for each in filtered] == [arranged(names[::2])] * 3


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_a_jobs_slice_does_not_grow_with_the_costly_subscriptions(stack, client, endpoints, steps, kind):
    def dearest_slice(width):
        topic, endpoint = client.create_topic(f"costly{width}", type=kind, partitions=1), endpoints()
        for n in range(width):
            policy = {"k": [{"wildcard": f"*-{n}-*"}, {"wildcard": "*needle*"}]}
            stack.subscribe(topic.id, endpoint, external_id=str(n), filter_scope="body", filter_policy=policy)
        before = len(steps("jobs"))
        client.publish(topic.id, body("needle"), group_id="g" if kind == "fifo" else None)
        stack.settle()
        assert len(endpoint.bodies) == width
        return max(steps("jobs")[before:])

    assert dearest_slice(12) < 1.5 * dearest_slice(1)


@pytest.mark.usefixtures("small_budget")
def test_a_replay_matches_a_costly_log_in_slices(stack, client, topic, endpoint, steps):
    names = ["needle0", "hay", "needle1"]
    for name in names:
        client.publish(topic.id, body(name))
    stack.advance(1)
    subscription = stack.subscribe(topic.id, endpoint, **COSTLY)
    client.replay(subscription.id, "earliest")
    stack.settle()
    assert sorted(lasts(endpoint.bodies)) == ["needle0", "needle1"]
    assert len(steps("jobs")) == len(names)


@pytest.mark.usefixtures("small_budget")
def test_a_pull_past_its_budget_hands_out_what_it_has(client, fifo):
    subscription = client.subscribe(fifo.id, protocol="pull", **COSTLY)
    for name in ("hay", "needle0", "needle1"):
        client.publish(fifo.id, body(name), group_id="g")
    handed = []
    while (pulled := client.pull(subscription.id)).messages:
        handed.append(lasts(bodies(pulled)))
        client.ack(subscription.id, pulled.ack_token)
    assert handed == [["needle0"], ["needle1"]]


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_an_accounts_topics_share_one_budget_on_the_stream(stack, client, endpoints, kind):
    def subscribed(owner, name, **options):
        topic, endpoint = owner.create_topic(name, type=kind, partitions=1), endpoints()
        stack.subscribe(topic.id, endpoint, client=owner, **options)
        return owner, topic, endpoint

    costly = [subscribed(client, f"costly{n}", **COSTLY) for n in range(12)]
    staying = [
        subscribed(client, "unfiltered"),
        subscribed(client, "ordinary", filter_policy={"n": [1]}),
        subscribed(stack.new_client("neighbour"), "costly", **COSTLY),
    ]
    stack.stop("jobs")
    for owner, topic, _ in costly + staying:
        group_id = "g" if kind == "fifo" else None
        owner.publish(topic.id, body("needle", FITS), attributes={"n": 1}, group_id=group_id)
    stack.settle()
    assert 0 < sum(len(endpoint.bodies) for *_, endpoint in costly) < len(costly) / 2
    assert [len(endpoint.bodies) for *_, endpoint in staying] == [1, 1, 1]
    stack.start("jobs")
    stack.settle()
    assert {len(endpoint.bodies) for *_, endpoint in costly + staying} == {1}


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_large_filters_are_not_parsed_once_their_accounts_budget_is_spent(
    stack, client, endpoint, monkeypatch, kind
):
    topics = [client.create_topic(f"large{n}", type=kind, partitions=1) for n in range(4)]
    for topic in topics:
        stack.subscribe(topic.id, endpoint, filter_policy={"k": [f"value-{n}" for n in range(2_000)]})
    parsed, parse = [], matching.parse_policy
    monkeypatch.setattr(matching, "parse_policy", lambda *args: parsed.append(args) or parse(*args))
    stack.stop("jobs")
    for topic in topics:
        client.publish(topic.id, "x", group_id="g" if kind == "fifo" else None)
    stack.settle()
    assert len(parsed) == 1
