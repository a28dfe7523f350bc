"""SNS's subscription attributes: what a request states, and what a subscription reads back as."""

from base64 import b64encode
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import UNSET, Struct, UnsetType

from fanlog_service.accounts.model import Account
from fanlog_service.errors import Invalid, shown
from fanlog_service.filtering.policy import MAX_POLICY_BYTES, Scope
from fanlog_service.ids import account_number
from fanlog_service.sns import delivery_policy
from fanlog_service.sns.query import boolean, document, without_mark
from fanlog_service.subscriptions.endpoints import QUEUE_ARN
from fanlog_service.subscriptions.model import WEBHOOKS, Subscription
from fanlog_service.topics.model import Topic
from fanlog_service.web.model import Model

# A longer one reads back in compact form, since its item has no room for two copies.
MAX_KEPT_FILTER_CHARS = 4096

_SCOPES: dict[str, Scope] = {"MessageAttributes": "attributes", "MessageBody": "body"}
_HIDDEN = "****"
# Each can still be set to nothing, as Terraform does.
_UNSUPPORTED = {
    "SubscriptionRoleArn": "it is for Firehose, which Fanlog does not deliver to",
    "ReplayPolicy": "replay through the JSON API, the command line or the console instead",
}


class _Redrive(Model):
    dead_letter_target_arn: str | None = None


class Stated(Struct):
    """The attributes of one request. None clears one."""

    raw: bool | UnsetType = UNSET
    filter_policy: dict[str, Any] | UnsetType | None = UNSET
    filter_text: str | None = None
    filter_scope: Scope | UnsetType = UNSET
    delivery_policy: str | UnsetType | None = UNSET
    redrive_policy: str | UnsetType | None = UNSET
    redrive_queue: str | None = None

    @classmethod
    def of(cls, attributes: dict[str, str]) -> "Stated":
        stated = cls()
        for name, text in attributes.items():
            value = without_mark(text)
            if name == "RawMessageDelivery":
                stated.raw = boolean(value, name)
            elif name == "FilterPolicy":
                stated.filter_policy = document(value or "{}", dict[str, Any], name, MAX_POLICY_BYTES) or None
                stated.filter_text = value if len(value) <= MAX_KEPT_FILTER_CHARS else None
            elif name == "FilterPolicyScope":
                if value and value not in _SCOPES:
                    raise Invalid(f"{name}: it must be {' or '.join(_SCOPES)}")
                stated.filter_scope = _SCOPES.get(value, "attributes")
            elif name == "DeliveryPolicy":
                delivery_policy.of_subscription(value)
                stated.delivery_policy = value or None
            elif name == "RedrivePolicy":
                stated.redrive_queue = _redrive_queue(value)
                stated.redrive_policy = value if stated.redrive_queue else None
            elif name not in _UNSUPPORTED:
                raise Invalid(f"{shown(name)} is not a subscription attribute that can be set")
            elif value.strip() not in ("", "{}"):
                raise Invalid(f"{name}: {_UNSUPPORTED[name]}")
        return stated

    def check_for(self, protocol: str, fifo: bool, account: Account) -> None:
        if self.delivery_policy and protocol not in WEBHOOKS:
            raise Invalid("DeliveryPolicy: only an http or https subscription takes one")
        if (arn := self.redrive_queue) and arn.endswith(".fifo") != fifo:
            raise Invalid("RedrivePolicy: its queue must be FIFO if the topic is, and only then")
        if arn and not account.owns_queue(arn):
            raise Invalid(
                f"RedrivePolicy: the operator has not listed {arn} as this account's. "
                "Without a RedrivePolicy, dead letters are still kept in Fanlog"
            )

    def differs_from(self, subscription: Subscription) -> str | None:
        """The name of an attribute, other than the filter's, that it has with another value."""
        sns = subscription.sns
        if self.raw not in (UNSET, subscription.policy.raw):
            return "RawMessageDelivery"
        if self.filter_policy is None and subscription.settings.filter_policy:
            return "FilterPolicy"
        if self.redrive_policy is not UNSET and self.redrive_queue != (sns and sns.redrive_queue):
            return "RedrivePolicy"
        if self.delivery_policy is UNSET:
            return None
        wanted, has = map(
            delivery_policy.of_subscription, (self.delivery_policy, sns.delivery_policy if sns else None)
        )
        return None if wanted == has else "DeliveryPolicy"


class Address(NamedTuple):
    """A URL, with any credentials taken out of it. They become a sealed header."""

    url: str
    username: str | None = None
    headers: dict[str, str] | None = None

    @classmethod
    def of(cls, endpoint: str) -> "Address":
        try:
            parts = urlsplit(endpoint)
        except ValueError:
            return cls(endpoint)
        if parts.username is None or parts.scheme not in WEBHOOKS:
            return cls(endpoint)
        credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
        url = endpoint.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
        # With no password, the name is the secret.
        username = parts.username if parts.password else _HIDDEN
        return cls(url, username, {"Authorization": f"Basic {b64encode(credentials).decode()}"})


def endpoint_of(subscription: Subscription) -> str:
    endpoint, username = subscription.endpoint or "", subscription.sns and subscription.sns.username
    return endpoint.replace("://", f"://{username}:{_HIDDEN}@", 1) if username else endpoint


def describe(subscription: Subscription, topic: Topic, topic_arn: str) -> dict[str, str]:
    settings, sns, owner = subscription.settings, subscription.sns, account_number(subscription.account_id)
    attributes = {
        "SubscriptionArn": subscription.arn(topic_arn),
        "TopicArn": topic_arn,
        "Owner": owner,
        "SubscriptionPrincipal": f"arn:{topic_arn.split(':')[1]}:iam::{owner}:root",
        "Protocol": subscription.protocol,
        "Endpoint": endpoint_of(subscription),
        "PendingConfirmation": str(subscription.pending).lower(),
        "ConfirmationWasAuthenticated": str(bool(sns and sns.authenticated)).lower(),
        "RawMessageDelivery": str(subscription.policy.raw).lower(),
    }
    if settings.filter_policy:
        compact, given = msgspec.json.encode(settings.filter_policy), sns and sns.filter_text
        as_given = given and msgspec.json.encode(msgspec.json.decode(given)) == compact
        attributes["FilterPolicy"] = given if given and as_given else compact.decode()
        attributes["FilterPolicyScope"] = next(
            name for name in _SCOPES if _SCOPES[name] == settings.filter_scope
        )
    if sns and sns.delivery_policy:
        attributes["DeliveryPolicy"] = delivery_policy.as_read_back(sns.delivery_policy)
    if sns and sns.redrive_policy:
        attributes["RedrivePolicy"] = sns.redrive_policy
    if subscription.protocol in WEBHOOKS:
        wanted = delivery_policy.effective(
            attributes.get("DeliveryPolicy"), topic.sns_attributes.get("DeliveryPolicy")
        )
        attributes["EffectiveDeliveryPolicy"] = delivery_policy.in_force(subscription.policy, wanted)
    return attributes


def _redrive_queue(value: str) -> str | None:
    arn = document(value or "{}", _Redrive, "RedrivePolicy", 1024).dead_letter_target_arn
    if arn is not None and not QUEUE_ARN.fullmatch(arn):
        raise Invalid("RedrivePolicy.deadLetterTargetArn: it must be an SQS queue's ARN")
    return arn
