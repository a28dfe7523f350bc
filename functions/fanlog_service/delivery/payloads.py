"""The payloads that we send to a subscriber, signed per Standard Webhooks."""

import hmac
import json
from base64 import b64encode
from typing import Literal, NamedTuple

import msgspec

from fanlog_service.clock import as_datetime
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.web.model import Model

JSON = "application/json"


class SubscriptionConfirmation(Model):
    type: Literal["SubscriptionConfirmation"]
    topic_id: str
    subscription_id: str
    confirm_url: str


class Notification(MessageView, kw_only=True):
    type: Literal["Notification"]
    subscription_id: str
    attempt: int
    unsubscribe_url: str
    replay_id: str | msgspec.UnsetType = msgspec.UNSET
    test: bool | msgspec.UnsetType = msgspec.UNSET


class Payload(NamedTuple):
    id: str
    body: bytes
    headers: dict[str, str]

    def signed(self, secrets: SubscriptionSecrets, now: float) -> dict[str, str]:
        """The three headers that a receiver verifies."""
        timestamp = str(int(now))
        content = f"{self.id}.{timestamp}.".encode() + self.body
        signatures = (b64encode(hmac.digest(key, content, "sha256")) for key in secrets.signing_keys(now))
        return {
            "webhook-id": self.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{signature.decode()}" for signature in signatures),
        }


def confirmation(subscription: Subscription, secrets: SubscriptionSecrets, public_url: str) -> Payload:
    url = f"{public_url}/v1/subscriptions/confirm?token={secrets.confirm_token}"
    body = SubscriptionConfirmation("SubscriptionConfirmation", subscription.topic_id, subscription.id, url)
    headers = {"content-type": JSON, "fanlog-type": body.type}
    return Payload(f"{subscription.id}_{subscription.confirmation_round}", msgspec.json.encode(body), headers)


def notification(
    subscription: Subscription,
    secrets: SubscriptionSecrets,
    delivery: Delivery,
    attempt: int,
    public_url: str,
) -> Payload:
    unsubscribe_url = f"{public_url}/v1/subscriptions/unsubscribe?token={secrets.unsubscribe_token}"
    if subscription.policy.raw:
        headers = _raw_headers(subscription, delivery, attempt) | {"fanlog-unsubscribe-url": unsubscribe_url}
        return Payload(delivery.webhook_id, delivery.message.content.payload, headers)
    body = Notification(
        type="Notification",
        subscription_id=subscription.id,
        attempt=attempt,
        unsubscribe_url=unsubscribe_url,
        replay_id=delivery.replay_id or msgspec.UNSET,
        test=delivery.test or msgspec.UNSET,
        **message_fields(delivery.message),
    )
    return Payload(delivery.webhook_id, encode(body), {"content-type": JSON, "fanlog-type": body.type})


def encode(envelope: object) -> bytes:
    # SQS refuses these two characters, which JSON need not escape but may.
    return (
        msgspec.json.encode(envelope)
        .replace(b"\xef\xbf\xbe", b"\\ufffe")
        .replace(b"\xef\xbf\xbf", b"\\uffff")
    )


def _raw_headers(subscription: Subscription, delivery: Delivery, attempt: int) -> dict[str, str]:
    message = delivery.message
    content, place = message.content, message.place
    default_type = "application/octet-stream" if content.binary else "text/plain; charset=utf-8"
    headers = {
        "content-type": subscription.policy.content_type or default_type,
        "fanlog-type": "Notification",
        "fanlog-message-id": message.id,
        "fanlog-topic-id": message.topic_id,
        "fanlog-subscription-id": subscription.id,
        "fanlog-attempt": attempt,
        "fanlog-published-at": as_datetime(message.published_at).isoformat().replace("+00:00", "Z"),
        "fanlog-attributes": _header_json(content.decoded_attributes()),
        "fanlog-subject": None if content.subject is None else _header_json(content.subject),
        "fanlog-group-id": content.group_id and _header_json(content.group_id),
        "fanlog-partition": place and place.partition,
        "fanlog-offset": place and place.offset,
        "fanlog-replay-id": delivery.replay_id,
        "fanlog-test": "true" if delivery.test else None,
        "fanlog-event-type": content.event_type,
        "fanlog-client-ref": content.client_ref and _header_json(content.client_ref),
    }
    return {name: str(value) for name, value in headers.items() if value is not None}


def _header_json(value: object) -> str:
    """JSON in printable ASCII, so that a publisher's text can never end its header."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=True)
