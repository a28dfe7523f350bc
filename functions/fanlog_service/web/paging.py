"""Pages of a list, capped by count, by bytes and by how much is searched for them."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal, TypeVar

import msgspec

from fanlog_service.web.model import Model, Token
from fanlog_service.web.tokens import Tokens

T = TypeVar("T")
V = TypeVar("V")

Listing = Callable[[str | None], Iterable[tuple[str, T | None]]]
"""Given a position, yields each later entry with its own position, and None for one that is filtered out."""

# Lambda's reply is limited to 6 MB, and escaping the JSON once more can triple it.
MAX_PAGE_BYTES = 1_600_000
MAX_EXAMINED = 2_000
# Reading this much of a stored body counts as one more entry examined.
BYTES_PER_WEIGHT = 4 * 1024
MAX_EXPANDED = 25


PageSize = Annotated[int, msgspec.Meta(ge=1, le=1000)]
Order = Literal["oldest", "newest"]


class PageQuery(Model):
    page_size: PageSize = 100
    page_token: Token | None = None


class CountQuery(Model):
    page_token: Token | None = None


class Count(Model):
    """While there is a `nextPageToken`, ask again with it and add the counts."""

    count: int
    next_page_token: str | None


def paginate(
    query: PageQuery,
    tokens: Tokens,
    scope: str,
    listing: Listing[T],
    view: Callable[[T], V],
    expand: Callable[[list[T]], list[T]] | None = None,
) -> tuple[list[V], str | None]:
    """Return a page, each entry as `view` shows it, and the next page's token.

    `expand` adds to a page's entries what takes further reads for each one.
    """
    position = _position(query.page_token, tokens, scope)
    page_size = min(query.page_size, MAX_EXPANDED) if expand else query.page_size
    found: dict[str, T] = {}
    page: list[V] = []
    size, more = 0, False
    for examined, (next_position, entry) in enumerate(listing(position)):
        if more := examined == MAX_EXAMINED or (entry is not None and len(page) == page_size):
            break
        if entry is not None:
            shown = view(entry)
            size += len(msgspec.json.encode(shown))
            if more := bool(page) and size > MAX_PAGE_BYTES:
                break
            page.append(shown)
            found[next_position] = entry
        position = next_position
    if expand:
        page = within_page_bytes(map(view, expand(list(found.values()))))
        if len(page) < len(found):
            position, more = list(found)[len(page) - 1], True
    return page, tokens.issue(scope, position) if more else None


def count(query: CountQuery, tokens: Tokens, scope: str, listing: Listing[T]) -> Count:
    """Count as much of a list as one page may examine."""
    position = _position(query.page_token, tokens, scope)
    counted = 0
    for examined, (next_position, entry) in enumerate(listing(position)):
        if examined == MAX_EXAMINED:
            return Count(counted, tokens.issue(scope, position))
        counted += entry is not None
        position = next_position
    return Count(counted, None)


def scope_of(list_name: str, *options: object) -> str:
    """Without options it is the name alone, so that a token from before they existed still works."""
    return f"{list_name} {options!r}" if any(options) else list_name


def _position(token: str | None, tokens: Tokens, scope: str) -> str | None:
    return tokens.read(scope, token, str, "pageToken") if token else None


def weighing(position: str, entry: T | None, weight: int) -> list[tuple[str, T | None]]:
    """For a listing's entry that costs as much to examine as `weight` ordinary ones."""
    return [(position, entry), *[(position, None)] * (weight - 1)]


def within_page_bytes(entries: Iterable[T]) -> list[T]:
    """As many of the first entries as one reply can hold, and at least one."""
    page: list[T] = []
    size = 0
    for entry in entries:
        size += len(msgspec.json.encode(entry))
        if page and size > MAX_PAGE_BYTES:
            break
        page.append(entry)
    return page
