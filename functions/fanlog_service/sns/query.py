"""The Query protocol's requests: a form whose dotted names spell out lists, maps and structures."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec

from fanlog_service.errors import Invalid, shown
from fanlog_service.web.repeats import refuse_repeated_keys
from fanlog_service.web.request import Request, invalid

T = TypeVar("T")

VERSION = "2010-03-31"
# Base64 and then escaping can make the largest message four times its size.
MAX_FORM_BYTES = 1280 * 1024
MAX_FIELDS = 1_500
MAX_NAME_CHARS = 200
MAX_DEPTH = 8

# An empty list is its bare name.
_LISTS = {"Tags", "TagKeys", "PublishBatchRequestEntries", "AWSAccountId", "ActionName"}
_POSITION = re.compile(r"[1-9][0-9]{0,3}")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Parameters(msgspec.Struct, rename="pascal", forbid_unknown_fields=True):
    """An action's parameters. One that we do not know is refused, and never ignored."""


class Pair(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    value: str = ""


class Call(NamedTuple):
    action: str
    fields: dict[str, str]

    @classmethod
    def of(cls, request: Request, limit: int = MAX_FORM_BYTES) -> "Call":
        if len(request.body) > limit:
            raise Invalid(f"the request is {len(request.body):,} bytes; the limit is {limit:,}")
        try:
            form = "&".join(filter(None, (request.raw_query, request.body.decode())))
            pairs = parse_qsl(form, keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS)
        except UnicodeError:
            raise Invalid("the parameters are not valid UTF-8") from None
        except ValueError:
            raise Invalid(f"a request may have {MAX_FIELDS:,} parameters") from None
        fields = unique(pairs, "the parameter")
        if fields.pop("Version", VERSION) != VERSION:
            raise Invalid(f"Version: it must be {VERSION}")
        return cls(fields.pop("Action", ""), fields)

    def parameters(self, model: type[T]) -> T:
        try:
            return msgspec.convert(_nested(self.fields), model)
        except msgspec.ValidationError as error:
            raise Invalid(str(invalid(error, model)).replace("request body", self.action, 1)) from None


def unique(pairs: list[tuple[str, T]], what: str) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if name in found:
            raise Invalid(f"{what} {shown(name)} is given more than once")
        found[name] = value
    return found


def attributes_of(pairs: Sequence[Pair]) -> dict[str, str]:
    return unique([(pair.key, pair.value) for pair in pairs], "Attributes: the name")


def boolean(text: str, field: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise Invalid(f"{field}: it must be true or false, not {shown(text)}")
    return text.lower() == "true"


def without_mark(text: str) -> str:
    """An attribute's value often comes from a file, which some editors start with a byte order mark."""
    return text.removeprefix("\ufeff")


def document(text: str, model: type[T], field: str, limit: int) -> T:
    """A parameter whose value is JSON."""
    if len(text.encode()) > limit:
        raise Invalid(f"{field}: it may have {limit:,} bytes")
    try:
        found = msgspec.json.decode(text, type=model)
    except msgspec.ValidationError as error:
        raise invalid(error, model, field) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"{field}: it is not valid JSON ({error})") from None
    refuse_repeated_keys(f"{{{json.dumps(field)}:{text}}}", field)
    return found


def check_text(text: str, field: str, longest: int) -> None:
    """For text that is read back, and so must be something that XML can hold."""
    if len(text) > longest:
        raise Invalid(f"{field}: it may have {longest:,} characters")
    if _NOT_XML.search(text):
        raise Invalid(f"{field}: it may not hold control characters")


def as_xml_text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _nested(fields: dict[str, str]) -> Any:
    root: dict[str, Any] = {}
    for name, value in fields.items():
        if len(name) > MAX_NAME_CHARS or name.count(".") >= MAX_DEPTH:
            raise Invalid(f"the parameter {shown(name)} is too long, or nested too deeply")
        *path, last = name.split(".")
        node: Any = root
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if not isinstance(node, dict) or last in node:
            raise Invalid(f"the parameter {shown(name)} contradicts another")
        node[last] = [] if name in _LISTS and not value else value
    return _with_lists(root)


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    members = node.get("member") or node.get("entry")
    if len(node) == 1 and isinstance(members, dict) and all(map(_POSITION.fullmatch, members)):
        return [_with_lists(members[position]) for position in sorted(members, key=int)]
    return {name: _with_lists(child) for name, child in node.items()}
