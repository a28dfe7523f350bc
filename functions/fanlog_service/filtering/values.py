"""The one form of a key and of a value that policies and messages are both brought into."""

import hashlib
import ipaddress
from decimal import ROUND_DOWN, Decimal
from enum import Enum
from functools import lru_cache

DECIMAL_PLACES = 6
ROOT = ""
# Parsing an address takes this many of a budget's steps.
ADDRESS_STEPS = 10
# UTF-8 never uses these bytes, so they can mark where a string starts and ends, and separate two.
START, END, GAP = b"\xfd", b"\xfe", b"\xff"

_LAST_PLACE = Decimal(10) ** -DECIMAL_PLACES
_LONGEST_PLAIN_PATH = 128
_LONGEST_ADDRESS = 45


class Constant(Enum):
    """JSON's three words. Python's own will not do, because there `True == 1`."""

    TRUE = "true"
    FALSE = "false"
    NULL = "null"


Value = str | int | float | Constant
Key = str | bytes | Constant


def as_value(scalar: str | float | bool | None) -> Value:
    if scalar is None:
        return Constant.NULL
    if isinstance(scalar, bool):
        return Constant.TRUE if scalar else Constant.FALSE
    return as_number(scalar) if isinstance(scalar, float) else scalar


def as_key(value: Value) -> Key:
    """A value's form in sets. Python's hash of a number is no secret, so a sender could make them collide."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return b"%x" % int(value) if value.is_integer() else value.hex().encode()
    return b"%x" % value if isinstance(value, int) else value


def framed(text: str) -> bytes:
    """With its ends marked, so that a wildcard's first and last pieces are searched for like the others."""
    return START + text.encode(errors="surrogatepass") + END


def as_number(number: float) -> float:
    """Drop the decimal places that SNS does not compare."""
    if number % 1 == 0 or round(number, DECIMAL_PLACES) == number:
        return number
    return float(Decimal(repr(number)).quantize(_LAST_PLACE, ROUND_DOWN))


def extend_path(path: str, key: str) -> str:
    """Name the place that `key` leads to from `path`; "a.b" leads where "a" and then "b" do.

    A long path stands as its digest. Otherwise one long key above many short ones would be copied
    into each of their paths, and flattening would be quadratic.
    """
    if len(path) + len(key) < _LONGEST_PLAIN_PATH:
        return f"{path}.{key}"
    for step in key.split("."):
        path = f"{path}.{step}"
        if len(path) > _LONGEST_PLAIN_PATH:
            path = hashlib.blake2b(path.encode(errors="surrogatepass"), digest_size=16).hexdigest()
    return path


def path_name(path: str) -> str:
    """As people write it. What stands as a digest is left out."""
    start, _, rest = path.partition(".")
    return f"…{rest}" if start else rest


def address_number(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> int:
    """Place both families on one number line, IPv6 above IPv4."""
    return int(address) if address.version == 4 else int(address) + 2**32


def as_address(text: str) -> int | None:
    return _parse_address(text) if len(text) <= _LONGEST_ADDRESS else None


@lru_cache(maxsize=256)
def _parse_address(text: str) -> int | None:
    try:
        return address_number(ipaddress.ip_address(text))
    except ValueError:
        return None
