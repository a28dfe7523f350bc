import json
import re

import pytest

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.index import FilterIndex
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.filtering.policy import parse_policy
from fanlog_service.filtering.subject import Subject


def verdict(policy, *, attributes=None, body=None):
    parsed = parse_policy(policy, "body" if attributes is None else "attributes")
    subject = Subject(attributes or {}, json.dumps(body) if isinstance(body, dict) else body)
    index = FilterIndex()
    index.set("only", parsed)
    assert bool(index.match(subject)) == matches(parsed, subject)
    return matches(parsed, subject)


def nested(depth, leaf):
    for _ in range(depth):
        leaf = {"k": leaf}
    return leaf


@pytest.mark.parametrize(
    ("entry", "accepted", "refused"),
    [
        ("1", ["1", ["0", "1"]], [1, True, []]),
        (1, [1, 1.0, 1.0000009], ["1", True, 1.000001]),
        (2**63 + 1, [2**63 + 1], [2**63]),
        (True, [True], [1, "true"]),
        (None, [None], ["null", 0, False, []]),
        ({"prefix": "1"}, ["1", "12"], [12, "21"]),
        ({"suffix": ".png"}, ["a.png"], ["a.PNG", "png"]),
        ({"equals-ignore-case": "Été"}, ["éTÉ"], ["ete"]),
        ({"wildcard": "ab*ba"}, ["abba", "ab\nba"], ["aba", "abbax"]),
        ({"wildcard": "*a*b*"}, ["ab", "xaxbx"], ["ba", 1]),
        ({"wildcard": "a.?"}, ["a.?"], ["abc"]),
        ({"anything-but": ["a", 1]}, ["b", "1", True, None, ["a", "b"]], ["a", 1.0, ["a", 1], []]),
        ({"anything-but": {"suffix": "z"}}, ["za", 5], ["az"]),
        ({"anything-but": {"wildcard": "*/tmp/*"}}, ["/var"], ["/tmp/a"]),
        (
            {"anything-but": {"prefix": ["tmp-", "TMP-"]}},
            ["a", 5, ["tmp-a", "b"]],
            ["TMP-", ["tmp-a", "TMP-b"]],
        ),
        ({"anything-but": {"suffix": [".tmp", "~"]}}, ["a.txt"], ["a.tmp", "a~", ["a~", "b.tmp"]]),
        ({"anything-but": {"wildcard": ["*/tmp/*", "a*", "b"]}}, ["bb", ["a", 1]], ["/tmp/", ["ab", "b"]]),
        ({"numeric": [">", 0, "<=", 1]}, [0.5, 1, [7, 1]], [0, 1.1, "1", True]),
        ({"cidr": "10.0.0.9/24"}, ["10.0.0.0", "10.0.0.255"], ["10.0.1.0", "::a00:1", "10.0.0", 167772161]),
        ({"cidr": "::/0"}, ["::", "2001:db8::1"], ["10.0.0.1"]),
        ({"exists": True}, ["a", 0, False], [None, "", [], {"b": 1}]),
        ({"exists": False}, [[], {"b": 1}], ["a", "", None]),
    ],
)
def test_entry_accepts_and_refuses(entry, accepted, refused):
    assert [value for value in accepted + refused if verdict({"a": [entry]}, body={"a": value})] == accepted


def test_two_exclusions_on_a_key_are_alternatives():
    policy = {"a": [{"anything-but": ["x", "y"]}, {"anything-but": ["y", "z"]}]}
    assert [value for value in "xyz" if verdict(policy, attributes={"a": value})] == ["x", "z"]


def test_or_is_combined_with_its_siblings_at_any_level():
    policy = {"kind": ["order"], "to": {"$or": [{"city": ["Oslo"]}, {"zip": [1], "fast": [True]}]}}
    assert verdict(policy, body={"kind": "order", "to": {"city": "Oslo"}})
    assert verdict(policy, body={"kind": "order", "to.zip": 1, "to": {"fast": True}})
    assert not verdict(policy, body={"kind": "order", "to": {"zip": 1}})
    assert not verdict(policy, body={"to": {"city": "Oslo"}})


def test_or_can_put_a_second_condition_on_a_key():
    second = [{"sku": [{"anything-but": "EU-TEST"}]}, {"sku": [{"exists": False}]}]
    policy = {"sku": [{"prefix": "EU-"}], "$or": second}
    assert [sku for sku in ("EU-1", "EU-TEST", "US-1") if verdict(policy, attributes={"sku": sku})] == [
        "EU-1"
    ]


def test_or_over_operators_is_an_ordinary_key():
    assert verdict({"$or": [{"prefix": "a"}, {"suffix": "b"}]}, attributes={"$or": "ax"})


def test_sibling_keys_may_match_different_elements():
    assert verdict({"items": {"sku": ["a"], "n": [2]}}, body={"items": [{"sku": "a", "n": 1}, {"n": 2}]})


def test_absence_does_not_match_a_message_without_attributes():
    assert verdict({"a": [{"exists": False}]}, attributes={"b": 1})
    assert not verdict({"a": [{"exists": False}]}, attributes={})


@pytest.mark.parametrize(
    "body",
    [None, "text", "[{}]", '{"b": NaN}', '{"b":' + "[" * 100_000, json.dumps(nested(257, 1))],
    ids=["binary", "text", "array", "nan", "unbounded", "too-deep"],
)
def test_body_that_is_not_a_readable_object_matches_only_the_empty_policy(body):
    assert not verdict({"a": [{"exists": False}]}, body=body)
    assert verdict({}, body=body)


@pytest.mark.parametrize("number", ["9" * 200_000, "1e999999", "9" * 305], ids=["digits", "exponent", "long"])
def test_huge_number_is_compared_like_any_other(number):
    assert verdict({"a": [{"numeric": [">", 1e300]}]}, body=f'{{"a": {number}}}')
    assert verdict({"a": [{"numeric": ["<", 0]}]}, body=f'{{"a": -{number}}}')


def test_long_key_is_not_copied_into_every_path_below_it():
    long = "k" * 100_000
    body = {long: {str(n): n for n in range(10_000)}, "\ud800" * 200: 1}
    assert sum(map(len, Subject({}, json.dumps(body)).fields("body", Budget()).values)) < 500_000
    assert verdict({f"{long}.77": [77]}, body=body)
    assert not verdict({f"{long}x.77": [77]}, body=body)


def test_wildcard_that_would_make_a_regex_backtrack_is_answered():
    assert not verdict({"a": [{"wildcard": "*a" * 8 + "*b*"}]}, body={"a": "a" * 250_000})


def test_deepest_policy_that_sns_accepts_works():
    assert verdict(nested(150, ["v"]), body=nested(150, "v"))


EITHER = {"$or": [{"a": [1]}, {"b": [1]}]}


@pytest.mark.parametrize(
    ("policy", "error"),
    [
        ({"a": "x"}, "filterPolicy.a: must be a list"),
        ({"a": {}}, "filterPolicy.a: the object must not be empty"),
        ({"a": {"b": [1, [2]]}}, "filterPolicy.a.b[1]: must be a string"),
        ({"a": [{}]}, "filterPolicy.a[0]: must hold exactly one operator"),
        ({"a": [{"regex": "x"}]}, "filterPolicy.a[0].regex: unknown operator"),
        ({"a": [{"numeric": [">", True]}]}, "filterPolicy.a[0].numeric[1]: must be a number"),
        ({"a": [{"numeric": [">=", 1, "<=", 1]}]}, "filterPolicy.a[0].numeric: the lower bound"),
        ({"a": [{"numeric": [[], 1]}]}, "filterPolicy.a[0].numeric: must be one comparison"),
        ({"a": [{"cidr": "10.0.0.0/255.0.0.0"}]}, "filterPolicy.a[0].cidr: must be an IPv4"),
        ({"a": [{"anything-but": []}]}, "filterPolicy.a[0].anything-but: the list must not be empty"),
        ({"a": [{"anything-but": [{"prefix": "x"}]}]}, "filterPolicy.a[0].anything-but[0]: must be a string"),
        ({"a": [{"anything-but": {"prefix": []}}]}, "anything-but.prefix: the list must not be empty"),
        ({"a": [{"anything-but": {"suffix": ["x", 1]}}]}, "anything-but.suffix[1]: must be a string"),
        ({"a": [{"anything-but": {"wildcard": ["x"] * 301}}]}, "a[0]: a policy holds at most 300 operators"),
        ({"a": [{"exists": "yes"}]}, "filterPolicy.a[0].exists: must be true or false"),
        ({"a": [{"wildcard": "a*" * 11}]}, "filterPolicy.a[0].wildcard: has 11 stars"),
        ({"a": [float("nan")]}, "filterPolicy.a[0]: must be a finite number"),
        ({"a": [10**5000]}, "filterPolicy: holds a number beyond"),
        ({"a": ["\ud800"]}, "filterPolicy: holds a lone surrogate"),
        ({"$or": [{"a": [1]}]}, "filterPolicy.$or: must list two or more"),
        ({"$or": [{"a": [1]}, {}]}, "filterPolicy.$or[1]: the object must not be empty"),
        ({"a": ["x" * 262_144]}, "the limit is 262144"),
        ({"a": [{"prefix": "x"}] * 301}, "filterPolicy.a[300]: a policy holds at most 300 operators"),
        ({f"k{n}": [1] for n in range(65)}, "filterPolicy.k64: more than 64 keys"),
        ({f"k{n}": EITHER for n in range(40)}, "filterPolicy.k8: multiplies out to more than 500"),
        ({"a": list(range(1000))} | {f"k{n}": EITHER for n in range(8)}, "the limit is 100000"),
        (nested(161, [1]), "is nested more than 160 levels deep"),
        (nested(20_000, [1]), "is nested more than 160 levels deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_policy_is_refused_with_its_place_and_cause(policy, error):
    with pytest.raises(InvalidPolicy, match=re.escape(error)):
        parse_policy(policy, "body")
