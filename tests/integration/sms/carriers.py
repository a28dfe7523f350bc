"""Twilio and Vonage with people behind them. Each call is signed by the provider's own SDK."""

import json
from itertools import count
from urllib.parse import urlencode

from vonage import Auth

from tests.integration.receipts.carriers import SECRET, Carrier

PHONE = "+15555550101"
_references = count()


class Provider(Carrier):
    def __init__(self, stack, endpoint, provider="twilio", send=None, **settings):
        super().__init__(stack, endpoint, provider, **{"secret": SECRET, "urlToken": False} | settings)
        if send:
            self.client.update_route(self.id, send=send)

    def post(self, body, url=None):
        if self.provider == "vonage":
            auth = Auth(api_key="user", signature_secret=SECRET, signature_method="sha256")
            body = dict(body)
            body = urlencode({"sig": auth.sign_params(body), **body})
        return super().post(body, url)

    def reply(self, text, sender=PHONE, reference=None, settle=True, **more):
        """A person texts the route."""
        reference = reference or f"IN{next(_references)}"
        if self.provider == "twilio":
            fields = {
                "MessageSid": reference,
                "SmsStatus": "received",
                "From": sender,
                "To": "+15555550100",
                "Body": text,
            }
        else:
            fields = {
                "messageId": reference,
                "type": "text",
                "msisdn": sender[1:],
                "to": "15555550100",
                "text": text,
            }
        answer = self.post(fields | more)
        assert answer.status == 200, answer.body
        if settle:
            self.stack.settle()
        return answer

    def answers(self, status, body=None):
        self.answer = lambda call: call.reply(status, body=json.dumps(body or {}).encode())

    def refuses(self, code):
        """With one of the provider's own codes."""
        if self.provider == "twilio":
            self.answers(429 if code == 20429 else 400, {"code": code, "message": "refused"})
        else:
            self.answers(200, {"messages": [{"status": str(code), "error-text": "refused"}]})

    @property
    def recipients(self):
        return [fields.get("To") or f"+{fields['to']}" for fields in self.submits]


def number(n):
    return f"+1415555{n:04}"


def posting(stack, *routes, to=PHONE, body="Your code is 424242", **more):
    request = {"to": to, "body": body, "routeIds": [route.id for route in routes]}
    return stack.signed("POST", "/v1/sms", request | more, client=routes[0].client)


def queue(stack, *routes, **options):
    reply = posting(stack, *routes, **options)
    assert reply.status == 202, reply.body
    return reply.json()["outboundId"]


def send(stack, *routes, **options):
    outbound_id = queue(stack, *routes, **options)
    stack.settle()
    return outbound_id


def ending(stack, outbound_id):
    outbound = stack.client.get_outbound(outbound_id)
    return outbound.state, outbound.reason


def source_of(stack, phone=PHONE):
    """Why the number is suppressed, or None."""
    return stack.signed("GET", f"/v1/suppressions/{phone[1:]}").json().get("source")
