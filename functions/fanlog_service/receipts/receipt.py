"""A receipt, in the one form that every provider's is read into."""

from typing import Literal

import msgspec
from msgspec import Struct

State = Literal["queued", "submitted", "sent", "unknown", "delivered", "failed"]
TERMINAL: frozenset[State] = frozenset({"delivered", "failed"})

MAX_REFERENCE_CHARS = 256
MAX_RAW_BYTES = 64 * 1024
MAX_REPLY_CHARS = 10_000


class Reply(Struct, frozen=True, omit_defaults=True):
    """A text that a person sent to the route."""

    reference: str
    sender: str
    to: str
    body: str
    opt_out_type: str = ""
    part: tuple[int, int] | None = None
    """Which part of a long text it is, and of how many, where the provider does not join them."""


class Receipt(Struct, frozen=True, omit_defaults=True):
    """One that names no reference or no status is unparseable, and is only its raw bytes."""

    raw: bytes
    reference: str = ""
    status: str = ""
    """The provider's own word, in lower case."""
    state: State | None = None
    """What the status means. None when it says nothing about delivery, or is not known to us."""
    code: str = ""
    reason: str = ""
    recipient: str = ""
    """Only where one reference covers several recipients."""
    event_id: str = ""
    attempt_id: str = ""
    """Our own name for the attempt, when we sent the message and the provider echoes it."""
    rebased: bool = False
    """The reference comes from SMPP receipt text, which may write it in another base than the submit."""
    piece: tuple[int, int] | None = None
    """Which piece `raw` is, and of how many, when the bytes were too many for one receipt."""
    reply: Reply | None = None
    """Set where the call is an inbound text, and no receipt. It is admitted in the same way."""

    @property
    def readable(self) -> bool:
        return bool(self.reference)


class AdmittedReceipt(Struct, frozen=True):
    """A receipt that was admitted."""

    route_id: str
    receipt: Receipt
    at: float
    position: int = 0
    """Its place in the provider's batch."""


def within_limits(receipt: Receipt) -> list[Receipt]:
    """An unparseable body is kept whole, in pieces. Of a readable one the first piece is enough."""
    if len(receipt.raw) <= MAX_RAW_BYTES:
        return [receipt]
    starts = range(0, len(receipt.raw), MAX_RAW_BYTES)
    return [
        msgspec.structs.replace(receipt, raw=receipt.raw[at : at + MAX_RAW_BYTES], piece=(n, len(starts)))
        for n, at in enumerate(starts[:1] if receipt.readable else starts, 1)
    ]
