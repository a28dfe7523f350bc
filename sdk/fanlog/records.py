"""The shapes that several capabilities share."""

import base64
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import UNSET

Json = Mapping[str, Any]
"""An object exactly as the API spells it, in camelCase."""

Scalar = str | int | float | bool | None
Attributes = Mapping[str, Scalar | Sequence[Scalar]]


class Record(msgspec.Struct, frozen=True, rename="camel"):
    """A reply. Unknown fields are ignored, so an older client works with a newer stack."""


class Settings(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Part of a request. A field left at None is not sent, so the service's default or last value holds."""


class Carried(Record, frozen=True, kw_only=True):
    """What the publisher sent."""

    message_id: str
    body: str
    body_encoding: str | None = None
    subject: str | None = None
    attributes: dict[str, Any] = {}
    group_id: str | None = None
    event_type: str | None = None
    client_ref: str | None = None

    @property
    def payload(self) -> bytes:
        """The body as bytes, whether it was published as text or as bytes."""
        return base64.b64decode(self.body) if self.body_encoding == "base64" else self.body.encode()


class Offset(Settings, frozen=True):
    """A position in one partition."""

    partition: int
    offset: int


Position = Literal["earliest", "latest"] | datetime | Offset | Json


Order = Literal["oldest", "newest"]


def equal_apart_from(one: Record, other: object, *fields: str) -> bool:
    """For a record with `fields` that are about the call that gave it, and not about the resource."""
    compared = (name for name in one.__struct_fields__ if name not in fields)
    return type(one) is type(other) and all(getattr(one, name) == getattr(other, name) for name in compared)


def position_json(position: Position | None) -> object:
    return {"time": time_json(position)} if isinstance(position, datetime) else position


def time_json(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    if moment.tzinfo is None:
        raise ValueError(f"{moment} has no time zone, so it could mean any of several moments")
    return moment.isoformat().replace("+00:00", "Z")


def stated(**fields: object) -> dict[str, object]:
    """A request body of the fields that the caller gave."""
    return {name: value for name, value in fields.items() if value is not None}


def changes(**fields: object) -> dict[str, object]:
    """A merge patch, in which None is sent and clears the field."""
    return {name: value for name, value in fields.items() if value is not UNSET}
