"""Finds an account's subscriptions by name, host and health. The entries change in their transactions.

They are in the Deliveries table, so that they do not lengthen the audit's scan of the Control table.
"""

import heapq
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple
from urllib.parse import urlsplit

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import WEBHOOKS, Concern, Subscription
from fanlog_service.topics.model import Topic
from fanlog_service.topology import DELIVERIES_TABLE

# A position holds twice as many digits, and has to fit in a page token.
_KEY_BYTES = 128
_SCHEME = re.compile(r"^https?://", re.IGNORECASE)


class Wanted(NamedTuple):
    search: str = ""
    concern: Concern | None = None

    def admits(self, subscription: Subscription, topic: Topic) -> bool:
        return self.concern in (None, subscription.effective_concern(topic)) and self.names(subscription)

    def names(self, subscription: Subscription) -> bool:
        return bool(self._matching_lists(subscription))

    def position_of(self, subscription: Subscription) -> str | None:
        """The one place at which it is listed, although both its name and its host may match."""
        positions = _positions(subscription)
        return min((positions[name] for name in self._matching_lists(subscription)), default=None)

    def prefixes(self) -> dict[str, str]:
        """Which lists to read, and which part of each."""
        if self.search:
            return {"name": _encoded(self.search), "host": _encoded(_host_in(self.search) or self.search)}
        if self.concern == "disabled":
            # A revocation is stored with the topic, so any guest may turn out to be disabled.
            return {"disabled": "", "guest": ""}
        return {self.concern or "name": ""}

    def _matching_lists(self, s: Subscription) -> list[str]:
        text = _folded(self.search)
        by_name = _folded(_name(s)).startswith(text)
        address = _SCHEME.sub("", text)
        by_host = address and any(_folded(form).startswith(address) for form in _address_forms(s))
        return ["name"] * by_name + ["host"] * bool(by_host)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _encoded(text: str) -> str:
    """Hex keeps a text's order and its prefixes, and keeps the text itself out of keys."""
    return _folded(text).encode()[:_KEY_BYTES].hex()


def _host_in(text: str) -> str | None:
    """Of a URL or the start of one, with or without its scheme."""
    with suppress(ValueError):
        return urlsplit("//" + _SCHEME.sub("", text)).hostname
    return None


def _address_forms(s: Subscription) -> list[str]:
    """A webhook's host, and its URL from the host on."""
    if s.endpoint is None or s.protocol not in WEBHOOKS:
        return []
    return [_host_in(s.endpoint) or "", s.endpoint.partition("://")[2]]


def _name(s: Subscription) -> str:
    return s.external_id or next(iter(_address_forms(s)), s.endpoint or s.id)


def _positions(s: Subscription) -> dict[str, str]:
    """By the name of each list that holds it."""
    lists = ["name", s.concern, "guest" if s.guest else None]
    texts = dict.fromkeys(filter(None, lists), _name(s))
    if forms := _address_forms(s):
        texts["host"] = forms[0]
    return {name: f"{_encoded(text)}#{s.id}" for name, text in texts.items()}


def _partition(account_id: str, name: str) -> str:
    return f"FIND#{account_id}#{name}"


def _keys(s: Subscription | None) -> set[Key]:
    return {Key(_partition(s.account_id, name), at) for name, at in _positions(s).items()} if s else set()


class SubscriptionLookups:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(DELIVERIES_TABLE)

    def changing(self, old: Subscription | None, new: Subscription | None, *, listed: bool) -> list[Write]:
        """`listed` is whether the entries of `old` are known to exist."""
        before, after = _keys(old), _keys(new)
        return [
            *(self._table.delete(key) for key in sorted(before - after)),
            *(self._table.put(key, {}) for key in sorted(after - before if listed else after)),
        ]

    def entries(
        self, account_id: str, wanted: Wanted, after: str | None, page_size: int
    ) -> Iterator[tuple[str, str]]:
        """Positions and ids. An entry is out of date if an earlier release changed its subscription."""
        lists = [
            self._table.query(_partition(account_id, name), prefix=prefix, after=after, page_size=page_size)
            for name, prefix in wanted.prefixes().items()
        ]
        positions = heapq.merge(*((item["sk"] for item in items) for items in lists))
        return ((position, position.partition("#")[2]) for position, _ in groupby(positions))
