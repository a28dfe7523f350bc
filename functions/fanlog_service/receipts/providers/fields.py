"""Forms and JSON as providers really send them.

The bytes say which of the two they are, since a Content-Type is often wrong. JSON is taken apart one level
at a time, so an element of a batch keeps its own bytes and a number keeps its digits.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec

T = TypeVar("T")

MAX_FIELDS = 1000
MAX_ELEMENTS = 20_000

Pairs = list[tuple[str, str]]

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_ESCAPE = re.compile(rb"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<half>\\ud[89a-f]..)")
_CONTROL = re.compile(rb"[\x00-\x1f]")


class Unreadable(Exception):
    pass


class Fields:
    """Values by name in any letter case. A blank value is as good as none."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        # SMPP's strings end in a NUL, which some clients pass on.
        cleaned = ((name.strip().lower(), value.rstrip("\0").strip()) for name, value in pairs)
        self._values = {name: value for name, value in cleaned if value}

    @classmethod
    def of(cls, payload: bytes) -> "Fields":
        return cls(pairs(payload))

    def get(self, *names: str) -> str:
        """The value of the first of `names` that has one."""
        return next(filter(None, (self._values.get(name.lower()) for name in names)), "")

    def values(self) -> Iterable[str]:
        return self._values.values()


def field_of(payload: bytes, name: str) -> str:
    """Empty where the payload cannot be read, as one that was cut short may not be."""
    try:
        return Fields.of(payload).get(name)
    except Unreadable:
        return ""


def trimmed(payload: bytes) -> bytes:
    return payload.removeprefix(BOM_UTF8).strip()


def pairs(payload: bytes) -> Pairs:
    """The flat fields of a form or a JSON object, with names and values as they were sent."""
    if trimmed(payload).startswith(b"{"):
        return [(name, _scalar(value)) for name, value in _object(payload).items()]
    return form_pairs(payload)


def form_pairs(payload: bytes) -> Pairs:
    text = trimmed(payload).decode(errors="replace")
    try:
        return parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FIELDS)
    except ValueError as error:
        raise Unreadable from error


def member(document: bytes, name: str) -> bytes:
    """The JSON of one member of an object. Empty when it is absent, null or blank."""
    found = next((bytes(value) for key, value in _object(document).items() if key.lower() == name), b"")
    return b"" if found in (b"null", b'""') else found


def elements(document: bytes) -> list[bytes]:
    """The JSON of each element of an array. Anything else stands for a list of itself."""
    document = trimmed(document)
    if not document.startswith(b"["):
        return [document] if document else []
    parsed, source = _decode(_ARRAY, document)
    if len(parsed) > MAX_ELEMENTS:
        raise Unreadable
    found, end = [], 0
    for element in parsed:
        start = source.index(element, end)
        end = start + len(element)
        found.append(document[start:end])
    return found


def _object(document: bytes) -> dict[str, msgspec.Raw]:
    members, _ = _decode(_OBJECT, trimmed(document))
    if len(members) > MAX_FIELDS:
        raise Unreadable
    return members


def _decode(decoder: msgspec.json.Decoder[T], document: bytes) -> tuple[T, bytes]:
    """The value, and the text that it was read from, which has the document's length.

    A provider that cuts free text short may leave half an emoji in it. That must not cost it a whole batch.
    """
    with suppress(ValueError, RecursionError):
        return decoder.decode(document), document
    mended = _ESCAPE.sub(lambda found: rb"\ufffd" if found["half"] else found[0], document)
    mended = _CONTROL.sub(b" ", mended)
    try:
        return decoder.decode(mended), mended
    except (ValueError, RecursionError) as error:
        raise Unreadable from error


def _scalar(value: msgspec.Raw) -> str:
    text = bytes(value).decode(errors="replace")
    if text.startswith('"'):
        return msgspec.json.decode(text, type=str)
    return "" if text == "null" or text.startswith(("{", "[")) else text
