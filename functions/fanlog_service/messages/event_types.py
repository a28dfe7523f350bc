"""Choosing messages by their event type: by its name, by a prefix like `invoice.*`, or all with `*`."""

from collections.abc import Collection
from typing import Annotated

from msgspec import Meta

MAX_PATTERNS = 200

Pattern = Annotated[
    str,
    Meta(
        pattern=r"^(?!.*\n)(\*|[A-Za-z0-9_.-]+(\.\*)?)$",
        max_length=130,
        description="it must be an event type like invoice.paid, a prefix like invoice.*, or *",
    ),
]
Patterns = Annotated[tuple[Pattern, ...], Meta(min_length=1, max_length=MAX_PATTERNS)]


def normalized(patterns: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """Sorted and without repeats, so that two lists which differ only in that are equal."""
    return patterns and tuple(sorted(set(patterns)))


def patterns_matching(event_type: str | None) -> set[str]:
    """Every pattern that would choose it, so that a long list of patterns costs one set operation."""
    if event_type is None:
        return {"*"}
    prefixes = (event_type[: at + 1] for at, character in enumerate(event_type) if character == ".")
    return {"*", event_type, *(f"{prefix}*" for prefix in prefixes)}


def is_chosen(event_type: str | None, patterns: Collection[str] | None) -> bool:
    return patterns is None or not patterns_matching(event_type).isdisjoint(patterns)
