"""Delivery receipts of Vonage's SMS API, as a query, a form or JSON."""

import hashlib
import hmac
from typing import get_args

from fanlog_service.receipts.providers.adapter import (
    Adapter,
    ProviderRequest,
    SignatureMethod,
    SigningKey,
    reported,
    same,
)
from fanlog_service.receipts.providers.fields import Fields, Pairs, pairs
from fanlog_service.receipts.receipt import Receipt, State

STATES: dict[str, State] = {
    "accepted": "sent",
    "buffered": "sent",
    "delivered": "delivered",
    "expired": "failed",
    "failed": "failed",
    "rejected": "failed",
}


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
        return [
            reported(
                request.payload,
                fields.get("messageId", "message-id"),
                fields.get("status"),
                STATES,
                code=fields.get("err-code"),
                attempt_id=fields.get("client-ref"),
            )
        ]


def _text(signed: Pairs) -> bytes:
    return "".join(f"&{name}={value.replace('&', '_').replace('=', '_')}" for name, value in signed).encode()


def _sign(text: bytes, secret: str, method: SignatureMethod) -> str:
    if method == "md5hash":
        return hashlib.md5(text + secret.encode()).hexdigest()
    return hmac.digest(secret.encode(), text, method).hex()
