"""SendGrid's Event Webhook.

`cryptography` is imported where it is used: it would add to the cold start of every other provider.
"""

from __future__ import annotations

from base64 import b64decode
from functools import lru_cache
from typing import TYPE_CHECKING

from fanlog_service.receipts.providers.adapter import Adapter, ProviderRequest, SigningKey, each, reported
from fanlog_service.receipts.providers.fields import Fields, elements
from fanlog_service.receipts.receipt import Receipt, State

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey

STATES: dict[str, State] = {
    "processed": "sent",
    "deferred": "sent",
    "delivered": "delivered",
    "bounce": "failed",
    "dropped": "failed",
}


class SendGrid(Adapter):
    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ec import ECDSA
        from cryptography.hazmat.primitives.hashes import SHA256

        timestamp = request.headers.get("x-twilio-email-event-webhook-timestamp", "")
        # Nothing separates the timestamp from the body, so it must not be able to take the body's start.
        if not timestamp.isdigit():
            return False
        try:
            signature = b64decode(request.headers.get("x-twilio-email-event-webhook-signature", ""))
            _public_key(key.secret).verify(signature, timestamp.encode() + request.body, ECDSA(SHA256()))
        except (InvalidSignature, ValueError):
            return False
        return True

    def parse(self, request: ProviderRequest) -> list[Receipt]:
        return each(elements(request.body), _of_event)

    def secret_fault(self, secret: str) -> str | None:
        try:
            _public_key(secret)
        except ValueError:
            return "must be SendGrid's verification key: an elliptic-curve public key in base64"
        return None


def _of_event(raw: bytes) -> Receipt:
    fields = Fields.of(raw)
    return reported(
        raw,
        fields.get("sg_message_id"),
        fields.get("event"),
        STATES,
        code=fields.get("status"),
        reason=fields.get("reason", "response", "type"),
        recipient=fields.get("email").lower(),
        event_id=fields.get("sg_event_id"),
    )


@lru_cache(maxsize=256)
def _public_key(secret: str) -> EllipticCurvePublicKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    encoded = "".join(line for line in secret.splitlines() if not line.startswith("-----"))
    try:
        key = load_der_public_key(b64decode(encoded))
    except UnsupportedAlgorithm as error:
        raise ValueError("unsupported key") from error
    if not isinstance(key, EllipticCurvePublicKey):
        raise ValueError("not an elliptic-curve key")
    return key
