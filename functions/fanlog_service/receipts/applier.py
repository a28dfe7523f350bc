"""Takes each admitted receipt to a ledger or to quarantine, and from quarantine to a ledger.

Every step bears repeating, since a stream may bring a record again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

from fanlog_service.aws.table import chunks
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.correlation import (
    Claim,
    ClaimKey,
    QuarantineReason,
    attempt_named,
    correlate,
)
from fanlog_service.receipts.inbound import InboundRecorder
from fanlog_service.receipts.ledger import Outbound, apply, has_room, is_repeat, receipt_fact
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.receipt import AdmittedReceipt
from fanlog_service.receipts.registry import OutboundRegistry
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.claims import ClaimStore
from fanlog_service.receipts.stores.outbound import MAX_FACTS_PER_APPEND, Erased, OutboundStore
from fanlog_service.receipts.stores.quality import QualityStore
from fanlog_service.receipts.stores.quarantine import Quarantined, QuarantineStore
from fanlog_service.receipts.submits import SubmitResult
from fanlog_service.topology import OUTBOUND_TABLE

_Receipts = list[AdmittedReceipt]


class _Match(NamedTuple):
    admitted: AdmittedReceipt
    claim: Claim


class _Placement(NamedTuple):
    appended: _Receipts
    """Without those that a ledger already had."""
    unplaced: list[Quarantined]


class ReceiptApplier:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._retrying = platform.table(OUTBOUND_TABLE).retrying
        self._routes = CarrierRouteStore(platform).cached()
        self._claims = ClaimStore(platform)
        self._outbound = OutboundStore(platform)
        self._quarantine = QuarantineStore(platform)
        self._quality = QualityStore(platform)
        self._registry = OutboundRegistry(platform)
        self._inbound = InboundRecorder(platform)

    def fold(self, admitted: Sequence[AdmittedReceipt]) -> None:
        # First, since a STOP must not wait for the rest.
        self._record_replies(admitted)
        if receipts := [each for each in admitted if not each.receipt.reply]:
            self._fold(receipts)

    def _record_replies(self, admitted: Sequence[AdmittedReceipt]) -> None:
        """One person's in order, so that two which arrived in the same instant are not swapped."""
        by_sender = defaultdict(list)
        for each in admitted:
            if reply := each.receipt.reply:
                by_sender[reply.sender].append((self._route(each.route_id), reply, each.at))
        self._platform.parallel(
            lambda replies: list(starmap(self._inbound.record_reply, replies)), by_sender.values()
        )

    def _fold(self, receipts: Sequence[AdmittedReceipt]) -> None:
        appended, unplaced = self._place(receipts)
        fresh = self._quarantine.absent(unplaced)
        self._quarantine.add(unplaced)
        # This side writes and then reads the claims; a registration writes and then reads the quarantine.
        # Whichever comes second sees the other.
        quarantined = self.retry(unplaced)
        self._platform.telemetry.alert("ReceiptsFolded", len(receipts) - len(quarantined))
        self._platform.telemetry.alert("ReceiptsQuarantined", len(quarantined))
        # A provider's repeats would skew the shares.
        staying = {entry.id for entry in quarantined}
        self._quality.add(
            [(admitted.route_id, "receipts") for admitted in (*appended, *(x.admitted for x in fresh))]
            + [(entry.admitted.route_id, "quarantined") for entry in fresh if entry.id in staying]
        )

    def release(self, keys: Iterable[ClaimKey]) -> None:
        """Apply the receipts that came before these references were registered."""
        waiting = self._platform.parallel(self._quarantine.waiting_for, dict.fromkeys(keys))
        self.retry([entry for entries in waiting for entry in entries])

    def retry(self, entries: Sequence[Quarantined]) -> list[Quarantined]:
        """Correlate again those whose reference was unknown, and return what stays in quarantine.

        An ambiguous receipt stays so. That one of its claims has since been forgotten proves nothing.
        """
        waiting = [entry for entry in entries if entry.reason == "unknownReference"]
        waiting.sort(key=lambda entry: entry.position)
        # The route may just have been corrected, and nothing would bring these receipts back.
        self._platform.parallel(self._routes.reload, sorted({entry.admitted.route_id for entry in waiting}))
        still = self._place([entry.admitted for entry in waiting]).unplaced
        before, after = {entry.id for entry in waiting}, {entry.id for entry in still}
        self._quarantine.add(entry for entry in still if entry.id not in before)
        self._quarantine.remove(entry for entry in waiting if entry.id not in after)
        return [entry for entry in entries if entry.reason != "unknownReference"] + still

    def _place(self, receipts: Sequence[AdmittedReceipt]) -> _Placement:
        """Append to ledgers what can be."""
        route_ids = sorted({each.route_id for each in receipts})
        routes = dict(zip(route_ids, self._platform.parallel(self._route, route_ids), strict=True))

        def quarantined(admitted: AdmittedReceipt, reason: QuarantineReason) -> Quarantined:
            return Quarantined(admitted, reason, routes[admitted.route_id].scheme.key_of(admitted.receipt))

        appended, unplaced = [], []
        matches = defaultdict(list)
        for admitted, found in zip(receipts, self._correlate(receipts, routes), strict=True):
            if isinstance(found, Claim):
                matches[found.outbound_id].append(_Match(admitted, found))
            else:
                self._record_opt_out(routes[admitted.route_id], admitted, None)
                if found:
                    unplaced.append(quarantined(admitted, found))
        outbounds = self._outbound.look_up(matches)
        for outbound_id, own in matches.items():
            for admitted, _ in own:
                self._record_opt_out(routes[admitted.route_id], admitted, outbounds[outbound_id])
        for added, refused in self._platform.parallel(
            lambda id_: self._append(outbounds[id_], matches[id_]), matches
        ):
            appended += added
            unplaced += [quarantined(admitted, "ledgerFull") for admitted in refused]
        return _Placement(appended, unplaced)

    def _record_opt_out(
        self, route: CarrierRoute, admitted: AdmittedReceipt, known: Outbound | Erased | None
    ) -> None:
        number, at = ADAPTERS[route.provider].opted_out(admitted.receipt), admitted.at
        if number is None:
            return
        if isinstance(known, Outbound):
            number, at = number or known.identity.recipient or "", min(at, known.attempts[-1].at)
        self._inbound.record_opt_out(route, number, at, admitted.receipt.reference)

    def _correlate(
        self, receipts: Sequence[AdmittedReceipt], routes: dict[str, CarrierRoute]
    ) -> list[Claim | QuarantineReason | None]:
        """None for a receipt that names an attempt of an erased outbound."""
        keys = [routes[admitted.route_id].scheme.key_of(admitted.receipt) for admitted in receipts]
        claimed = self._claims.get_many(
            key for key, a in zip(keys, receipts, strict=True) if a.receipt.readable
        )
        found: list[Claim | QuarantineReason | None] = []
        for key, admitted in zip(keys, receipts, strict=True):
            route, receipt = routes[admitted.route_id], admitted.receipt
            result = correlate(
                route.scheme, receipt, admitted.at, claimed[key].claims if receipt.readable else ()
            )
            if result == "unknownReference" and (named := attempt_named(receipt)):
                reply = SubmitResult("accepted", (receipt.reference,))
                if not self._registry.record_reply(route, *named, reply) and self._outbound.get_or_erased(
                    named[0]
                ):
                    found.append(None)
                    continue
                claimed |= self._claims.get_many([key])
                result = correlate(route.scheme, receipt, admitted.at, claimed[key].claims)
            found.append(result)
        return found

    def _append(self, known: Outbound | Erased, matches: Sequence[_Match]) -> tuple[_Receipts, _Receipts]:
        """Returns the receipts that were appended, and those that the ledger has no room for. Those of an
        erased outbound are neither: its tenant chose not to keep them."""
        appended, refused = [], []
        for some in chunks(matches, MAX_FACTS_PER_APPEND):
            known, added, no_room = self._append_some(known, some)
            appended += added
            refused += no_room
        return appended, refused

    def _append_some(
        self, known: Outbound | Erased, matches: Sequence[_Match]
    ) -> tuple[Outbound | Erased, _Receipts, _Receipts]:
        unused = [known]
        outbound_id = matches[0].claim.outbound_id

        def attempt() -> tuple[Outbound | Erased, _Receipts, _Receipts]:
            before = unused.pop() if unused else self._outbound.look_up([outbound_id])[outbound_id]
            if isinstance(before, Erased):
                return before, [], []
            after, facts, added, no_room = before, [], [], []
            for admitted, claim in matches:
                fact = receipt_fact(admitted.receipt, claim, admitted.at)
                if is_repeat(after, fact):
                    continue
                if has_room(after, fact):
                    facts.append(fact)
                    added.append(admitted)
                    after = apply(after, fact)
                else:
                    no_room.append(admitted)
            return (self._outbound.append(before, facts) if facts else before), added, no_room

        return self._retrying(attempt)

    def _route(self, route_id: str) -> CarrierRoute:
        if route := self._routes.get(route_id):
            return route
        raise LookupError(f"a receipt was admitted for {route_id}, which the Control table does not hold")
