"""Cases from the SNS developer guide and from the tests of two emulators."""

import json
import os
from pathlib import Path

import pytest

from fanlog_service.filtering.index import FilterIndex
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.filtering.policy import parse_policy
from fanlog_service.filtering.subject import Subject

VECTORS = os.environ.get("FANLOG_VECTORS")


def each_case(name):
    if not VECTORS:
        return pytest.mark.skip(reason="FANLOG_VECTORS is not set")
    cases = [json.loads(line) for line in Path(VECTORS, name).read_text().splitlines()]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


@each_case("filter-cases.jsonl")
def test_matcher_and_index_give_the_recorded_answer(case):
    policy = parse_policy(case["policy"], case["scope"])
    subject = Subject(case["attributes"], case["body"])
    index = FilterIndex()
    index.set("only", policy)
    assert matches(policy, subject) is case["match"]
    assert ("only" in index.match(subject)) is case["match"]


@each_case("filter-valid.jsonl")
def test_policy_that_sns_accepts_is_accepted(case):
    assert parse_policy(case["policy"], case["scope"]).alternatives


@each_case("filter-invalid.jsonl")
def test_policy_that_sns_refuses_is_refused_at_its_key(case):
    with pytest.raises(InvalidPolicy, match=rf"^filterPolicy\.{next(iter(case['policy']))}"):
        parse_policy(case["policy"], case["scope"])
