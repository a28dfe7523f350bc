"""An outbound's facts, and the state that they fold into.

`apply` is the only way a state changes, and it reads nothing but the state and one fact. So the stored
projection always equals `fold` of the ledger.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fanlog_service.ids import digest
from fanlog_service.receipts.correlation import Claim
from fanlog_service.receipts.receipt import TERMINAL, Receipt, State

MAX_RECEIPTS = 1000

Source = Literal["registration", "submit", "receipt", "sweeper"]
CarrierOutcome = Literal["registered", "submitting", "accepted", "refused", "uncertain"]

_RANK: dict[State, int] = {"queued": -1, "submitted": 0, "sent": 1, "unknown": 2, "delivered": 3, "failed": 3}


class Identity(Struct, frozen=True, omit_defaults=True):
    outbound_id: str
    account_id: str
    recipient: str | None = None
    client_ref: str | None = None
    created_at: float = 0
    """Missing from what an earlier release stored."""


class Fact(Struct, frozen=True, omit_defaults=True):
    source: Source
    status: str
    at: float
    attempt: int = 1
    """0 if it is about none."""
    state: State | None = None
    """What it reports: of one part if it is a receipt, and otherwise of the whole message."""
    references: tuple[str, ...] = ()
    code: str = ""
    reason: str = ""
    outcome: CarrierOutcome | None = None
    receipt_key: str = ""
    route_id: str = ""
    """With `deadline`, on the fact that queues a text and on each that opens an attempt."""
    deadline: float = 0
    identity: Identity | None = None
    """On the first fact."""
    throttled: bool = False


class CarrierAttempt(Struct, frozen=True, omit_defaults=True):
    route_id: str
    at: float
    deadline: float
    outcome: CarrierOutcome = "registered"
    parts: dict[str, State] = {}
    """By reference."""
    throttled: bool = False
    """It was refused only for the moment, and the next try takes its number."""
    was_uncertain: bool = False

    @property
    def may_have_gone(self) -> bool:
        return self.outcome != "refused"


class Queued(Struct, frozen=True):
    route_id: str
    expires_at: float


class Outbound(Struct, frozen=True, omit_defaults=True):
    identity: Identity
    attempts: tuple[CarrierAttempt, ...] = ()
    state: State = "submitted"
    reason: str = ""
    code: str = ""
    conflict: bool = False
    version: int = 1
    updated_at: float = 0
    length: int = 0
    """How many facts the ledger holds."""
    receipt_keys: tuple[str, ...] = ()
    queued: Queued | None = None
    """Set if it was recorded before any attempt."""
    throttles: int = 0
    abandoned: bool = False
    """It is not to be submitted again, but has not failed: an earlier submit may yet arrive."""

    @property
    def id(self) -> str:
        return self.identity.outbound_id

    @property
    def created_at(self) -> float:
        return self.identity.created_at or self.attempts[0].at

    @property
    def gone(self) -> list[CarrierAttempt]:
        """The attempts that a carrier has or may have. Only `failoverOn` makes them more than one."""
        return [attempt for attempt in self.attempts if attempt.may_have_gone]

    @property
    def route_id(self) -> str:
        """The route that delivered it, or else the latest that may have it, or else the latest tried."""
        delivered = [attempt for attempt in self.attempts if _of_parts(attempt) == "delivered"]
        if attempts := delivered or self.gone or self.attempts:
            return attempts[-1].route_id
        return self.queued.route_id if self.queued else ""

    @property
    def deadline(self) -> float:
        if self.queued and not self.gone:
            return self.queued.expires_at
        return max(attempt.deadline for attempt in self.gone or self.attempts[-1:])

    @property
    def live(self) -> bool:
        """Still waiting to be sent or for a conclusive receipt, and not yet swept."""
        return self.state in ("queued", "submitted", "sent")

    @property
    def next_attempt(self) -> int:
        """The number that a new round of tries starts with."""
        counted = (number for number, attempt in enumerate(self.attempts, 1) if not attempt.throttled)
        return max(counted, default=0) + 1


def fold(facts: Iterable[Fact]) -> Outbound:
    outbound = None
    for fact in facts:
        outbound = apply(outbound, fact)
    if outbound is None:
        raise ValueError("an empty ledger has no state")
    return outbound


def apply(before: Outbound | None, fact: Fact) -> Outbound:
    if before is None:
        if fact.identity is None:
            raise ValueError("a ledger starts with a fact that says whose it is")
        before = Outbound(fact.identity, updated_at=fact.at)
        if fact.state == "queued":
            return replace(before, state="queued", length=1, queued=Queued(fact.route_id, fact.deadline))
    attempts = list(before.attempts)
    if fact.route_id:
        attempts[fact.attempt - 1 :] = [CarrierAttempt(fact.route_id, fact.at, fact.deadline)]
    contradicts = False
    if fact.attempt:
        contradicts = _contradicts(attempts[fact.attempt - 1], fact)
        attempts[fact.attempt - 1] = _advanced(attempts[fact.attempt - 1], fact)
    after = replace(
        before,
        attempts=tuple(attempts),
        length=before.length + 1,
        receipt_keys=(*before.receipt_keys, fact.receipt_key) if fact.receipt_key else before.receipt_keys,
        throttles=before.throttles + fact.throttled,
    )
    if contradicts:
        return replace(after, conflict=True, version=before.version + 1, updated_at=fact.at)
    others_gone = len(after.gone) - (fact.outcome == "accepted")
    if fact.source == "submit" and fact.state == "failed" and others_gone:
        return replace(after, abandoned=True)
    state = _higher(before.state, _reported(after, fact))
    if state == before.state:
        return after
    explained = state in ("failed", "unknown")
    return replace(
        after,
        state=state,
        reason=(fact.reason or fact.status) if explained else "",
        code=fact.code if explained else "",
        version=before.version + 1,
        updated_at=fact.at,
    )


def queued_fact(identity: Identity, route_id: str, expires_at: float) -> Fact:
    at = identity.created_at
    return Fact(
        "registration", "queued", at, 0, "queued", route_id=route_id, deadline=expires_at, identity=identity
    )


def receipt_fact(receipt: Receipt, claim: Claim, received_at: float) -> Fact:
    return Fact(
        "receipt",
        receipt.status,
        received_at,
        claim.attempt,
        receipt.state,
        (claim.reference,),
        receipt.code,
        receipt.reason,
        # Without the status, `delivered` would be a duplicate of `sent`.
        receipt_key=digest(claim.reference, receipt.status, receipt.recipient, receipt.event_id, digits=16),
    )


def is_repeat(outbound: Outbound, fact: Fact) -> bool:
    return fact.receipt_key in outbound.receipt_keys


def has_room(outbound: Outbound, fact: Fact) -> bool:
    """A full ledger still takes the receipt that concludes a part, of which there are few."""
    part = outbound.attempts[fact.attempt - 1].parts.get(fact.references[0])
    concludes = fact.state in TERMINAL and part not in TERMINAL
    return concludes or len(outbound.receipt_keys) < MAX_RECEIPTS


def deadline_fact(outbound: Outbound, now: float) -> Fact | None:
    if not outbound.live or now < outbound.deadline:
        return None
    number = len(outbound.attempts)
    if outbound.queued and not outbound.gone:
        return Fact("sweeper", "failed", now, number, "failed", reason="expired")
    if not outbound.gone:
        # No route ever took it, so there is nothing to be unsure of.
        return Fact("sweeper", "failed", now, number, "failed", reason="refused")
    return Fact("sweeper", "unknown", now, number, "unknown", reason="deadlinePassed")


def _advanced(attempt: CarrierAttempt, fact: Fact) -> CarrierAttempt:
    parts = dict(attempt.parts)
    for reference in fact.references:
        reported = fact.state if fact.source == "receipt" else None
        parts[reference] = _higher(parts.get(reference, "submitted"), reported)
    return replace(
        attempt,
        parts=parts,
        outcome=fact.outcome or attempt.outcome,
        throttled=attempt.throttled or fact.throttled,
        was_uncertain=attempt.was_uncertain or fact.outcome == "uncertain",
    )


def _reported(outbound: Outbound, fact: Fact) -> State | None:
    """What the fact, now that its attempt has it, says of the whole message."""
    if fact.source != "receipt" and (fact.state or fact.outcome in (None, "submitting") or not outbound.gone):
        return fact.state
    states = set(map(_of_parts, outbound.gone))
    if "delivered" in states:
        return "delivered"
    if states == {"failed"}:
        return "failed"
    return "sent" if "sent" in states else "submitted"


def _contradicts(attempt: CarrierAttempt, fact: Fact) -> bool:
    """One part delivered and another failed is no contradiction: the same part must be both."""
    if fact.source != "receipt" or fact.state not in TERMINAL:
        return False
    part = attempt.parts.get(fact.references[0])
    return part in TERMINAL and part != fact.state


def _of_parts(attempt: CarrierAttempt) -> State:
    states = set(attempt.parts.values())
    if "failed" in states:
        return "failed"
    if states == {"delivered"}:
        return "delivered"
    return "submitted" if states <= {"submitted"} else "sent"


def _higher(current: State, reported: State | None) -> State:
    """The terminal states rank alike, so the first to be applied stays."""
    return reported if reported and _RANK[reported] > _RANK[current] else current
