"""Twilio's status callbacks and inbound texts."""

import hmac
from base64 import b64encode
from functools import lru_cache
from hashlib import sha256
from urllib.parse import urlsplit

from fanlog_service.receipts.providers.adapter import (
    Ack,
    Adapter,
    ProviderRequest,
    SigningKey,
    replied,
    reported,
    same,
)
from fanlog_service.receipts.providers.fields import Fields, field_of, form_pairs
from fanlog_service.receipts.receipt import Receipt, Reply, State

STATES: dict[str, State] = {
    "accepted": "submitted",
    "scheduled": "submitted",
    "queued": "submitted",
    "sending": "submitted",
    "sent": "sent",
    "partially_delivered": "sent",
    "delivered": "delivered",
    "read": "delivered",
    "undelivered": "failed",
    "failed": "failed",
    "canceled": "failed",
}

ATTEMPT_PARAMETER = "attempt"
OPTED_OUT = "21610"


class Twilio(Adapter):
    # Left to itself, Twilio drops a receipt that is answered with a 5xx.
    url_fragment = "#rc=5&rp=ct,rt,5xx"
    # It would text a plain reply back to the person, and log an error for JSON.
    reply_ack = Ack('<?xml version="1.0" encoding="UTF-8"?><Response/>', "text/xml")

    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool:
        if body_hash := _in_query(request, "bodySHA256"):
            if not same(sha256(request.body).hexdigest(), body_hash.lower()):
                return False
            fields = ""
        else:
            fields = "".join(name + value for name, value in sorted(set(request.form)))
        settings = request.headers.get("x-twilio-webhooks-signature-settings", "")
        algorithm = "sha256" if "HMAC_SHA256" in settings.upper() else "sha1"
        query = f"?{request.query}" if request.query else ""
        return any(
            same(
                b64encode(
                    hmac.digest(key.secret.encode(), (url + query + fields).encode(), algorithm)
                ).decode(),
                request.headers.get("x-twilio-signature", ""),
            )
            for url in _with_and_without_port(request.url)
        )

    def parse(self, request: ProviderRequest) -> list[Receipt]:
        fields = request.fields()
        reference, status = fields.get("MessageSid", "SmsSid"), fields.get("MessageStatus", "SmsStatus")
        if status.lower() == "received":
            reply = Reply(reference, fields.get("From"), fields.get("To"), "", fields.get("OptOutType"))
            return [replied(request, "body", reply)]
        was_read = fields.get("EventType").lower() == "read"
        return [
            reported(
                request.payload,
                reference,
                "read" if was_read else status,
                STATES,
                code=fields.get("ErrorCode"),
                reason=fields.get("ChannelStatusMessage", "ErrorMessage"),
                attempt_id=_in_query(request, ATTEMPT_PARAMETER),
            )
        ]

    def opted_out(self, receipt: Receipt) -> str | None:
        return field_of(receipt.raw, "To") if receipt.code == OPTED_OUT else None


def _in_query(request: ProviderRequest, name: str) -> str:
    return Fields(form_pairs(request.query.encode())).get(name) if request.query else ""


@lru_cache(maxsize=1024)
def _with_and_without_port(url: str) -> tuple[str, str]:
    """Twilio signs either, depending on the product."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return parts._replace(netloc=host).geturl(), parts._replace(netloc=f"{host}:{port}").geturl()
