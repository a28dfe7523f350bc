"""The client behind a command, and the resources behind the names that people type."""

import difflib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

import typer

import fanlog
from fanlog.cli.failures import BadInput, Missing
from fanlog.errors import FanlogError, NotFound


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T", bound=_Identified)

_MOST_NAMES = 1000
# The start of a URL, an ARN or a phone number.
_ENDPOINT = re.compile(r"https?://|arn:|\+", re.IGNORECASE)
_ROUTE_ID = re.compile(r"rte_[0-9a-f]{16,}")


def connect(ctx: typer.Context) -> "fanlog.Client":
    root = ctx.find_root()
    if root.obj is None:
        root.obj = fanlog.Client.from_environment(root.params.get("profile"))
    client: fanlog.Client = root.obj
    return client


def topic(client: "fanlog.Client", name: str) -> "fanlog.Topic":
    try:
        return client.resolve_topic(name)
    except NotFound:
        raise _missing("topic", name, topic_names(client)) from None


def subscription(client: "fanlog.Client", name: str) -> "fanlog.Subscription":
    """By id, name (its external id), TOPIC/NAME or endpoint."""
    if name.startswith("sub_"):
        with suppress(NotFound):
            return client.get_subscription(name)
    found = list(client.list_subscriptions(external_id=name)) if name else []
    if not found and _ENDPOINT.match(name):
        # No route finds an endpoint, so this reads every subscription of the account.
        found = [each for each in client.list_subscriptions(page_size=_MOST_NAMES) if each.endpoint == name]
    topic_name, _, short_name = name.partition("/")
    if not found and topic_name and short_name and "://" not in name:
        found = list(client.list_subscriptions(topic(client, topic_name).id, external_id=short_name))
    return only(found, "subscription", name, subscription_names(client), "Use TOPIC/NAME or an id")


def route(client: "fanlog.Client", name: str) -> "fanlog.Route":
    found = [each for each in client.list_routes() if name in (each.id, each.name)]
    return only(found, "route", name, route_names(client))


def route_id(client: "fanlog.Client", name: str) -> str:
    """An id is not looked up, because a deleted route still has outbounds, inbound texts and a report."""
    return name if _ROUTE_ID.fullmatch(name) else route(client, name).id


def outbound(client: "fanlog.Client", name: str) -> "fanlog.Outbound":
    """By id or by the sender's own reference."""
    with suppress(NotFound):
        return client.get_outbound(name)
    return client.get_outbound(only(list(client.list_outbound(name)), "outbound", name).id)


def topic_id(client: "fanlog.Client", name: str | None) -> str | None:
    return None if name is None else topic(client, name).id


def topic_names(client: "fanlog.Client") -> Iterator[str]:
    yield from (each.name for each in client.list_topics())


def subscription_names(client: "fanlog.Client") -> Iterator[str]:
    yield from (each.external_id or each.id for each in client.list_subscriptions())


def route_names(client: "fanlog.Client") -> Iterator[str]:
    yield from (each.name for each in client.list_routes())


def _missing(kind: str, name: str, known: Iterable[str]) -> Missing:
    text = f"There is no {kind} {name!r}"
    # Ids are all alike, so the nearest to one is no hint.
    candidates = [each for each in itertools.islice(known, _MOST_NAMES) if not each.startswith("sub_")]
    if meant := difflib.get_close_matches(name, candidates, n=1):
        return Missing(f"{text}. Did you mean {meant[0]!r}?")
    return Missing(f"{text}. `fanlog topics create NAME` makes one." if kind == "topic" else text)


def only(found: Sequence[T], kind: str, name: str, known: Iterable[str] = (), advice: str = "Use an id") -> T:
    if not found:
        raise _missing(kind, name, known)
    if len(found) > 1:
        ids = ", ".join(each.id for each in found[:10])
        raise BadInput(f"{name!r} could mean any of {len(found)}. {advice}: {ids}")
    return found[0]


def completing(
    names_of: Callable[["fanlog.Client"], Iterable[str]],
) -> Callable[[typer.Context, str], list[str]]:
    """Shell completion from the stack, which gives up quickly and silently."""

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        try:
            profile = ctx.find_root().params.get("profile")
            client = fanlog.Client.from_environment(profile, timeout=2, max_attempts=1)
            known = itertools.islice(names_of(client), _MOST_NAMES)
            return [name for name in known if name.startswith(incomplete)]
        except FanlogError:
            return []

    return complete
