"""An entry of the list, and how it changes.

A stream brings replies in any order. So each change carries the time at which it happened, and an entry that
is lifted is remembered: whichever order they are applied in, the later one stands.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Source = Literal["api", "keyword", "carrier"]

_STRENGTH: dict[Source, int] = {"carrier": 0, "keyword": 1, "api": 2}


class Suppression(Struct, frozen=True, omit_defaults=True):
    number: str
    source: Source
    created_at: float
    changed_at: float
    route_id: str | None = None
    """Where the reply, or the carrier's word, came in."""
    lifted: bool = False
    yes_at: float = 0
    """Of a YES that found nothing to lift. It may answer a STOP that is still on its way."""


def suppressed(old: Suppression | None, new: Suppression) -> Suppression:
    if old is None:
        return new
    if old.lifted:
        if new.source == "keyword" and new.changed_at < old.yes_at:
            return removed(old, max(old.changed_at, old.yes_at))
        return new if new.source == "api" or new.changed_at >= old.changed_at else old
    # A carrier's refusal only repeats what a reply has said, and the account's own word outranks both.
    kept = new if _STRENGTH[new.source] > _STRENGTH[old.source] else old
    changed_at = max(old.changed_at, new.changed_at)
    return replace(kept, created_at=min(old.created_at, new.created_at), changed_at=changed_at)


def started(old: Suppression | None, number: str, at: float, *, bare_yes: bool) -> Suppression:
    """After the person's own START. A YES may answer any question, so it undoes only their own STOP."""
    old = old or Suppression(number, "keyword", at, 0, lifted=True)
    if bare_yes and old.lifted:
        return replace(old, yes_at=max(old.yes_at, at))
    stays = old.source == "api" or (bare_yes and old.source == "carrier")
    if at < old.changed_at or (stays and not old.lifted):
        return old
    return removed(old, at)


def removed(old: Suppression, at: float) -> Suppression:
    return replace(old, changed_at=at, lifted=True)
