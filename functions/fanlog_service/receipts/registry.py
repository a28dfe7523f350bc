"""Creating outbounds, and giving their attempts the provider's references."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from fanlog_service.aws.table import Write
from fanlog_service.errors import Conflict, Invalid, NotFound, shown
from fanlog_service.ids import digest, new_id
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.correlation import Claim, ClaimKey, ReferenceScheme
from fanlog_service.receipts.ledger import Fact, Identity, Outbound
from fanlog_service.receipts.receipt import State
from fanlog_service.receipts.stores.claims import MAX_CLAIMS, Claims, ClaimStore
from fanlog_service.receipts.stores.outbound import Erased, OutboundStore
from fanlog_service.receipts.submits import SubmitResult
from fanlog_service.topology import OUTBOUND_TABLE

_ID_DIGITS = 24


def random_id(rng: Random) -> str:
    return new_id("out", rng, _ID_DIGITS)


def derived_id(*parts: object) -> str:
    """An outbound's id that a repeat of the same request arrives at too."""
    return f"out_{digest(*parts, digits=_ID_DIGITS)}"


class OutboundRegistry:
    """Writing a claim also releases the receipts that wait for it, through the table's stream."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._retrying = platform.table(OUTBOUND_TABLE).retrying
        self._read_until = platform.table(OUTBOUND_TABLE).read_until
        self._outbound = OutboundStore(platform)
        self._claims = ClaimStore(platform)

    def register(
        self, route: CarrierRoute, references: Sequence[str], recipient: str | None, client_ref: str | None
    ) -> Outbound:
        """Register what a tenant sends by itself. A repeat is known by its references, or else by its
        `client_ref`."""
        if route.provider == "sendgrid" and recipient is None:
            raise Invalid("recipient: a sendgrid route needs it, since one message id covers many recipients")
        wanted = _distinct(route.scheme, references)
        addressee = recipient and route.scheme.addressee(recipient)
        by_client_ref = bool(client_ref and not references)
        fresh_id = random_id(self._platform.rng)

        def is_same(other: Outbound) -> bool:
            known = other.identity
            return (
                set(map(route.scheme.identity, other.attempts[-1].parts)) == wanted
                and (known.recipient and route.scheme.addressee(known.recipient)) == addressee
                and known.client_ref == client_ref
            )

        def attempt() -> Outbound:
            outbound_id, existing = (
                self._derived(route.id, client_ref, addressee) if by_client_ref else (fresh_id, None)
            )
            if existing:
                return existing
            claimed = self._claimed(route, references, recipient)
            holders = self._holders(route, references, recipient, claimed)
            if existing := next((other for _, other in holders if is_same(other)), None):
                return existing
            self._refuse_taken(holders, claimed)
            now = self._platform.clock.now()
            identity = Identity(outbound_id, route.account_id, recipient, client_ref, now)
            fact = Fact(
                "registration",
                "submitted",
                now,
                references=tuple(references),
                route_id=route.id,
                deadline=now + route.settings.receipt_deadline_seconds,
                identity=identity,
            )
            return self._outbound.append(
                None, [fact], *self._claiming(route, identity, fact, fact.deadline, claimed)
            )

        return self._retrying(attempt)

    def set_references(self, route: CarrierRoute, outbound_id: str, references: Sequence[str]) -> Outbound:
        """`references` are all of the message's parts: some may be added, and none taken away."""
        wanted = _distinct(route.scheme, references)

        def attempt() -> Outbound:
            outbound = self._get(outbound_id)
            present = {route.scheme.identity(part) for each in outbound.attempts for part in each.parts}
            if present == wanted:
                return outbound
            if [each.outcome for each in outbound.attempts] != ["registered"]:
                raise Conflict("providerRefs: Fanlog sends this outbound itself, and sets its references")
            if not present < wanted:
                raise Conflict("providerRefs: the outbound has a reference that this list leaves out")
            if outbound.state in ("delivered", "failed"):
                raise Conflict(f"providerRefs: the outbound is already {outbound.state}")
            new = tuple(ref for ref in references if route.scheme.identity(ref) not in present)
            identity = outbound.identity
            claimed = self._claimed(route, new, identity.recipient)
            self._refuse_taken(self._holders(route, new, identity.recipient, claimed), claimed)
            fact = Fact("registration", "referenced", self._platform.clock.now(), references=new)
            claims = self._claiming(route, identity, fact, outbound.deadline, claimed)
            return self._outbound.append(outbound, [fact], *claims)

        return self._retrying(attempt)

    def record_reply(
        self, route: CarrierRoute, outbound_id: str, number: int, reply: SubmitResult
    ) -> Outbound | None:
        """Record how a submit of ours went, unless that is known already.

        A receipt that names the attempt says so too, and may come before the carrier's reply, or alone.
        A reference that is in use cannot be refused here: the message has gone.
        """

        def attempt() -> Outbound | None:
            outbound = self._outbound.get(outbound_id)
            if outbound is None or not 0 < number <= len(outbound.attempts):
                return outbound
            made = outbound.attempts[number - 1]
            if made.route_id != route.id or made.outcome not in {"submitting", "uncertain"} - {reply.outcome}:
                return outbound
            now = self._platform.clock.now()
            references = tuple(dict.fromkeys(reply.references))
            state: State | None = "failed" if reply.fails else None
            fact = Fact(
                "submit",
                reply.outcome,
                now,
                number,
                state,
                references,
                reply.code,
                reply.reason,
                reply.outcome,
                throttled=reply.throttled,
            )
            claims = self._claiming_where_there_is_room(route, outbound.identity, fact, made.deadline)
            return self._outbound.append(outbound, [fact], *claims)

        return self._retrying(attempt)

    def claim_for_erased(
        self, route: CarrierRoute, identity: Identity, number: int, references: Sequence[str]
    ) -> None:
        """It was erased during its submit. Unclaimed, its receipts would keep the number in quarantine."""
        now = self._platform.clock.now()
        fact = Fact("submit", "accepted", now, number, references=tuple(dict.fromkeys(references)))
        deadline = now + route.settings.receipt_deadline_seconds

        def attempt() -> None:
            if claims := self._claiming_where_there_is_room(route, identity, fact, deadline):
                self._platform.table(OUTBOUND_TABLE).write(*claims)

        self._retrying(attempt)

    def _claiming_where_there_is_room(
        self, route: CarrierRoute, identity: Identity, fact: Fact, deadline: float
    ) -> list[Write]:
        claimed = self._claimed(route, fact.references, None)
        roomy = {key: each for key, each in claimed.items() if len(each.remembered(fact.at)) < MAX_CLAIMS}
        return self._claiming(route, identity, fact, deadline, roomy)

    def _derived(self, *request: object) -> tuple[str, Outbound | None]:
        """The id that a repeat of the request arrives at too. That of an erased outbound is not used again,
        since its references still lead to it."""
        outbound_id = derived_id(*request)
        while isinstance(found := self._outbound.get_or_erased(outbound_id), Erased):
            outbound_id = derived_id(outbound_id)
        return outbound_id, found

    def _get(self, outbound_id: str) -> Outbound:
        if outbound := self._outbound.get(outbound_id):
            return outbound
        raise NotFound("outbound", outbound_id)

    def _claimed(
        self, route: CarrierRoute, references: Sequence[str], recipient: str | None
    ) -> dict[ClaimKey, Claims]:
        return self._claims.get_many(route.scheme.key(reference, recipient) for reference in references)

    def _holders(
        self,
        route: CarrierRoute,
        references: Sequence[str],
        recipient: str | None,
        claimed: dict[ClaimKey, Claims],
    ) -> list[tuple[str, Outbound]]:
        """The outbounds that still claim one of `references`, each with that reference."""
        scheme, now = route.scheme, self._platform.clock.now()
        held = [
            (reference, claim.outbound_id)
            for reference in references
            for claim in claimed[scheme.key(reference, recipient)].claims
            if now <= claim.until and scheme.identity(claim.reference) == scheme.identity(reference)
        ]
        wanted = [outbound_id for _, outbound_id in held]
        # A rival's claim can show before the outbound that was written with it.
        outbounds = self._read_until(
            lambda: self._outbound.look_up(wanted), lambda found: found.keys() == set(wanted)
        )
        holders = ((reference, outbounds[outbound_id]) for reference, outbound_id in held)
        return [(reference, holder) for reference, holder in holders if isinstance(holder, Outbound)]

    def _refuse_taken(self, holders: list[tuple[str, Outbound]], claimed: dict[ClaimKey, Claims]) -> None:
        for reference, other in holders:
            if other.live:
                raise Conflict(f"providerRefs: {shown(reference)} belongs to the live outbound {other.id}")
        for key, claims in claimed.items():
            if len(claims.remembered(self._platform.clock.now())) >= MAX_CLAIMS:
                raise Conflict(f"providerRefs: {shown(key.stem)} has been reused {MAX_CLAIMS} times of late")

    def _claiming(
        self,
        route: CarrierRoute,
        identity: Identity,
        fact: Fact,
        deadline: float,
        claimed: dict[ClaimKey, Claims],
    ) -> list[Write]:
        grace = route.settings.reference_grace_seconds
        since, until = fact.at - grace, max(deadline, fact.at) + grace
        new = defaultdict(list)
        for reference in fact.references:
            claim = Claim(reference, identity.outbound_id, fact.attempt, since, until)
            new[route.scheme.key(reference, identity.recipient)].append(claim)
        return [self._claims.adding(claims, new[key]) for key, claims in claimed.items()]


def _distinct(scheme: ReferenceScheme, references: Sequence[str]) -> set[int | str]:
    identities = set(map(scheme.identity, references))
    if len(identities) < len(references):
        raise Invalid("providerRefs: the same reference is given twice")
    return identities
