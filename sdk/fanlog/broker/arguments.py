"""Checking what a Broker's caller passes, and putting it as a backend takes it."""

import asyncio
import os
from pathlib import Path

from fanlog.client.subscriptions import RedrivePolicy


def check_range(name: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise ValueError(f"{name} takes whole numbers from {least} to {most}, not {value!r}")


def checked_loop(loop: asyncio.AbstractEventLoop | None) -> asyncio.AbstractEventLoop | None:
    if not isinstance(loop, asyncio.AbstractEventLoop | None):
        raise TypeError(f"loop takes an event loop, such as asyncio.get_running_loop(); not {loop!r}")
    return loop


def body_of(payload: bytes | str) -> bytes | str:
    """As text it is a quarter smaller than in base64, and body filters and webhooks can read it."""
    try:
        return payload.decode() if isinstance(payload, bytes) else payload
    except UnicodeDecodeError:
        return payload


def subscription_settings(
    filter_policy: object, filter_scope: object, delivery_policy: object, dlq: object, event_types: object
) -> dict[str, object]:
    return {
        "filter_policy": filter_policy,
        "filter_scope": filter_scope,
        "delivery_policy": delivery_policy,
        "redrive_policy": (RedrivePolicy(dlq) if dlq else None) if isinstance(dlq, str) else dlq,
        "event_types": event_types,
    }


def database_file(path: str | Path | None) -> Path | None:
    """None for a database in memory."""
    if "://" in (text := str(path)) or text.endswith(("/", os.sep)):
        raise ValueError(f"Broker.embedded takes the path of a file, such as 'log.db'; not {text!r}")
    return None if path is None or text == ":memory:" else Path(path).expanduser()
