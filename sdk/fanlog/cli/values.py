"""What people type on a command line, as the values that the client takes."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import msgspec

from fanlog.cli.failures import BadInput
from fanlog.records import Offset, Position, stated

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"([0-9]{1,9})([smhd]?)")


def unquoted(text: str | None) -> str | None:
    """Without the spaces and quotes that come with text that is copied from a log or from JSON."""
    return text and text.strip().strip("\"'").strip()


def seconds(text: str, option: str) -> int:
    if not (found := _DURATION.fullmatch(text.strip().lower())):
        raise BadInput(f"{option}: {text!r} is not a duration, such as 90s, 15m, 2h or 7d")
    return int(found[1]) * _SECONDS[found[2]]


def listed(text: str) -> list[str]:
    """Items with commas between them, or `none`."""
    return [] if text == "none" else [item.strip() for item in text.split(",") if item.strip()]


def delivery_policy(text: str | None, retry_delays: str | None, **fields: object) -> dict[str, Any] | None:
    """`--delivery-policy`, overlaid with the options that each set one of its fields."""
    if retry_delays is not None:
        fields["retryDelaysSeconds"] = [seconds(delay, "--retry-delays") for delay in listed(retry_delays)]
    return {**(json_object(text, "--delivery-policy") or {}), **stated(**fields)} or None


def moment(text: str, option: str) -> datetime:
    """A time, which is UTC unless it says otherwise, or how long ago."""
    text = unquoted(text) or ""
    try:
        if _DURATION.fullmatch(text.lower()) and not text.isdigit():
            return datetime.now(UTC) - timedelta(seconds=seconds(text, option))
        parsed = datetime.fromisoformat(text.upper().removesuffix("UTC").rstrip())
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"{option}: {text!r} is neither a time, such as 2026-01-31T09:00Z, nor an age, such as 15m"
        ) from error
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def day(text: str, option: str) -> date:
    """The UTC day of a date, a time or an age."""
    try:
        return moment(text, option).astimezone(UTC).date()
    except (BadInput, OverflowError) as error:
        raise BadInput(
            f"{option}: {text!r} is neither a date, such as 2026-01-31, nor an age, such as 7d"
        ) from error


def window(start: str, end: str) -> tuple[float, float]:
    """`--from` and `--until`, in seconds since 1970."""
    first, last = moment(start, "--from"), moment(end, "--until")
    if first >= last:
        raise BadInput("--from must be earlier than --until")
    return max(0, first.timestamp()), last.timestamp()


def position(text: str, option: str) -> Position:
    ends: dict[str, Literal["earliest", "latest"]] = {"earliest": "earliest", "latest": "latest"}
    if text in ends:
        return ends[text]
    if found := re.fullmatch(r"([0-9]{1,3}):([0-9]{1,16})", text):
        return Offset(int(found[1]), int(found[2]))
    try:
        return moment(text, option)
    except BadInput as error:
        raise BadInput(
            f"{option}: {text!r} is not a position. Use earliest, latest, PARTITION:OFFSET, "
            "a time such as 2026-01-31T09:00Z, or an age such as 15m"
        ) from error


def json_value(text: str, option: str) -> Any:
    """Any JSON value, typed out or named as @FILE."""
    return _json(_file(text), f"{option}: {text[1:]}") if text.startswith("@") else _json(text, option)


def json_object(text: str | None, option: str) -> dict[str, Any] | None:
    """A JSON object, typed out or named as @FILE."""
    if text is None:
        return None
    value = json_value(text, option)
    if not isinstance(value, dict):
        raise BadInput(f'{option} takes a JSON object, such as {{"name": "value"}}')
    return value


def pairs(items: Iterable[str] | None, option: str) -> dict[str, str]:
    split = [item.partition("=") for item in items or ()]
    for name, equals, _ in split:
        if not (name and equals):
            raise BadInput(f"{option} takes NAME=VALUE")
    return {name: value for name, _, value in split}


def attributes(items: Iterable[str] | None) -> dict[str, Any]:
    """`name=text` is a string; `name:=json` is a number, a boolean, null or a list."""
    return {
        name.removesuffix(":"): _json(value, f"--attribute {name}=") if name.endswith(":") else value
        for name, value in pairs(items, "--attribute").items()
    }


def secret(text: str | None) -> str | None:
    """`@FILE` and `-` keep a secret out of the shell's history and the process list."""
    if text == "-":
        return sys.stdin.read().strip()
    if text and text.startswith("@"):
        return _file(text).decode("utf-8-sig", errors="replace").strip()
    return text


def text_body(argument: str) -> str:
    """Typed out, or from `@FILE` or `-`, without the line break that an editor or `echo` ends it with."""
    if argument != "-" and not argument.startswith("@"):
        return argument
    source, read = ("stdin", sys.stdin.buffer.read()) if argument == "-" else (argument[1:], _file(argument))
    try:
        return read.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise BadInput(f"The text in {source} is not UTF-8") from error


def _file(at_path: str) -> bytes:
    try:
        return Path(at_path[1:]).read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {at_path[1:]}: {error.strerror}") from error


def _json(text: str | bytes, source: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise BadInput(f"{source}: the key {key[:100]!r} is given more than once")
        return dict(pairs)

    try:
        # The standard decoder reads any Unicode encoding, but also NaN, which the strict one then refuses.
        return msgspec.json.decode(json.dumps(json.loads(text, object_pairs_hook=without_repeats)))
    except (ValueError, RecursionError) as error:
        raise BadInput(source + _why_not_json(error)) from error


def _why_not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        if not error.doc.strip():
            return " is empty, and must hold JSON"
        if error.doc.startswith(("//", "/*", "#"), error.pos):
            return f" has a comment on line {error.lineno}, which JSON does not allow"
    return f": not valid JSON ({error})"
