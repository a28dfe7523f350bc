"""An account's catalogue of event types. It is for people to read: publishing does not check it."""

import json
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, field

from fanlog_service.accounts.store import account_partition
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, PRESENT, When
from fanlog_service.errors import Invalid, QuotaExceeded
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE
from fanlog_service.web.model import Model, is_name

MAX_EVENT_TYPES = 1_000
MAX_JSON_BYTES = 32 * 1024
# Clients parse the whole catalogue, so no entry may be deeper than their parsers go.
MAX_DEPTH = 64

_EVENT_TYPE = "EVENT#"
_NULL = b"null"


class NewEventType(Model):
    """`example` is any JSON value, which a test sends by default. `schema` is a JSON Schema for the body."""

    description: Annotated[str, Meta(max_length=2_000)]
    # Raw, which keeps the order of keys and numbers of any size.
    example: Raw = field(default_factory=lambda: Raw(_NULL))
    schema: Raw = field(default_factory=lambda: Raw(_NULL))


class EventType(Model):
    name: str
    description: str
    example: Raw
    schema: Raw

    @classmethod
    def of(cls, name: str, new: NewEventType) -> "EventType":
        if not is_name(name):
            raise Invalid("name: it may hold only the characters [A-Za-z0-9_.-], and at most 128")
        schema = _compact(new.schema, "schema")
        if not schema.startswith(b"{") and schema not in (_NULL, b"true", b"false"):
            raise Invalid("schema: it must be a JSON object")
        return cls(name, new.description, Raw(_compact(new.example, "example")), Raw(schema))

    @property
    def example_body(self) -> str | None:
        return None if bytes(self.example) == _NULL else bytes(self.example).decode()


def _compact(value: Raw, name: str) -> bytes:
    compact = msgspec.json.format(bytes(value), indent=-1)
    if len(compact) > MAX_JSON_BYTES:
        raise Invalid(f"{name}: it is {len(compact):,} bytes of JSON; the limit is {MAX_JSON_BYTES:,}")
    try:
        # Numbers do not matter here, and are left as text.
        level = [json.loads(compact, parse_int=str, parse_float=str)]
    except RecursionError:
        raise Invalid(f"{name}: it is nested more than {MAX_DEPTH} deep") from None
    for _ in range(MAX_DEPTH + 1):
        members = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        if not (level := [member for some in members for member in some]):
            return compact
    raise Invalid(f"{name}: it is nested more than {MAX_DEPTH} deep")


def _key(account_id: str, name: str) -> Key:
    return Key(account_partition(account_id), _EVENT_TYPE + name)


def _count_key(account_id: str) -> Key:
    return Key(account_partition(account_id), "EVENTS")


_decode = msgspec.json.Decoder(EventType).decode


class Catalogue:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(CONTROL_TABLE)

    def get(self, account_id: str, name: str) -> EventType | None:
        item = self._table.get(_key(account_id, name)) if is_name(name) else None
        return _decode(item["doc"]) if item else None

    def of_account(self, account_id: str, after_name: str | None) -> Iterator[EventType]:
        after = after_name and _EVENT_TYPE + after_name
        items = self._table.query(account_partition(account_id), prefix=_EVENT_TYPE, after=after)
        return (_decode(item["doc"]) for item in items)

    def put(self, account_id: str, event_type: EventType) -> None:
        key, values = _key(account_id, event_type.name), {"doc": msgspec.json.encode(event_type)}

        def attempt() -> None:
            if self._table.get(key):
                return self._table.write(self._table.put(key, values, PRESENT))
            if (self._table.get(_count_key(account_id)) or {}).get("types", 0) >= MAX_EVENT_TYPES:
                raise QuotaExceeded(f"a catalogue holds at most {MAX_EVENT_TYPES:,} event types")
            room = When("attribute_not_exists(#types) OR #types < :most", {":most": MAX_EVENT_TYPES})
            counted = self._table.update(_count_key(account_id), add={"types": 1}, when=room)
            return self._table.write(self._table.put(key, values, ABSENT), counted)

        self._table.retrying(attempt)

    def delete(self, account_id: str, name: str) -> bool:
        """Say whether it was there."""
        return is_name(name) and self._table.try_write(
            self._table.delete(_key(account_id, name), PRESENT),
            self._table.update(_count_key(account_id), add={"types": -1}),
        )
