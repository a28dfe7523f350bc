import json
from random import Random

import pytest

from fanlog_service.filtering.index import FilterIndex
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.policy import parse_policy
from fanlog_service.filtering.subject import Subject
from tests.unit.filtering.reference import reference_matches

# Small vocabularies, so that patterns overlap, repeat and meet values at their edges.
KEYS = ["a", "b", "c", "a.b"]
NUMBERS = [-1, 0, 1, 1.0, 1.5, 2, 3]
ADDRESSES = ["10.0.0.0", "10.0.0.255", "10.0.1.0", "::1", "::a00:1", "10.0.0.256"]
NETWORKS = ["10.0.0.0/24", "10.0.0.0/8", "10.0.1.0/24", "0.0.0.0/0", "::/0", "::1/128"]


def text(rng, alphabet="xyX", longest=3):
    return "".join(rng.choices(alphabet, k=rng.randint(0, longest)))


def scalar(rng):
    return rng.choice(
        [text(rng), text(rng), rng.choice(NUMBERS), rng.choice([*ADDRESSES, True, False, None])]
    )


def entry(rng):
    affix = rng.choice([{"prefix": text(rng)}, {"suffix": text(rng)}, {"wildcard": text(rng, "xy**", 5)}])
    name = next(iter(affix))
    affixes = {name: [text(rng, "xy**" if name == "wildcard" else "xyX") for _ in range(rng.randint(1, 4))]}
    low, high = sorted(rng.sample([-1, 0, 1, 1.5, 2, 3], 2))
    return rng.choice(
        [
            scalar(rng),
            affix,
            affix,
            {"equals-ignore-case": text(rng)},
            {"anything-but": rng.choice([affix, affixes, text(rng), [text(rng), rng.choice(NUMBERS)]])},
            {"numeric": [rng.choice(["=", "<", "<=", ">", ">="]), low]},
            {"numeric": [rng.choice([">", ">="]), low, rng.choice(["<", "<="]), high]},
            {"exists": rng.random() < 0.5},
            {"cidr": rng.choice(NETWORKS)},
        ]
    )


def policy(rng, scope, depth=0):
    node = {}
    for key in rng.sample(KEYS, rng.choice([1, 1, 2, 3 - depth])):
        nested = scope == "body" and depth == 0 and rng.random() < 0.2
        node[key] = policy(rng, scope, 2) if nested else [entry(rng) for _ in range(rng.randint(1, 3))]
    if depth < 2 and rng.random() < 0.2:
        node["$or"] = [policy(rng, scope, depth + 1) for _ in range(2)]
    return node


def document(rng, depth):
    def value():
        nested = depth and rng.random() < 0.3
        return document(rng, depth - 1) if nested else scalar(rng)

    keys = rng.sample(KEYS, rng.randint(0, len(KEYS)))
    lengths = [0, 1, 2, 3, 3 if depth == 2 else 12]
    return {
        key: value() if rng.random() < 0.7 else [value() for _ in range(rng.choice(lengths))] for key in keys
    }


@pytest.mark.parametrize("seed", range(12))
def test_index_and_matcher_agree_with_the_reference_through_any_edits(seed):
    rng = Random(seed)
    index, policies, answers = FilterIndex(), {}, set()
    ids = [f"sub_{n}" for n in range([3, 30, 200][seed % 3])]
    for _ in range(100):
        for id in rng.choices(ids, k=6):
            scope = rng.choice(["attributes", "body"])
            if rng.random() < 0.25:
                index.discard(id)
                policies.pop(id, None)
            else:
                written = None if rng.random() < 0.05 else policy(rng, scope)
                policies[id] = written, scope, written and parse_policy(written, scope)
                index.set(id, policies[id][2])
        subject = Subject(document(rng, 0), rng.choice([None, *[json.dumps(document(rng, 2))] * 9]))
        expected = [
            id
            for id, (written, scope, _) in policies.items()
            if not written or reference_matches(written, scope, subject)
        ]
        assert [id for id, (*_, each) in policies.items() if not each or matches(each, subject)] == expected
        assert sorted(index.match(subject)) == sorted(expected)
        answers.add(frozenset(expected))
    assert len(answers) > 3


@pytest.mark.parametrize("seed", range(6))
def test_many_wildcards_on_many_strings_agree_with_the_reference(seed):
    rng = Random(seed)
    alphabet = ["xy", "xyz", "xé\n😀"][seed % 3]

    def wildcard():
        return text(rng, alphabet * 2 + "**", 9)

    def entry():
        excluded = {"wildcard": [text(rng, alphabet + "**", 4) for _ in range(rng.randint(1, 9))]}
        return {"wildcard": wildcard()} if rng.random() < 0.7 else {"anything-but": excluded}

    index, policies, verdicts = FilterIndex(), {}, set()
    for round in range(20):
        for id in map(str, rng.sample(range(120), 5 if round else 100)):
            policies[id] = {"a": [entry()]}
            index.set(id, parse_policy(policies[id], "attributes"))
        subject = Subject({"a": [text(rng, alphabet, 12) for _ in range(rng.randint(1, 12))]}, None)
        expected = {id for id, each in policies.items() if reference_matches(each, "attributes", subject)}
        assert index.match(subject) == expected
        verdicts |= {(*each["a"][0], id in expected) for id, each in policies.items()}
    assert len(verdicts) == 4


def test_policy_that_repeats_a_long_list_in_many_alternatives_is_matched_and_removed():
    index = FilterIndex()
    policy = {"a": list(range(1000)), "$or": [{"b": [n]} for n in range(90)]}
    index.set("long", parse_policy(policy, "attributes"))
    assert [len(index.match(Subject({"a": 999, "b": b}, None))) for b in (89, 90)] == [1, 0]
    index.discard("long")
    assert not index.match(Subject({"a": 999, "b": 89}, None))


def test_thousands_of_ranges_on_one_key_stay_exact_as_they_come_and_go():
    index = FilterIndex()
    for n in range(3000):
        index.set(str(n), parse_policy({"price": [{"numeric": [">=", n, "<", n + 3]}]}, "attributes"))
    assert set(index.match(Subject({"price": 2500}, None))) == {"2498", "2499", "2500"}
    index.discard("7")
    index.discard("2499")
    for price in range(2, 3000, 7):
        expected = {str(n) for n in range(price - 2, price + 1)} - {"7", "2499"}
        assert set(index.match(Subject({"price": price}, None))) == expected


def test_body_is_not_read_when_no_filter_is_on_it():
    asked = []

    class Watched(Subject):
        def fields(self, scope, budget):
            asked.append(scope)
            return super().fields(scope, budget)

    index = FilterIndex()
    index.set("edited", parse_policy({"a": [1]}, "body"))
    index.set("edited", parse_policy({"a": [1]}, "attributes"))
    assert list(index.match(Watched({"a": 1}, "{}"))) == ["edited"]
    assert asked == ["attributes"]
