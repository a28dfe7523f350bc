"""Changing settings by JSON merge patch."""

from typing import Any, TypeVar

import msgspec

from fanlog_service.web.request import invalid

T = TypeVar("T")


def patched(current: T, patch: dict[str, Any] | msgspec.UnsetType | None, field: str) -> T:
    """Merge into a flat model. A null, of the whole or of one field, restores the default."""
    if patch is msgspec.UNSET:
        return current
    merged = {} if patch is None else {**msgspec.to_builtins(current), **patch}
    known = {info.encode_name for info in msgspec.structs.fields(type(current))}  # type: ignore[arg-type]
    stated = {name: value for name, value in merged.items() if value is not None or name not in known}
    try:
        return msgspec.convert(stated, type(current))
    except msgspec.ValidationError as error:
        raise invalid(error, type(current), field) from None
