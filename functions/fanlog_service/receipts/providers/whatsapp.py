"""Status webhooks of the WhatsApp Cloud API."""

import hmac

from fanlog_service.receipts.providers.adapter import (
    Adapter,
    ProviderRequest,
    SigningKey,
    each,
    reported,
    same,
)
from fanlog_service.receipts.providers.fields import Fields, Unreadable, elements, member
from fanlog_service.receipts.receipt import Receipt, State

STATES: dict[str, State] = {
    "sent": "sent",
    "delivered": "delivered",
    # WhatsApp skips `delivered` when the message is read at once.
    "read": "delivered",
    "played": "delivered",
    "failed": "failed",
}


class WhatsApp(Adapter):
    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool:
        expected = "sha256=" + hmac.digest(key.secret.encode(), request.body, "sha256").hex()
        return same(expected, request.headers.get("x-hub-signature-256", "").lower())

    def parse(self, request: ProviderRequest) -> list[Receipt]:
        """Inbound messages and account notices share the URL. They hold no receipt, so they give none."""
        if not (entries := member(request.body, "entry")):
            raise Unreadable
        return [receipt for entry in elements(entries) for receipt in _of_entry(entry)]


def challenge(request: ProviderRequest, verify_token: str) -> str | None:
    """What answers Meta's handshake, if it knows the token."""
    fields = Fields.of(request.query.encode())
    subscribing = fields.get("hub.mode").lower() == "subscribe"
    if subscribing and verify_token and same(verify_token, fields.get("hub.verify_token")):
        return fields.get("hub.challenge")
    return None


def _of_entry(entry: bytes) -> list[Receipt]:
    receipts = []
    try:
        for change in elements(member(entry, "changes")):
            if Fields.of(change).get("field").lower() in ("messages", ""):
                receipts += each(elements(member(member(change, "value"), "statuses")), _of_status)
    except Unreadable:
        receipts.append(Receipt(entry))
    return receipts


def _of_status(raw: bytes) -> Receipt:
    fields = Fields.of(raw)
    first_error = next(iter(elements(member(raw, "errors"))), b"")
    error = Fields.of(first_error)
    return reported(
        raw,
        fields.get("id"),
        fields.get("status"),
        STATES,
        code=error.get("code"),
        reason=_details(first_error) or error.get("title", "message"),
        recipient=fields.get("recipient_participant_id"),
    )


def _details(error: bytes) -> str:
    try:
        return Fields.of(member(error, "error_data")).get("details")
    except Unreadable:
        return ""
