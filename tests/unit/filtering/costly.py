"""Legal policies and bodies that are as costly to match as we could make them, each in its own way."""

import json
from itertools import islice, product
from random import Random
from string import ascii_letters, digits

from fanlog_service.filtering.policy import MAX_OPERATORS
from fanlog_service.publishing.rules import MAX_BYTES

OPERATORS = range(MAX_OPERATORS)


def body_of(values, size=MAX_BYTES):
    """As many of the values as fit, in an array under `k`."""
    texts, room = [], size - len('{"k":[]}')
    for value in values:
        text = json.dumps(value, separators=(",", ":"))
        room -= len(text) + 1
        if room < 0:
            break
        texts.append(text)
    return f'{{"k":[{",".join(texts)}]}}'


def words(length=3):
    return map("".join, product(ascii_letters + digits, repeat=length))


def _wildcards(texts):
    return {"k": [{"wildcard": text} for text in texts]}


def _every_piece_occurs(piece_length):
    """Ten stars each, and every piece is in the body, though never in an order that matches."""
    rng = Random(0)
    pieces = [["".join(rng.choices("ab", k=piece_length)) for _ in range(11)] for _ in OPERATORS]
    values = [f"{each[0]}{''.join(reversed(each[1:-1]))}{each[-1]}" for each in pieces]
    return _wildcards("*".join(each) for each in pieces), [*values, *words()]


def _one_key_many_times():
    """`$or` lets a policy put any number of conditions on one key."""
    policy = {"k": [{"prefix": f"-{n}"} for n in range(200)]}
    for n in range(60):
        policy = {"k": [{"anything-but": {"suffix": str(n)}}], "$or": [policy, {"other": [n]}]}
    return policy, words()


def _ranges_in_every_alternative():
    ranges = [{"numeric": [">", n, "<", n + 0.5]} for n in OPERATORS]
    return {"k": ranges, "$or": [{f"k{n}": [n]} for n in range(330)]}, range(MAX_BYTES)


# Each gives a policy, and the values for a body that it does not match.
CASES = {
    "empty strings": lambda: (_wildcards(f"*x{n}*" for n in OPERATORS), [""] * MAX_BYTES),
    "distinct strings": lambda: (_wildcards(f"*-{n}*" for n in OPERATORS), words()),
    "one long string": lambda: (_wildcards(f"*aaab{n}a*" for n in OPERATORS), ["a" * (MAX_BYTES - 20)]),
    "pieces within pieces": lambda: (
        _wildcards(f"*{'a' * (n + 1)}*b*" for n in OPERATORS),
        (f"b{n}{'a' * 400}" for n in range(1000)),
    ),
    "pieces that nearly occur": lambda: (
        _wildcards(f"*{'a' * (n + 250)}b{'a' * 400}*" for n in OPERATORS),
        (f"{n}{'a' * 2400}" for n in range(200)),
    ),
    "short pieces that all occur": lambda: _every_piece_occurs(14),
    "long pieces that all occur": lambda: _every_piece_occurs(76),
    "anything but wildcards": lambda: (
        {"k": [{"anything-but": {"wildcard": [f"*{word}*" for word in islice(words(2), 238)] + _firsts()}}]},
        words(),
    ),
    "many anything-buts": lambda: (
        {"k": [{"anything-but": {"wildcard": f"*{'a*' * 8}{'a' * (n + 1)}*"}} for n in OPERATORS]},
        (f"{n}{'a' * 310}" for n in range(1000)),
    ),
    "prefixes and suffixes": lambda: (
        {"k": [{["prefix", "suffix"][n % 2]: "-" * (n + 1)} for n in OPERATORS]},
        words(),
    ),
    "ignoring case": lambda: ({"k": [{"equals-ignore-case": f"-{n}"} for n in OPERATORS]}, words()),
    "networks": lambda: (
        {"k": [{"cidr": f"10.{n // 256}.{n % 256}.0/24"} for n in OPERATORS]},
        (f"::{n:x}" for n in range(0x10000)),
    ),
    "numbers with one hash": lambda: (
        {"k": [n * (2**61 - 1) for n in range(-10_000, 0)]},
        (n * (2**61 - 1) for n in range(20_000)),
    ),
    "long fractions": lambda: ({"k": [{"numeric": [">", n + 1]} for n in OPERATORS]}, [1e-7] * MAX_BYTES),
    "nested arrays": lambda: (_wildcards(f"*-{n}*" for n in OPERATORS), ([[[word]]] for word in words())),
    "one key many times": _one_key_many_times,
    "ranges in every alternative": _ranges_in_every_alternative,
}


def _firsts():
    return [f"{letter}*" for letter in ascii_letters + digits]
