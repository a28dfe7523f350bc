"""The interface between the receipts chain and a provider's format."""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from fanlog_service.receipts.providers.fields import (
    MAX_ELEMENTS,
    Fields,
    Pairs,
    Unreadable,
    form_pairs,
    pairs,
    trimmed,
)
from fanlog_service.receipts.receipt import (
    MAX_REFERENCE_CHARS,
    MAX_REPLY_CHARS,
    Receipt,
    Reply,
    State,
    within_limits,
)

Provider = Literal["twilio", "vonage", "whatsapp", "sendgrid", "smpp", "generic"]
SignatureMethod = Literal["md5hash", "md5", "sha1", "sha256", "sha512"]

MAX_WORD_CHARS = 64
MAX_REASON_CHARS = 512


@dataclass
class ProviderRequest:
    """A provider's request, untouched."""

    url: str = ""
    """The public URL without its query. Never rebuilt from a Host header, which a proxy may change."""
    query: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By lower-case name."""
    body: bytes = b""

    @cached_property
    def form(self) -> Pairs:
        """The body as a form. Both verifying and parsing need it, and it is the dearest step of each."""
        return form_pairs(self.body)

    @property
    def payload(self) -> bytes:
        """Where the fields are."""
        return self.body if trimmed(self.body) else self.query.encode()

    def fields(self) -> Fields:
        is_form = trimmed(self.body)[:1] not in (b"", b"{")
        return Fields(self.form) if is_form else Fields.of(self.payload)


class SigningKey(NamedTuple):
    secret: str
    method: SignatureMethod | None = None


class Ack(NamedTuple):
    """The 200 that a provider expects."""

    body: str = ""
    content_type: str = "text/plain; charset=utf-8"


class Adapter(ABC):
    ack: ClassVar[Ack] = Ack()
    reply_ack: ClassVar[Ack] = Ack()
    """For an inbound text."""
    url_fragment: ClassVar[str] = ""

    @abstractmethod
    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool: ...

    @abstractmethod
    def parse(self, request: ProviderRequest) -> list[Receipt]:
        """May raise `Unreadable`."""

    def opted_out(self, receipt: Receipt) -> str | None:
        """If the receipt says that its recipient has opted out: their number, or "" if it gives none."""
        return None

    def secret_fault(self, secret: str) -> str | None:
        """Why `secret` could never verify this provider's signature."""
        return None

    def read(self, request: ProviderRequest) -> list[Receipt]:
        """Every receipt of a call. What cannot be parsed comes back as an unparseable receipt."""
        try:
            receipts = self.parse(request)
            if len(receipts) > MAX_ELEMENTS:
                raise Unreadable
        except Unreadable:
            receipts = [Receipt(request.payload)]
        return [piece for receipt in receipts for piece in within_limits(receipt)]


def reported(
    raw: bytes,
    reference: str,
    status: str,
    states: Mapping[str, State],
    *,
    code: str = "",
    reason: str = "",
    recipient: str = "",
    event_id: str = "",
    attempt_id: str = "",
    rebased: bool = False,
) -> Receipt:
    if not status or not 0 < len(reference) <= MAX_REFERENCE_CHARS:
        return Receipt(raw)
    status = status.lower()[:MAX_WORD_CHARS]
    return Receipt(
        raw,
        reference,
        status,
        states.get(status),
        # Vonage and SMPP write "no error" as zeros.
        code=code[:MAX_WORD_CHARS] if code.strip("0") else "",
        reason=reason[:MAX_REASON_CHARS],
        recipient=recipient[:MAX_REFERENCE_CHARS],
        event_id=event_id[:MAX_REFERENCE_CHARS],
        attempt_id=attempt_id[:MAX_WORD_CHARS],
        rebased=rebased,
    )


def replied(request: ProviderRequest, text_field: str, reply: Reply) -> Receipt:
    """`reply` with its body, which alone of a call's fields is not trimmed."""
    if not 0 < len(reply.reference) <= MAX_REFERENCE_CHARS:
        return Receipt(request.payload)
    body = next((value for name, value in pairs(request.payload) if name.strip().lower() == text_field), "")
    sender, to = reply.sender[:MAX_REFERENCE_CHARS], reply.to[:MAX_REFERENCE_CHARS]
    opt_out_type = reply.opt_out_type[:MAX_WORD_CHARS]
    return Receipt(
        b"", reply=Reply(reply.reference, sender, to, body[:MAX_REPLY_CHARS], opt_out_type, reply.part)
    )


def each(elements: Iterable[bytes], parse: Callable[[bytes], Receipt]) -> list[Receipt]:
    """One bad element of a batch is unparseable alone."""
    receipts = []
    for raw in elements:
        try:
            receipts.append(parse(raw))
        except Unreadable:
            receipts.append(Receipt(raw))
    return receipts


def same(expected: str, given: str) -> bool:
    """Compare in constant time. As bytes, because `compare_digest` refuses text that is not ASCII."""
    return hmac.compare_digest(expected.encode(), given.encode(errors="replace"))
