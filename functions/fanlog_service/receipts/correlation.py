"""Which attempt a receipt is about. Where that is not certain, the answer is a reason for quarantine."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from fanlog_service.receipts.providers.adapter import Provider
from fanlog_service.receipts.receipt import Receipt

IdBase = Literal["opaque", "decimal", "hex"]
QuarantineReason = Literal["unknownReference", "ambiguous", "unparseable", "ledgerFull"]

_ATTEMPT_ID = re.compile(r"(out_[0-9a-f]{24})-([0-9]{1,3})")
_DIGITS = {"decimal": (re.compile(r"[0-9]+"), 10), "hex": (re.compile(r"(?:0[xX])?[0-9a-fA-F]+"), 16)}


class Claim(Struct, frozen=True, array_like=True):
    """An attempt's hold on one reference, for the receipts that arrive from `since` to `until`."""

    reference: str
    outbound_id: str
    attempt: int
    since: float
    until: float

    @property
    def attempt_id(self) -> str:
        return attempt_id(self.outbound_id, self.attempt)


class ClaimKey(NamedTuple):
    """Where claims are stored. References that could be the same share a key; a scheme tells them apart.

    No key depends on a setting, so a route's bases can be corrected and its quarantine retried.
    """

    route_id: str
    stem: str
    recipient: str = ""


class ReferenceScheme(NamedTuple):
    """How one route writes its references."""

    route_id: str
    provider: Provider
    submit_base: IdBase = "opaque"
    receipt_base: IdBase = "opaque"

    def key(self, reference: str, recipient: str | None) -> ClaimKey:
        """The key of a reference as the submit gave it."""
        if self.provider == "sendgrid":
            return ClaimKey(self.route_id, reference.partition(".")[0], self.addressee(recipient or ""))
        if self.provider == "smpp":
            return ClaimKey(self.route_id, reference.lower().removeprefix("0x").lstrip("0"))
        return ClaimKey(self.route_id, reference)

    def addressee(self, recipient: str) -> str:
        """What two spellings of one recipient have in common."""
        return recipient.lower() if self.provider == "sendgrid" else recipient

    def key_of(self, receipt: Receipt) -> ClaimKey:
        value = self._reported(receipt)
        if isinstance(value, int):
            value = format(value, "x" if self.submit_base == "hex" else "d")
        return self.key(value, receipt.recipient)

    def identity(self, reference: str) -> int | str:
        """What two references under one key have in common when they are the same."""
        return _value(reference, self.submit_base)

    def names(self, receipt: Receipt, reference: str) -> bool:
        if self.provider == "sendgrid":
            # An event's id is the submit's and then a dotted suffix. Either may hold more dots.
            return f"{receipt.reference}.".startswith(f"{reference}.")
        return self._reported(receipt) == self.identity(reference)

    def _reported(self, receipt: Receipt) -> int | str:
        return _value(receipt.reference, self.receipt_base if receipt.rebased else self.submit_base)


def correlate(
    scheme: ReferenceScheme, receipt: Receipt, received_at: float, claims: Iterable[Claim]
) -> Claim | QuarantineReason:
    """`claims` are those stored under the receipt's key.

    An attempt that has ended still claims its reference, since repeats and contradictions come late. So
    while a reused reference has two claims, nothing says whose a receipt is.
    """
    if not receipt.readable:
        return "unparseable"
    matches = [
        claim
        for claim in claims
        if claim.since <= received_at <= claim.until and scheme.names(receipt, claim.reference)
    ]
    if attempt_named(receipt):
        matches = [claim for claim in matches if claim.attempt_id == receipt.attempt_id]
    if not matches:
        return "unknownReference"
    return matches[0] if len(matches) == 1 else "ambiguous"


def attempt_id(outbound_id: str, number: int) -> str:
    return f"{outbound_id}-{number}"


def attempt_named(receipt: Receipt) -> tuple[str, int] | None:
    """The outbound and attempt number, if the receipt echoes an id that we sent with a submit."""
    found = _ATTEMPT_ID.fullmatch(receipt.attempt_id)
    return (found[1], int(found[2])) if found else None


def _value(reference: str, base: IdBase) -> int | str:
    """A number in the stated base, or else the text. No other base is tried: 12345 is valid in both."""
    if base == "opaque":
        return reference
    digits, radix = _DIGITS[base]
    return int(reference, radix) if digits.fullmatch(reference) else reference
