"""Delivery receipts and inbound texts of Vonage's SMS API, as a query, a form or JSON."""

import hashlib
import hmac
import re
from typing import get_args

from fanlog_service.receipts.providers.adapter import (
    Adapter,
    ProviderRequest,
    SignatureMethod,
    SigningKey,
    replied,
    reported,
    same,
)
from fanlog_service.receipts.providers.fields import Fields, Pairs, field_of, pairs
from fanlog_service.receipts.receipt import Receipt, Reply, State

STATES: dict[str, State] = {
    "accepted": "sent",
    "buffered": "sent",
    "delivered": "delivered",
    "expired": "failed",
    "failed": "failed",
    "rejected": "failed",
}

# In a receipt. As the status of a submit, 9 says that the account has no balance.
_OPTED_OUT = "9"


class Vonage(Adapter):
    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool:
        sent = pairs(request.payload)
        signature = Fields(sent).get("sig").lower()
        signed = sorted(pair for pair in sent if pair[0].lower() != "sig")
        # Vonage's own SDKs disagree on whether a blank value is signed.
        texts = {_text(signed), _text([pair for pair in signed if pair[1].strip()])}
        methods = (key.method,) if key.method else get_args(SignatureMethod)
        return any(same(_sign(text, key.secret, method), signature) for text in texts for method in methods)

    def parse(self, request: ProviderRequest) -> list[Receipt]:
        fields = request.fields()
        reference = fields.get("messageId", "message-id")
        if fields.get("type", "text") and not fields.get("status", "err-code"):
            reply = Reply(reference, fields.get("msisdn"), fields.get("to"), "", part=_part(fields))
            return [replied(request, "text", reply)]
        return [
            reported(
                request.payload,
                reference,
                fields.get("status"),
                STATES,
                code=fields.get("err-code"),
                attempt_id=fields.get("client-ref"),
            )
        ]

    def opted_out(self, receipt: Receipt) -> str | None:
        stopped = receipt.state == "failed" and receipt.code == _OPTED_OUT
        return field_of(receipt.raw, "msisdn") if stopped else None


def _part(fields: Fields) -> tuple[int, int] | None:
    found = re.fullmatch(
        r"([0-9]{1,3}) ([0-9]{1,3})", f"{fields.get('concat-part')} {fields.get('concat-total')}"
    )
    return (int(found[1]), int(found[2])) if found and int(found[2]) > 1 else None


def _text(signed: Pairs) -> bytes:
    return "".join(f"&{name}={value.replace('&', '_').replace('=', '_')}" for name, value in signed).encode()


def _sign(text: bytes, secret: str, method: SignatureMethod) -> str:
    if method == "md5hash":
        return hashlib.md5(text + secret.encode()).hexdigest()
    return hmac.digest(secret.encode(), text, method).hex()
