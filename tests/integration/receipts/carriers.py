"""The providers' side: calls signed as each provider signs them, and carriers that take submits."""

import hmac
import itertools
import json
from base64 import b64encode
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from standardwebhooks import Webhook
from twilio.request_validator import RequestValidator

SECRET = "whsec_" + b64encode(b"a test secret of 24 bytes").decode()
FORM = {"content-type": "application/x-www-form-urlencoded; charset=UTF-8"}

_SENDGRID_KEY = ec.generate_private_key(ec.SECP256R1())
_SPKI = (serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
CHECKS = {
    "twilio": {"secret": SECRET},
    "whatsapp": {"secret": SECRET},
    "generic": {"secret": SECRET},
    "sendgrid": {"secret": b64encode(_SENDGRID_KEY.public_key().public_bytes(*_SPKI)).decode()},
    "vonage": {"urlToken": True},
    "smpp": {"urlToken": True},
}


class Line:
    """A route, and its provider's way of calling it."""

    def __init__(self, stack, provider, client=None, **settings):
        self.stack, self.provider, self.client = stack, provider, client or stack.client
        self.route = self.client.create_route(provider, provider, settings=CHECKS[provider] | settings)
        self.id = self.route.id
        self.url = self.route.receipt_url.partition("#")[0]

    def register(self, *references, **options):
        return self.client.register_outbound(self.id, provider_refs=references or None, **options).id

    def post(self, body, url=None):
        """Send bytes, text, or fields to be written in the provider's format. Nothing is settled."""
        url = url or self.url
        if not isinstance(body, str | bytes):
            body = urlencode(body) if self.provider in ("twilio", "vonage") else json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        return self.stack.request("POST", url, body, self._signature(url, body))

    def report(self, *bodies):
        """Send each, see it acknowledged, and let it fold."""
        for body in bodies:
            reply = self.post(body)
            assert reply.status == 200, reply.body
            self.stack.settle()

    def quarantine(self):
        return list(self.client.list_quarantine(self.id))

    def _signature(self, url, body):
        if self.provider == "twilio":
            fields = dict(parse_qsl(body.decode(), keep_blank_values=True))
            return FORM | {"X-Twilio-Signature": RequestValidator(SECRET).compute_signature(url, fields)}
        if self.provider == "whatsapp":
            return {"X-Hub-Signature-256": "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()}
        if self.provider == "sendgrid":
            signature = _SENDGRID_KEY.sign(b"1700000000" + body, ec.ECDSA(hashes.SHA256()))
            return {
                "X-Twilio-Email-Event-Webhook-Signature": b64encode(signature).decode(),
                "X-Twilio-Email-Event-Webhook-Timestamp": "1700000000",
            }
        if self.provider == "generic":
            signature = Webhook(SECRET).sign("1", datetime.fromtimestamp(1700000000, UTC), body.decode())
            return {"webhook-id": "1", "webhook-timestamp": "1700000000", "webhook-signature": signature}
        return {}


class Carrier(Line):
    """Twilio or Vonage on loopback. It takes every submit, unless `answer(call)` is set."""

    _numbers = itertools.count()

    def __init__(self, stack, endpoint, provider="twilio", **settings):
        self.endpoint, self.answer, self.submits = endpoint, None, []
        self._unreported = []
        endpoint.respond = self._respond
        names = ("accountSid", "authToken") if provider == "twilio" else ("apiKey", "apiSecret")
        send = dict(zip(names, ("user", "hunter2"), strict=True))
        send |= {"from": "+15555550100", "baseUrl": f"http://127.0.0.1:{endpoint.port}"}
        super().__init__(stack, provider, send=send, **settings)

    def conclude(self, status):
        """Send a receipt for each submit that has had none."""
        while self._unreported:
            reference, fields = self._unreported.pop(0)
            if self.provider == "twilio":
                url = fields["StatusCallback"].partition("#")[0]
                reply = self.post({"MessageSid": reference, "MessageStatus": status}, url)
            else:
                reply = self.post(
                    {"messageId": reference, "status": status, "client-ref": fields["client-ref"]}
                )
            assert reply.status == 200, reply.body

    def forget_last(self):
        """The latest submit never gets a receipt."""
        self._unreported.pop()

    def _respond(self, call):
        fields = dict(parse_qsl(call.body.decode()))
        reference = f"SM{next(self._numbers):032x}"
        self.submits.append(fields)
        self._unreported.append((reference, fields))
        if self.answer:
            self.answer(call)
        if not call.answered:
            taken = {"messages": [{"status": "0", "message-id": reference}]}
            status, body = (201, {"sid": reference}) if self.provider == "twilio" else (200, taken)
            call.reply(status, body=json.dumps(body).encode())


def status(reference, word):
    return {"providerRef": reference, "status": word}


def twilio(word, sid="SM1"):
    return {"MessageSid": sid, "MessageStatus": word}


def whatsapp(*statuses):
    change = {"field": "messages", "value": {"statuses": statuses}}
    return {"object": "whatsapp_business_account", "entry": [{"changes": [change]}]}


def receipts_in(outbound):
    return [entry.status for entry in outbound.ledger if entry.source == "receipt"]


def notices_on(stack, topic_id):
    """Straight from the topic's log."""
    page = stack.signed("GET", f"/v1/topics/{topic_id}/messages?limit=100").json()
    return sorted((json.loads(message["body"]) for message in page["messages"]), key=lambda n: n["version"])
