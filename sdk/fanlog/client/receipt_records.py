"""The replies about routes, outbound messages, quarantine, quality and reports."""

from datetime import date, datetime
from typing import Any

from fanlog.records import Record


class Route(Record, frozen=True, kw_only=True):
    """A route's settings. `signed` says that it has a secret.

    No read returns a secret, so a `receipt_url` that holds a token is given only when the token is made.
    """

    route_id: str
    name: str
    provider: str
    receipt_url: str | None = None
    signed: bool = False
    allowlist: tuple[str, ...] = ()
    url_token: bool = False
    status_topic_id: str | None = None
    receipt_deadline_seconds: int | None = None
    reference_grace_seconds: int | None = None
    send: dict[str, Any] | None = None
    signature_method: str | None = None
    submit_id_base: str | None = None
    receipt_id_base: str | None = None
    inbound_topic_id: str | None = None
    outbound_retention_days: int | None = None
    created_at: datetime | None = None
    quality: "QualityWindow | None" = None
    """The last day's, in a list with `expand`."""

    @property
    def id(self) -> str:
        return self.route_id

    def __repr__(self) -> str:
        # The receipt URL may hold the route's token.
        return f"Route(route_id={self.route_id!r}, name={self.name!r}, provider={self.provider!r})"


class Part(Record, frozen=True):
    provider_ref: str
    state: str


class OutboundAttempt(Record, frozen=True):
    """One hand-over to one route."""

    route_id: str
    outcome: str
    provider_refs: list[str]
    parts: list[Part]
    at: datetime
    deadline: datetime


class LedgerEntry(Record, frozen=True, kw_only=True):
    """`status` is the provider's own word, and `state` is what it means here."""

    sequence: int
    status: str
    state: str | None = None
    source: str
    at: datetime
    attempt: int
    provider_ref: str | None = None
    provider_code: str | None = None
    reason: str | None = None


class Outbound(Record, frozen=True, kw_only=True):
    """One message to one recipient. Only `get_outbound` fills in `ledger`."""

    outbound_id: str
    route_id: str
    client_ref: str | None = None
    recipient: str | None = None
    state: str
    reason: str | None = None
    provider_code: str | None = None
    conflict: bool
    version: int
    attempts: list[OutboundAttempt]
    created_at: datetime
    updated_at: datetime
    ledger: tuple[LedgerEntry, ...] = ()

    @property
    def id(self) -> str:
        return self.outbound_id


class QuarantinedReceipt(Record, frozen=True, kw_only=True):
    receipt_id: str
    reason: str
    received_at: datetime
    provider_ref: str | None = None
    status: str | None = None
    raw: str
    raw_encoding: str | None = None
    piece: int
    pieces: int

    @property
    def id(self) -> str:
        return self.receipt_id


class TimeToDelivery(Record, frozen=True):
    p50: int | None
    p95: int | None


class QualityWindow(Record, frozen=True):
    """The last `seconds`. A rate is None while there is nothing to divide by."""

    seconds: int
    delivered: int
    failed: int
    unknown: int
    refused: int
    receipts: int
    quarantined: int
    delivery_rate: float | None
    unknown_rate: float | None
    quarantine_rate: float | None
    time_to_delivery_seconds: TimeToDelivery
    concluded: int = 0
    """The base of `delivery_rate` and `unknown_rate`. That of `quarantine_rate` is `receipts`."""
    uncertain: int = 0
    """Submits that got a timeout or a 5xx, so that the carrier may or may not have the text."""
    throttled: int = 0
    """Submits that the carrier put off. They are not among the `concluded`."""


class Breaker(Record, frozen=True):
    """While `state` is `open`, texts go to other routes, and one probes this route from `next_probe_at`."""

    state: str
    next_probe_at: datetime | None = None


class RouteQuality(Record, frozen=True):
    route_id: str
    windows: list[QualityWindow]
    breaker: Breaker | None = None
    """None from a stack that has no breakers."""


class ReportDay(Record, frozen=True, kw_only=True):
    """The outbounds of one UTC day to one country, which is None where the recipient is no phone number."""

    date: date
    country: str | None = None
    total: int
    delivered: int
    failed: int
    unknown: int

    @property
    def pending(self) -> int:
        """Those that have not ended yet."""
        return self.total - self.delivered - self.failed - self.unknown


class RouteReport(Record, frozen=True):
    days: list[ReportDay]
    complete: bool = True
    """False for a while after an upgrade of the stack, until earlier outbounds have been counted."""
