"""The subscriber's side of a webhook, for any web framework: verify, answer the handshake, and parse."""

import base64
import re
import secrets
from collections.abc import Collection, Mapping
from datetime import datetime

import msgspec
from standardwebhooks import Webhook, WebhookVerificationError

from fanlog.errors import FanlogError
from fanlog.records import Carried, Record
from fanlog.transport import Transport, Urllib3Transport

# The stack waits 5 s for our answer, and the confirmation happens within it.
_CONFIRM_TIMEOUT_SECONDS = 4.0


class Refused(FanlogError):
    """The call must not be acted on. Answer it with `status`."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Notification(Carried, frozen=True, kw_only=True, tag_field="type", tag="Notification"):
    """A verified message. Deduplicate on `webhook_id`: retries and redrives share it; replays do not."""

    webhook_id: str = ""
    topic_id: str
    subscription_id: str
    published_at: datetime
    attempt: int
    partition: int | None = None
    offset: int | None = None
    replay_id: str | None = None
    unsubscribe_url: str | None = None
    test: bool = False
    """Someone asked for a test. It is signed like any other, and reports nothing that happened."""


class Handshake(Record, frozen=True):
    """An answered confirmation request. `confirmed` is false if its token was used or had expired."""

    topic_id: str
    subscription_id: str
    confirmed: bool


class _ConfirmationRequest(Record, frozen=True, tag_field="type", tag="SubscriptionConfirmation"):
    topic_id: str
    subscription_id: str
    confirm_url: str


_ENVELOPE = msgspec.json.Decoder(Notification | _ConfirmationRequest)


def new_secret() -> str:
    """A signing secret to give both the receiver and `subscribe`, so that the first call can be verified."""
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def receive(
    headers: Mapping[str, str],
    body: bytes,
    *,
    secret: str,
    topic_ids: Collection[str],
    stack_url: str,
    transport: Transport | None = None,
) -> Notification | Handshake:
    """Return what a call holds, or raise `Refused`. Pass the body's bytes exactly as they arrived.

    A confirmation request is answered here, by a blocking GET, only for one of `topic_ids` at `stack_url`.
    """
    if isinstance(topic_ids, str):
        raise TypeError(f"topic_ids is a collection of ids: pass [{topic_ids!r}]")
    headers = {name.lower(): value for name, value in headers.items()}
    _verify(headers, body, secret)
    call = _parse(headers, body)
    if call.topic_id not in topic_ids:
        raise Refused(403, "This receiver does not expect that topic")
    if isinstance(call, Notification):
        return msgspec.structs.replace(call, webhook_id=headers["webhook-id"])
    return _confirm(call, stack_url, transport or Urllib3Transport())


def _verify(headers: dict[str, str], body: bytes, secret: str) -> None:
    webhook = Webhook(secret)
    try:
        webhook.verify(body, headers, json_parse=False)
    except (WebhookVerificationError, UnicodeError) as error:
        raise Refused(401, f"The signature was refused: {error}") from error


def _parse(headers: dict[str, str], body: bytes) -> Notification | _ConfirmationRequest:
    try:
        if "fanlog-attributes" in headers:
            return _parse_raw(headers, body)
        call: Notification | _ConfirmationRequest = _ENVELOPE.decode(body)
    except ValueError as error:
        raise Refused(400, f"The call is signed, but is not one of Fanlog's: {error}") from error
    return call


def _parse_raw(headers: dict[str, str], body: bytes) -> Notification:
    """With `raw` delivery, the body is the publisher's own and the rest travels in headers."""
    fields = {
        "messageId": headers.get("fanlog-message-id"),
        "topicId": headers.get("fanlog-topic-id"),
        "subscriptionId": headers.get("fanlog-subscription-id"),
        "publishedAt": headers.get("fanlog-published-at"),
        "attempt": headers.get("fanlog-attempt"),
        "partition": headers.get("fanlog-partition"),
        "offset": headers.get("fanlog-offset"),
        "replayId": headers.get("fanlog-replay-id"),
        "unsubscribeUrl": headers.get("fanlog-unsubscribe-url"),
        "eventType": headers.get("fanlog-event-type"),
        "test": headers.get("fanlog-test", False),
        # The publisher's own text comes as JSON, so that it cannot end its header.
        "attributes": msgspec.json.decode(headers["fanlog-attributes"]),
        "subject": msgspec.json.decode(headers.get("fanlog-subject", "null")),
        "groupId": msgspec.json.decode(headers.get("fanlog-group-id", "null")),
        "clientRef": msgspec.json.decode(headers.get("fanlog-client-ref", "null")),
    }
    try:
        fields["body"] = body.decode()
    except UnicodeDecodeError:
        fields |= {"body": base64.b64encode(body).decode(), "bodyEncoding": "base64"}
    return msgspec.convert(fields, Notification, strict=False)


def _confirm(request: _ConfirmationRequest, stack_url: str, transport: Transport) -> Handshake:
    # The whole URL is matched: a prefix would also admit https://stack.example.evil.example.
    own_url = re.escape(stack_url.rstrip("/") + "/v1/subscriptions/confirm?token=") + r"[A-Za-z0-9_-]+"
    if not re.fullmatch(own_url, request.confirm_url):
        raise Refused(403, "confirmUrl does not lead to the stack that this receiver trusts")
    try:
        status = transport("GET", request.confirm_url, {}, b"", _CONFIRM_TIMEOUT_SECONDS).status
    except (FanlogError, OSError) as error:
        raise Refused(503, "The stack could not be reached to confirm") from error
    if status not in (200, 404):
        raise Refused(503, f"The stack answered the confirmation with {status}")
    return Handshake(request.topic_id, request.subscription_id, confirmed=status == 200)
