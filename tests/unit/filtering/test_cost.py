"""What matching costs, in the steps that it counts. The benchmark holds those steps against the clock."""

import sys
from itertools import islice

import pytest

from fanlog_service.filtering.budget import STEPS_PER_SECOND, Budget, BudgetExhausted
from fanlog_service.filtering.index import FilterIndex
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.policy import parse_policy
from fanlog_service.filtering.subject import Subject
from tests.unit.filtering.costly import CASES, body_of, words


def index_of(*policies):
    index = FilterIndex()
    for number, policy in enumerate(policies):
        index.set(str(number), parse_policy(policy, "body"))
    return index


def by_index(policy):
    return index_of(policy).match


def by_itself(policy):
    parsed = parse_policy(policy, "body")
    return lambda subject, budget: matches(parsed, subject, budget)


def steps(match, body):
    budget = Budget()
    match(Subject({}, body), budget)
    return budget.spent


@pytest.mark.parametrize("case", CASES)
def test_costliest_policy_and_message_fit_in_a_second_of_steps(case):
    policy, values = CASES[case]()
    subject = Subject({}, body_of(values))
    assert not by_index(policy)(subject, Budget(STEPS_PER_SECOND))
    assert not by_itself(policy)(subject, Budget(STEPS_PER_SECOND))


@pytest.mark.parametrize("case", CASES)
def test_steps_account_for_the_calls_that_matching_makes(case):
    """Otherwise a loop that forgot to count would pass every other test here."""
    policy, values = CASES[case]()
    match, body, calls = by_index(policy), body_of(values, 2048), 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        spent = steps(match, body)
    finally:
        sys.setprofile(None)
    assert calls < 20 * spent


@pytest.mark.parametrize(
    "entry",
    [
        lambda n: {"wildcard": f"*-{n}*"},
        lambda n: {"wildcard": f"a*-{n}*b*"},
        lambda n: {"anything-but": {"wildcard": f"*-{n}*"}},
        lambda n: {"anything-but": [n]},
        lambda n: {"prefix": "-" * (n % 100) + str(n)},
        lambda n: {"equals-ignore-case": str(n)},
        lambda n: {"numeric": ["=", n]},
    ],
)
def test_long_array_and_many_subscriptions_cost_their_sum_and_not_their_product(entry):
    body = body_of(islice(words(), 10_000))
    one, thousand = (index_of(*({"k": [entry(n)]} for n in range(size))) for size in (1, 1000))
    assert steps(thousand.match, body) < steps(one.match, body) + 100 * 1000


@pytest.mark.parametrize("prepare", [by_index, by_itself])
def test_one_budget_is_shared_by_several_messages(prepare):
    match, body = prepare({"k": ["a"]}), '{"k": ["a", "b"]}'
    budget = Budget(3 * steps(match, body))
    assert all(match(Subject({}, body), budget) for _ in range(3))
    with pytest.raises(BudgetExhausted):
        match(Subject({}, body), budget)


def test_match_that_ran_out_at_any_point_can_be_made_again():
    policy = {"k": [{"wildcard": f"*a*{n}*"} for n in range(30)], "n": [{"numeric": [">", 0]}]}
    body = body_of(islice(words(), 60))[:-1] + ', "n": 1}'
    for allowed in range(0, steps(by_index(policy), body), 7):
        index, subject = index_of(policy, {"k": ["none"]}), Subject({}, body)
        with pytest.raises(BudgetExhausted):
            index.match(subject, Budget(allowed))
        assert list(index.match(subject)) == ["0"]


def test_filter_that_costs_too_much_to_index_leaves_the_old_one_in_place():
    index = index_of({"k": ["old"]})
    with pytest.raises(BudgetExhausted):
        index.set("0", parse_policy({"k": list(range(1000))}, "body"), Budget(1000))
    assert list(index.match(Subject({}, '{"k": "old"}'))) == ["0"]
