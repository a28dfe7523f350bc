"""Sending texts, the replies to them, and the numbers that must get none."""

import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import field

from fanlog.client.session import Capability, route
from fanlog.records import Record, stated


class AcceptedText(Record, frozen=True):
    """A durable text. `segments` is an estimate of the parts that the carrier will charge for."""

    outbound_id: str
    state: str
    segments: int

    @property
    def id(self) -> str:
        return self.outbound_id


class Suppression(Record, frozen=True, kw_only=True):
    """A number that gets no text. `source` is `api`, `keyword` for a reply such as STOP, or `carrier`."""

    number: str
    source: str
    route_id: str | None = None
    created_at: datetime


class InboundText(Record, frozen=True, kw_only=True):
    """A text that a person sent to a route. `keyword` is `stop`, `start` or None.

    Only a piece of a long text has `part` and `parts`.
    """

    inbound_id: str
    route_id: str
    provider_ref: str
    sender: str = field(name="from")
    to: str
    body: str
    keyword: str | None = None
    part: int | None = None
    parts: int | None = None
    received_at: datetime

    @property
    def id(self) -> str:
        return self.inbound_id


class Sms(Capability):
    def send_sms(
        self,
        to: str,
        body: str,
        route_ids: str | Iterable[str],
        *,
        client_ref: str | None = None,
        idempotency_key: str | None = None,
        ttl_seconds: int | None = None,
        failover_on: str | Iterable[str] | None = None,
    ) -> AcceptedText:
        """Return once the text is durable. `get_outbound` tells what becomes of it.

        Without an `idempotency_key`, the call makes one up, so that its own retries never send twice. Give
        your own if you may repeat the call: for 24 hours, the same key gives the same outbound.
        """
        text = stated(
            to=to,
            body=body,
            routeIds=_as_list(route_ids),
            clientRef=client_ref,
            idempotencyKey=str(uuid.uuid4()) if idempotency_key is None else idempotency_key,
            ttlSeconds=ttl_seconds,
            failoverOn=None if failover_on is None else _as_list(failover_on),
        )
        return self._session.call("POST", route("sms"), AcceptedText, text)

    def list_suppressions(self, *, page_size: int | None = None) -> Iterator[Suppression]:
        return self._session.pages(route("suppressions"), "suppressions", Suppression, pageSize=page_size)

    def put_suppression(self, number: str) -> Suppression:
        """Suppress a number, given with its country code. No START from it lifts this."""
        return self._session.call("PUT", route("suppressions", number), Suppression)

    def get_suppression(self, number: str) -> Suppression:
        """Raises `NotFound` for a number that is not suppressed."""
        return self._session.get(route("suppressions", number), Suppression)

    def delete_suppression(self, number: str) -> None:
        """Take a number off the list, if it is there. A carrier's own block is not lifted."""
        self._session.delete(route("suppressions", number))

    def list_inbound(
        self, *, route_id: str | None = None, page_size: int | None = None
    ) -> Iterator[InboundText]:
        """Newest first."""
        path = route("inbound")
        return self._session.pages(path, "inbound", InboundText, routeId=route_id, pageSize=page_size)

    def delete_inbound(self, inbound_id: str) -> None:
        """Erase an inbound text. What its keyword did to the suppression list stays."""
        self._session.delete(route("inbound", inbound_id))


def _as_list(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
