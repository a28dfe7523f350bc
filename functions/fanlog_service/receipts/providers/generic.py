"""Our own format, for any other provider: JSON that is signed per Standard Webhooks."""

import hmac
from base64 import b64decode, b64encode

from fanlog_service.receipts.providers.adapter import (
    Adapter,
    ProviderRequest,
    SigningKey,
    each,
    reported,
    same,
)
from fanlog_service.receipts.providers.fields import Fields, elements
from fanlog_service.receipts.receipt import Receipt, State

# Not `unknown`: only the sweeper can say that.
STATES: dict[str, State] = {
    "submitted": "submitted",
    "sent": "sent",
    "delivered": "delivered",
    "failed": "failed",
}


class Generic(Adapter):
    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool:
        prefix = f"{request.headers.get('webhook-id', '')}.{request.headers.get('webhook-timestamp', '')}."
        signature = hmac.digest(_key(key.secret), prefix.encode(errors="replace") + request.body, "sha256")
        expected = "v1," + b64encode(signature).decode()
        return any(same(expected, given) for given in request.headers.get("webhook-signature", "").split())

    def parse(self, request: ProviderRequest) -> list[Receipt]:
        return each(elements(request.body), _of_element)

    def secret_fault(self, secret: str) -> str | None:
        try:
            usable = bool(_key(secret))
        except ValueError:
            usable = False
        return None if usable else "must be a Standard Webhooks secret: whsec_ and then base64"


def _of_element(raw: bytes) -> Receipt:
    fields = Fields.of(raw)
    return reported(
        raw,
        fields.get("providerRef"),
        fields.get("status"),
        STATES,
        code=fields.get("providerCode"),
        reason=fields.get("reason"),
    )


def _key(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
