"""The fields of SNS's envelopes, and the text that its signatures cover."""

from typing import Any

from fanlog_service.clock import as_datetime
from fanlog_service.ids import as_uuid, digest
from fanlog_service.messages.model import Content, Message, message_uuid
from fanlog_service.subscriptions.model import Subscription

Envelope = dict[str, Any]

_SIGNED = ("Message", "MessageId", "Subject", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
_SENTENCES = {
    "SubscriptionConfirmation": "You have chosen to subscribe to the topic {topic}.\n"
    "To confirm the subscription, visit the SubscribeURL in this message.",
    "UnsubscribeConfirmation": "You have chosen to deactivate the subscription {subscription}.\n"
    "To restore it, visit the SubscribeURL in this message.",
}


def text_for(content: Content, protocol: str) -> tuple[str | None, str]:
    """The protocol, if it has a text of its own, and the text. Bytes are base64."""
    variants = dict(content.sns.variants or ()) if content.sns else {}
    return (protocol, variants[protocol]) if protocol in variants else (None, content.body)


def notification(message: Message, topic_arn: str, protocol: str) -> Envelope:
    """The part that is the same for every subscriber, on every attempt."""
    subject = message.content.subject
    return {
        "Type": "Notification",
        "MessageId": message_uuid(message.id),
        "TopicArn": topic_arn,
        **({"Subject": subject} if subject else {}),
        "Message": text_for(message.content, protocol)[1],
        "Timestamp": _timestamp(message.published_at),
    }


def confirmation(
    kind: str, subscription: Subscription, topic_arn: str, token: str, public_url: str
) -> Envelope:
    return {
        "Type": kind,
        "MessageId": as_uuid(digest(subscription.id, subscription.confirmation_round, digits=30)),
        "Token": token,
        "TopicArn": topic_arn,
        "Message": _SENTENCES[kind].format(topic=topic_arn, subscription=subscription.arn(topic_arn)),
        "SubscribeURL": f"{public_url}/sns?Action=ConfirmSubscription&TopicArn={topic_arn}&Token={token}",
        "Timestamp": _timestamp(subscription.confirmation_asked_at),
    }


def unsubscribe_url(subscription_arn: str, token: str, public_url: str) -> str:
    """SNS's has no token. An ARN is no secret here, since the topic's owner can list it."""
    return f"{public_url}/sns?Action=Unsubscribe&SubscriptionArn={subscription_arn}&Token={token}"


def signed_text(envelope: Envelope) -> bytes:
    return "".join(f"{name}\n{envelope[name]}\n" for name in _SIGNED if name in envelope).encode()


def _timestamp(seconds: float) -> str:
    return as_datetime(seconds).isoformat(timespec="milliseconds").replace("+00:00", "Z")
