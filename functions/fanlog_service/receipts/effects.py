"""The effects of new facts: notices for the status topic, and counts for a route's quality."""

from collections.abc import Iterable

from msgspec import Struct

from fanlog_service.receipts.ledger import Fact, Outbound, apply
from fanlog_service.receipts.quality import speed
from fanlog_service.receipts.receipt import State
from fanlog_service.web.model import Model


class Notice(Model):
    """The body of a message on a status topic."""

    outbound_id: str
    route_id: str
    client_ref: str | None
    recipient: str | None
    state: State
    reason: str | None
    provider_code: str | None
    conflict: bool
    version: int

    @classmethod
    def of(cls, outbound: Outbound) -> "Notice":
        return cls(
            outbound_id=outbound.id,
            route_id=outbound.route_id,
            client_ref=outbound.identity.client_ref,
            recipient=outbound.identity.recipient,
            state=outbound.state,
            reason=outbound.reason or None,
            provider_code=outbound.code or None,
            conflict=outbound.conflict,
            version=outbound.version,
        )


class Effects(Struct):
    notices: list[Notice] = []
    counts: list[tuple[str, str]] = []
    """A route, and which of its counters rises by one."""


def apply_all(outbound: Outbound | None, facts: Iterable[Fact]) -> tuple[Outbound, Effects]:
    effects = Effects()
    for fact in facts:
        before, outbound = outbound, apply(outbound, fact)
        if before and outbound.version > before.version:
            effects.notices.append(Notice.of(outbound))
        if before and fact.attempt:
            route_id = outbound.attempts[fact.attempt - 1].route_id
            effects.counts += [(route_id, name) for name in _counters(before, outbound, fact)]
    if outbound is None:
        raise ValueError("an outbound starts with a fact")
    return outbound, effects


def _counters(before: Outbound, after: Outbound, fact: Fact) -> list[str]:
    """An attempt counts once, by how it first ended. A refusal of the recipient is not the route's fault."""
    attempt = after.attempts[fact.attempt - 1]
    if fact.outcome == "uncertain":
        return ["uncertain"]
    if fact.outcome == "refused" and fact.state is None:
        return ["throttled" if fact.throttled else "refused"]
    if not attempt.may_have_gone or attempt.was_uncertain or not before.live or after.live:
        return []
    if after.state == "delivered":
        return ["delivered", speed(fact.at - attempt.at)]
    return [after.state]
