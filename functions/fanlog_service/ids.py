"""Ids and tokens. Lower case only, so that they survive being read aloud, and sort as their bytes do."""

import hashlib
import re
import zlib
from random import Random

_HEX = re.compile(r"[0-9a-f]+")
_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")


def random_hex(rng: Random, digits: int) -> str:
    return f"{rng.getrandbits(4 * digits):0{digits}x}"


def new_id(prefix: str, rng: Random, digits: int = 20) -> str:
    return f"{prefix}_{random_hex(rng, digits)}"


def digest(*parts: object, digits: int = 32) -> str:
    """A stable name for some values: for keys that hold users' text, and writes that may be repeated.

    It hashes their `repr`, so renaming a record that is passed here, or its fields, changes stored keys.
    """
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:digits]


def shard(name: str, shards: int) -> int:
    return zlib.crc32(name.encode()) % shards


def time_hex(seconds: float) -> str:
    """Milliseconds in eleven digits, which sort in time order."""
    return f"{int(seconds * 1000):011x}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def as_uuid(digits: str) -> str:
    """Up to 30 hex digits in the form of a version 4 UUID, for callers that expect one."""
    d = digits.ljust(30, "0")
    return f"{d[:8]}-{d[8:12]}-4{d[12:15]}-8{d[15:18]}-{d[18:]}"


def from_uuid(text: str, digits: int) -> str | None:
    """What `as_uuid` was given, if that made the text."""
    bare = text.lower().replace("-", "")
    found = (bare[:12] + bare[13:16] + bare[17:])[:digits]
    return found if _HEX.fullmatch(found) and as_uuid(found) == text.lower() else None


def account_number(account_id: str) -> str:
    """Twelve digits, as in an ARN. They follow from the id, so every account has had them from the start."""
    return str(10**11 + int(digest(account_id), 16) % (9 * 10**11))
