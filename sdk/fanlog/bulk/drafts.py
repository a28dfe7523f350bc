"""From a file's entries to messages."""

import base64
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, Literal, NamedTuple

import msgspec

from fanlog.bulk.csvfile import CsvOptions, read_csv
from fanlog.bulk.jsonfile import read_json_array, read_json_lines
from fanlog.bulk.text import Entry, read_text
from fanlog.client.publishing import MAX_ATTRIBUTES, MAX_CALL_BYTES, Draft
from fanlog.errors import BadFile
from fanlog.records import Attributes

Format = Literal["csv", "json", "jsonl"]
Shape = Literal["bodies", "messages"]

_MESSAGE_FIELDS = {"body", "bodyencoding", "subject", "attributes", "groupid", "deduplicationid"}
# In a CSV file these columns are attributes as well, because subscribers' filters may depend on that.
_LABEL_FIELDS = {"eventtype", "clientref"}
# `fanlog tail --json` prints these too, and its output can be published again.
_ASSIGNED_FIELDS = {"messageid", "topicid", "publishedat", "partition", "offset", "deliveries"}
_EVENT_TYPE = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_MAX_CLIENT_REF = 256
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_GROUPED = re.compile(r"[-+\N{MINUS SIGN}]?\d+([.,'\s]\d+)+")


class Layout(NamedTuple):
    """How to read a file. What is None is inferred."""

    format: Format | None = None
    encoding: str | None = None
    csv: CsvOptions = CsvOptions()
    shape: Shape | None = None
    attribute_fields: Sequence[str] = ()
    number_fields: Sequence[str] = ()
    decimal_mark: Literal[".", ","] | None = None
    group_field: str | None = None
    deduplication_field: str | None = None
    defaults: Draft = Draft("")
    event_type_field: str | None = None
    client_ref_field: str | None = None


class Located(NamedTuple):
    line: int
    draft: Draft


def read_drafts(
    file: IO[bytes], layout: Layout, note: Callable[[str], object] = lambda _: None
) -> Iterator[Located]:
    """Every message of a seekable file, or `BadFile` at the first entry that is not one."""
    file_format = layout.format or _format_of(file, layout.encoding)
    text = read_text(file, layout.encoding)
    entries: Iterator[Entry]
    if file_format == "csv":
        entries = read_csv(text, layout.csv, note)
    else:
        entries = read_json_array(text) if file_format == "json" else read_json_lines(text)
    shape = layout.shape
    note_once = functools.cache(note)
    for line, value in entries:
        has_body = isinstance(value, dict) and "body" in map(_key, value)
        if has_body and shape == "bodies" and layout.shape is None:
            raise BadFile(line, "this entry has a `body`, and the first has none. Add it, or use --as bodies")
        if shape is None:
            shape = "messages" if has_body else "bodies"
            if shape == "messages":
                note("The field `body` is each message's body. To publish whole entries, use --as bodies")
        try:
            draft = _draft(value, shape, layout, note_once, is_row=file_format == "csv")
            yield Located(line, _checked(draft))
        except UnicodeError as error:
            raise BadFile(line, "the text holds half of a surrogate pair") from error
        except (ValueError, RecursionError) as error:
            raise BadFile(line, str(error)) from error


def _format_of(file: IO[bytes], encoding: str | None) -> Format:
    """By content, because exports are often misnamed and a pipe has no name."""
    starts = (piece.lstrip() for piece in read_text(file, encoding) if piece.strip())
    first = next(starts, "")
    if first.startswith("["):
        return "json"
    # A comment or title above JSON must be reported as bad JSON, not published as a CSV header.
    return "jsonl" if first.startswith("{") or next(starts, "").startswith(("{", "[")) else "csv"


def _key(name: str) -> str:
    """`groupId`, `group_id` and `Group ID` are one name."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _draft(
    value: object, shape: Shape, layout: Layout, note: Callable[[str], object], *, is_row: bool
) -> Draft:
    fields: dict[str, object] = value if isinstance(value, dict) else {}
    for wanted in layout.number_fields:
        name = _name_in(fields, wanted)
        fields[name] = _number(wanted, fields[name], layout.decimal_mark)
    draft = _message(fields, is_row=is_row) if shape == "messages" else Draft(_text(value))
    if is_row:
        draft = _without_unusable_labels(draft, note)

    picked = {name: fields[_name_in(fields, name)] for name in layout.attribute_fields}
    defaults = layout.defaults
    attributes = {**(defaults.attributes or {}), **(draft.attributes or {}), **_attributes(picked, is_row)}
    return Draft(
        draft.body,
        draft.subject or defaults.subject,
        attributes or None,
        _id_from(fields, layout.group_field) or draft.group_id or defaults.group_id,
        _id_from(fields, layout.deduplication_field) or draft.deduplication_id,
        _id_from(fields, layout.event_type_field) or draft.event_type or defaults.event_type,
        _id_from(fields, layout.client_ref_field) or draft.client_ref or defaults.client_ref,
    )


def _without_unusable_labels(draft: Draft, note: Callable[[str], object]) -> Draft:
    """A column such as `Event Type` may hold any text. That is a valid attribute, so the file goes on."""
    if fault := _event_type_fault(draft.event_type):
        note(f"{fault.capitalize()}. Any other value in that column is only an attribute")
        draft = msgspec.structs.replace(draft, event_type=None)
    if fault := _client_ref_fault(draft.client_ref):
        note(f"{fault.capitalize()}. Any longer value in that column is only an attribute")
        draft = msgspec.structs.replace(draft, client_ref=None)
    return draft


def _event_type_fault(name: str | None) -> str | None:
    if name is None or _EVENT_TYPE.fullmatch(name):
        return None
    return "an event type is 1 to 128 letters, digits, dots, hyphens and underscores"


def _client_ref_fault(text: str | None) -> str | None:
    return (
        f"a reference is at most {_MAX_CLIENT_REF} characters" if len(text or "") > _MAX_CLIENT_REF else None
    )


def _message(fields: dict[str, object], *, is_row: bool) -> Draft:
    known = {_key(name): value for name, value in fields.items()}
    others = {name: value for name, value in fields.items() if _key(name) not in _MESSAGE_FIELDS}
    if known.get("body") is None:
        raise ValueError("this entry has no `body`. To publish whole entries as bodies, use --as bodies")
    attributes = known.get("attributes") or {}
    if is_row:
        attributes = _json_cell(attributes) if isinstance(attributes, str) else attributes
    elif stray := [name for name in others if _key(name) not in _ASSIGNED_FIELDS | _LABEL_FIELDS]:
        raise ValueError(
            f"{stray[0]!r} is not a field of a message. Move it into `attributes`, "
            "or publish whole entries with --as bodies"
        )
    if not isinstance(attributes, dict):
        raise ValueError("`attributes` must be a JSON object")
    text = _text(known["body"])
    if (encoding := known.get("bodyencoding") or None) not in (None, "base64"):
        raise ValueError('`bodyEncoding` can only be "base64"')
    return Draft(
        _from_base64(text) if encoding else text,
        _optional_text(known.get("subject")),
        {**_attributes(attributes, False), **(_attributes(others, True) if is_row else {})},
        _optional_text(known.get("groupid")),
        _optional_text(known.get("deduplicationid")),
        _optional_text(known.get("eventtype")),
        _optional_text(known.get("clientref")),
    )


def _json_cell(cell: str) -> object:
    try:
        return msgspec.json.decode(cell)
    except msgspec.DecodeError as error:
        raise ValueError(f"`attributes` must be a JSON object: {error}") from error


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError as error:
        raise ValueError(f"`body` is not base64: {error}") from error


def _name_in(fields: Mapping[str, object], wanted: str) -> str:
    if wanted in fields:
        return wanted
    for name in fields:
        if _key(name) == _key(wanted):
            return name
    raise ValueError(f"there is no field {wanted!r}. This entry has: {', '.join(fields) or 'none'}")


def _id_from(fields: Mapping[str, object], wanted: str | None) -> str | None:
    if wanted is None:
        return None
    if (text := _optional_text(fields[_name_in(fields, wanted)])) is None:
        raise ValueError(f"the field {wanted!r} is empty")
    return text


def _text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _optional_text(value: object) -> str | None:
    return None if value is None else _text(value) or None


def _attributes(fields: Mapping[str, object], are_cells: bool) -> Attributes:
    """An empty cell is no attribute, so that a filter's `exists` tells the truth."""
    kept = {name: value for name, value in fields.items() if not are_cells or value not in ("", None)}
    attributes: dict[str, Any] = json.loads(msgspec.json.encode(kept))
    for name, value in attributes.items():
        if any(isinstance(each, dict | list) for each in (value if isinstance(value, list) else [value])):
            raise ValueError(f"the attribute {name!r} is nested; it must be a plain value or a flat list")
    return attributes


def _number(name: str, value: object, decimal_mark: str | None) -> object:
    if not isinstance(value, str) or not value:
        return None if value == "" else value
    if decimal_mark is None and _THOUSANDS.fullmatch(value):
        raise ValueError(f"{name} is {value!r}, which could be thousands. State --decimal-mark . or ,")
    text = value.removeprefix("+").replace("\N{MINUS SIGN}", "-")
    if decimal_mark:
        # Digits are grouped by threes, so that 1.5 is never read as 15.
        grouping = "." if decimal_mark == "," else ","
        text = re.sub(rf"(?<=\d)[{grouping}'\s](?=\d{{3}}(?!\d))", "", text)
        text = "" if grouping in text else text.replace(",", ".")
    if not _JSON_NUMBER.fullmatch(text):
        raise ValueError(f"{name} is {value[:40]!r}, which {_why_not_a_number(value, decimal_mark)}")
    return msgspec.Raw(text)


def _why_not_a_number(value: str, decimal_mark: str | None) -> str:
    if not any(map(str.isdigit, value)):
        return "is not a number. Where there is no value, leave the field empty"
    if decimal_mark is None and _GROUPED.fullmatch(value):
        return "is not a plain number. For 1,234.5 or 1.234,5, state --decimal-mark . or ,"
    return "is not a plain number"


def _checked(draft: Draft) -> Draft:
    """Refuse here what the service would, while nothing is published and the line is still known."""
    msgspec.json.encode(draft)  # Raises on a lone surrogate.
    if draft.size > MAX_CALL_BYTES:
        raise ValueError(f"the message is {draft.size:,} bytes, and the limit is {MAX_CALL_BYTES:,}")
    if (count := len(draft.attributes or {})) > MAX_ATTRIBUTES:
        raise ValueError(f"the message has {count} attributes, and the limit is {MAX_ATTRIBUTES}")
    if fault := _event_type_fault(draft.event_type) or _client_ref_fault(draft.client_ref):
        raise ValueError(fault)
    return draft
