"""SMPP delivery receipts, as their text or as the Kannel and Jasmin gateways report them."""

import re

from fanlog_service.receipts.providers.adapter import Ack, Adapter, ProviderRequest, SigningKey, reported
from fanlog_service.receipts.providers.fields import Fields, form_pairs, pairs, trimmed
from fanlog_service.receipts.receipt import Receipt, State

STATES: dict[str, State] = {
    "enroute": "sent",
    "acceptd": "sent",
    "acked": "sent",
    "buffred": "sent",
    "bufferd": "sent",
    "delivrd": "delivered",
    "expired": "failed",
    "deleted": "failed",
    "undeliv": "failed",
    "rejectd": "failed",
    "esme_rok": "sent",
    # Some SMSCs write a state's full name.
    "accepted": "sent",
    "delivered": "delivered",
    "undeliverable": "failed",
    "rejected": "failed",
    # Vendors' own words. Not `null` or `unknown`, which say only that no report has come.
    "scheduled": "submitted",
    "failed": "failed",
    "undelivered": "failed",
    "skipped": "failed",
    "nack": "failed",
    "syserr": "failed",
    "nocred": "failed",
    "zerobal": "failed",
    "barred": "failed",
    "barreda": "failed",
    "dnd": "failed",
    "ncpr": "failed",
}

MESSAGE_STATES = {
    "1": "enroute",
    "2": "delivrd",
    "3": "expired",
    "4": "deleted",
    "5": "undeliv",
    "6": "acceptd",
    "7": "unknown",
    "8": "rejectd",
}
KANNEL_TYPES = {
    "1": "delivrd",
    "2": "undeliv",
    "4": "buffred",
    "8": "acceptd",
    "16": "rejectd",
    "32": "enroute",
}

# Receipt text reaches a colon before any character that a form or JSON would have there.
_IS_TEXT = re.compile(rb"[A-Za-z_ ]+:")
_STARTS_AS_TEXT = re.compile(r"id:.*\sstat:", re.IGNORECASE | re.DOTALL)
_FREE_TEXT = re.compile(r"text\s*:|\x00", re.IGNORECASE)
# A value never looks like the next field's name, unless it is a Chinese operator's code, such as MK:0012.
_FIELD = re.compile(
    r"(?<!\S)(id|stat|err):(?:(?=(?-i:[A-Z]{2}):\d{4}\b)|[ \t]?(?!(?:submit|done) date:|[a-z_]+:))(\S+)",
    re.IGNORECASE,
)
# What Kannel gives in place of receipt text when the submit is refused.
_NACK = re.compile(r"NACK/(?:(?P<code>0x[0-9a-f]+|\d+)(?:/|$))?(?P<words>.*)", re.IGNORECASE | re.DOTALL)


class Smpp(Adapter):
    # Jasmin retries without it, and nothing else reads the body.
    ack = Ack("ACK/Jasmin")

    def is_signed(self, request: ProviderRequest, key: SigningKey) -> bool:
        return False

    def secret_fault(self, secret: str) -> str | None:
        return "cannot be used, because SMPP receipts are not signed: set urlToken or allowlist"

    def parse(self, request: ProviderRequest) -> list[Receipt]:
        raw = request.payload
        if _IS_TEXT.match(trimmed(raw)):
            return [_of_text(raw, trimmed(raw).decode(errors="replace"), Fields.of(request.query.encode()))]
        # A gateway that posts its fields may still have been given an id in the URL.
        fields = Fields([*form_pairs(request.query.encode()), *pairs(raw)])
        if fields.get("message_status"):
            return [_of_jasmin(raw, fields)]
        return [_of_text(raw, _text_among(fields), fields)]


def _text_among(fields: Fields) -> str:
    """Whoever writes Kannel's URL names its fields, so receipt text is also known by how it starts."""
    texts = {value for value in fields.values() if _STARTS_AS_TEXT.match(value)}
    return fields.get("receipt") or (texts.pop() if len(texts) == 1 else fields.get("text"))


def _of_text(raw: bytes, text: str, beside: Fields) -> Receipt:
    """What is sent beside the text, by Kannel or from the PDU's optional fields, overrides it."""
    # The text ends with the start of the message itself, which its author could make look like fields.
    inside = Fields(reversed(_FIELD.findall(_FREE_TEXT.split(text, maxsplit=1)[0])))
    # An `id` next to a `stat` is the text's own, taken apart by the sender, and so is in the text's base.
    if beside.get("stat").isalpha() and not beside.get("receipt"):
        inside, as_submitted = beside, beside.get("receipted_message_id")
    else:
        as_submitted = beside.get("receipted_message_id", "id")
    kind, number = beside.get("type"), beside.get("message_state")
    status = KANNEL_TYPES.get(kind) or MESSAGE_STATES.get(number) or inside.get("stat") or kind or number
    code, reason = inside.get("err"), ""
    if STATES.get(status.lower()) == "failed":
        stat = inside.get("stat").lower()
        if refusal := _refusal_among(beside):
            code, reason = refusal["code"] or "", refusal["words"].strip()
        elif stat != status.lower() and STATES.get(stat, "failed") == "failed":
            # Kannel has one number for every failure, and the text says which it was.
            reason = stat
    reference = as_submitted or inside.get("id")
    return reported(raw, reference, status, STATES, code=code, reason=reason, rebased=not as_submitted)


def _refusal_among(fields: Fields) -> re.Match[str] | None:
    """Beside receipt text there is no refusal, so a value that looks like one is the message's own text."""
    if fields.get("stat") or any(map(_STARTS_AS_TEXT.match, fields.values())):
        return None
    return next(filter(None, map(_NACK.match, [fields.get("receipt"), *fields.values()])), None)


def _of_jasmin(raw: bytes, fields: Fields) -> Receipt:
    status, code = fields.get("message_status").lower(), fields.get("err")
    # Any answer to the submit but ESME_ROK is a refusal.
    refusal: dict[str, State] = {status: "failed"} if status.startswith("esme_") else {}
    return reported(
        raw, fields.get("id"), status, refusal | STATES, code="" if code.upper() == "ND" else code
    )
