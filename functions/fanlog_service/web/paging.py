"""Pages of a list, capped by count, by bytes and by how much is searched for them."""

from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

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


PageSize = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class PageQuery(Model):
    page_size: PageSize = 100
    page_token: Token | None = None


def paginate(
    query: PageQuery, tokens: Tokens, scope: str, listing: Listing[T], view: Callable[[T], V]
) -> tuple[list[V], str | None]:
    """Return a page, each entry as `view` shows it, and the next page's token."""
    position = tokens.read(scope, query.page_token, str, "pageToken") if query.page_token else None
    page: list[V] = []
    size = 0
    for examined, (next_position, found) in enumerate(listing(position)):
        entry = None if found is None else view(found)
        if entry is not None:
            size += len(msgspec.json.encode(entry))
        full = entry is not None and page and (len(page) == query.page_size or size > MAX_PAGE_BYTES)
        if full or examined == MAX_EXAMINED:
            return page, tokens.issue(scope, position)
        if entry is not None:
            page.append(entry)
        position = next_position
    return page, None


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
