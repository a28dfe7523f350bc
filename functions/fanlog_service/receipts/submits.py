"""What we ask of Twilio and Vonage to send an SMS, and what their replies mean."""

import re
from base64 import b64encode
from collections.abc import Callable
from typing import Literal, NamedTuple
from urllib.parse import quote, urlencode

from fanlog_service.receipts.providers.adapter import MAX_REASON_CHARS, MAX_WORD_CHARS, Provider
from fanlog_service.receipts.providers.fields import Fields, Unreadable, elements, member
from fanlog_service.receipts.providers.twilio import ATTEMPT_PARAMETER, OPTED_OUT, Twilio
from fanlog_service.receipts.receipt import MAX_REFERENCE_CHARS
from fanlog_service.receipts.segments import count_segments, is_gsm

MAX_TEXT_CHARS = 1600
MAX_PARTS = 40
MAX_VONAGE_CALLBACK_CHARS = 100

_MESSAGING_SERVICE = re.compile(r"MG[0-9a-fA-F]{32}")
# A bad number, a recipient who opted out or is barred, and a country that is closed or suspected of fraud.
# Another route must not be used to get round them.
_TWILIO_RECIPIENT_FAULTS = {"21211", "21265", "21268", "21408", "21614", "21635", "30450", OPTED_OUT}
_VONAGE_RECIPIENT_FAULTS = {"7", "29", "33"}
_TWILIO_THROTTLES = {"20429", "21611"}
_VONAGE_THROTTLES = {"1", "10"}
_TOO_MANY_REQUESTS = 429
_VONAGE_LEAST_TTL_SECONDS = 20


class Sms(NamedTuple):
    recipient: str
    text: str
    attempt_id: str
    receipt_url: str
    """Without a fragment."""
    seconds_left: float | None = None
    """Of its `ttlSeconds`, if it was given any."""


class Sender(NamedTuple):
    username: str
    password: str
    sender: str
    base_url: str | None = None


class Submit(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


class SubmitResult(NamedTuple):
    outcome: Literal["accepted", "refused", "uncertain"]
    """Only after `refused` is it certain that nothing was sent."""
    references: tuple[str, ...] = ()
    code: str = ""
    reason: str = ""
    fails: bool = False
    """The message cannot arrive whole, by this route or another."""
    throttled: bool = False
    opted_out: bool = False
    timed_out: bool = False


class Carrier(NamedTuple):
    submit: Callable[[Sms, Sender], Submit]
    read: Callable[[int, bytes], SubmitResult]


def read_reply(provider: Provider, status: int, body: bytes) -> SubmitResult:
    """A 5xx or a timeout may come from a proxy after the carrier took the message."""
    try:
        reply = CARRIERS[provider].read(status, body)
    except Unreadable:
        reply = SubmitResult("uncertain")
    code, reason = reply.code[:MAX_WORD_CHARS], reply.reason[:MAX_REASON_CHARS]
    if 400 <= status < 500 and status != 408:
        throttled = (reply.throttled or status == _TOO_MANY_REQUESTS) and not reply.fails
        reason = reason or f"HTTP {status}"
        return SubmitResult("refused", (), code, reason, reply.fails, throttled, reply.opted_out)
    usable = len(reply.references) <= MAX_PARTS and all(
        0 < len(reference) <= MAX_REFERENCE_CHARS for reference in reply.references
    )
    if 200 <= status < 300 and usable and reply.outcome != "uncertain":
        return reply._replace(code=code, reason=reason)
    return SubmitResult("uncertain", reason=f"HTTP {status} without a message id")


def _twilio_submit(sms: Sms, sender: Sender) -> Submit:
    base = sender.base_url or "https://api.twilio.com"
    fields = {
        "To": sms.recipient,
        "MessagingServiceSid" if _MESSAGING_SERVICE.fullmatch(sender.sender) else "From": sender.sender,
        "Body": sms.text,
        "StatusCallback": f"{sms.receipt_url}?{ATTEMPT_PARAMETER}={sms.attempt_id}{Twilio.url_fragment}",
    }
    if sms.seconds_left is not None:
        fields["ValidityPeriod"] = str(max(1, int(sms.seconds_left)))
    account = quote(sender.username, safe="")
    return _form(f"{base.rstrip('/')}/2010-04-01/Accounts/{account}/Messages.json", sender, fields)


def _twilio_reply(status: int, body: bytes) -> SubmitResult:
    fields = Fields.of(body)
    if sid := fields.get("sid"):
        return SubmitResult("accepted", (sid,))
    code = fields.get("code")
    fails, throttled = code in _TWILIO_RECIPIENT_FAULTS, code in _TWILIO_THROTTLES
    return SubmitResult("uncertain", (), code, fields.get("message"), fails, throttled, code == OPTED_OUT)


def _vonage_submit(sms: Sms, sender: Sender) -> Submit:
    fields = {
        "from": sender.sender.removeprefix("+"),
        "to": sms.recipient.removeprefix("+"),
        "text": sms.text,
        "type": "text" if is_gsm(sms.text) else "unicode",
        "status-report-req": "true",
    }
    # A receipt that names the attempt is taken to be about the whole message, so only a single part may.
    if count_segments(sms.text) == 1:
        fields["client-ref"] = sms.attempt_id
    if sms.seconds_left is not None:
        fields["ttl"] = str(int(1000 * max(_VONAGE_LEAST_TTL_SECONDS, sms.seconds_left)))
    if len(sms.receipt_url) <= MAX_VONAGE_CALLBACK_CHARS:
        fields["callback"] = sms.receipt_url
    return _form(f"{(sender.base_url or 'https://rest.nexmo.com').rstrip('/')}/sms/json", sender, fields)


def _vonage_reply(status: int, body: bytes) -> SubmitResult:
    """Errors arrive inside a 200, one for each part."""
    parts = [Fields.of(part) for part in elements(member(body, "messages"))]
    if not parts or not all(part.get("status") for part in parts):
        return SubmitResult("uncertain")
    taken = tuple(part.get("message-id") for part in parts if part.get("status") == "0")
    error = next((part for part in parts if part.get("status") != "0"), None)
    if error is None:
        return SubmitResult("accepted", taken)
    code, reason = error.get("status"), error.get("error-text")
    if taken:
        # Sending it again would repeat the parts that went.
        return SubmitResult("accepted", taken, code, reason or "a part was refused", fails=True)
    fails, throttled = code in _VONAGE_RECIPIENT_FAULTS, code in _VONAGE_THROTTLES
    return SubmitResult("refused", (), code, reason or f"status {code}", fails, throttled)


def _form(url: str, sender: Sender, fields: dict[str, str]) -> Submit:
    headers = {
        "authorization": "Basic " + b64encode(f"{sender.username}:{sender.password}".encode()).decode(),
        "content-type": "application/x-www-form-urlencoded",
        "accept": "application/json",
    }
    return Submit(url, headers, urlencode(fields).encode())


CARRIERS: dict[Provider, Carrier] = {
    "twilio": Carrier(_twilio_submit, _twilio_reply),
    "vonage": Carrier(_vonage_submit, _vonage_reply),
}
