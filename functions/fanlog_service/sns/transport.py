"""Sending SNS's envelopes, over HTTP and to SQS."""

from base64 import b64encode
from typing import Any

from fanlog_service.accounts.store import AccountStore
from fanlog_service.cache import MAX_ENTRIES, Cache
from fanlog_service.delivery.blocking import off_loop
from fanlog_service.delivery.payloads import Payload, encode
from fanlog_service.delivery.sqs import legal_group, send_to_queue
from fanlog_service.delivery.transport import ConfirmingTransport, SendResult
from fanlog_service.delivery.webhook import WebhookTransport
from fanlog_service.ids import digest
from fanlog_service.messages.model import TypedAttribute, message_uuid
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery, SnsSignature
from fanlog_service.sns import envelopes
from fanlog_service.sns.envelopes import Envelope
from fanlog_service.sns.keys import certificate_url
from fanlog_service.sns.message_attributes import for_receiver
from fanlog_service.sns.publishing import sequence_number
from fanlog_service.sns.signing import EnvelopeSigner, version_of
from fanlog_service.subscriptions.model import SnsSettings, Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.topics.store import TopicStore

CONTENT_TYPE = "text/plain; charset=UTF-8"
# Some receivers, and their firewalls, know SNS by it.
USER_AGENT = "Amazon Simple Notification Service Agent"
MAX_SQS_ATTRIBUTES = 10
ON_TIME_SECONDS = 30


class ByEnvelope:
    """One protocol's transport, for subscriptions of both kinds."""

    def __init__(self, native: ConfirmingTransport, sns: ConfirmingTransport) -> None:
        self._native = native
        self._sns = sns

    async def request_confirmation(
        self, subscription: Subscription, secrets: SubscriptionSecrets
    ) -> SendResult:
        return await (self._sns if subscription.sns else self._native).request_confirmation(
            subscription, secrets
        )

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult:
        return await (self._sns if subscription.sns else self._native).send(
            subscription, secrets, delivery, attempt
        )


class SnsTransport:
    def __init__(self, platform: Platform, webhook: WebhookTransport) -> None:
        self._platform = platform
        self._webhook = webhook
        self._signer = EnvelopeSigner(platform)
        self._topics = TopicStore(platform)
        self._versions: dict[str, tuple[float, str]] = {}
        self._accounts = Cache(
            AccountStore(platform).account, platform.clock, platform.settings.cache_seconds
        )

    async def request_confirmation(
        self, subscription: Subscription, secrets: SubscriptionSecrets, kind: str = "SubscriptionConfirmation"
    ) -> SendResult:
        topic_arn, public_url = _settings(subscription).topic_arn, self._platform.settings.public_url
        envelope = envelopes.confirmation(kind, subscription, topic_arn, secrets.confirm_token, public_url)
        version = self._version(subscription.topic_id, subscription.confirmation_asked_at)
        body, name = (
            encode(envelope | self._fields(self._signer.sign(envelope, version))),
            envelope["MessageId"],
        )
        if subscription.protocol == "sqs":
            arn = subscription.endpoint or ""
            order = {"MessageGroupId": name, "MessageDeduplicationId": name} if arn.endswith(".fifo") else {}
            params = {"MessageBody": body.decode(), **order}
            return await off_loop(self._platform, lambda: self._to_own_queue(subscription, params))
        headers = _headers(subscription, kind, name)
        if kind == "SubscriptionConfirmation":
            del headers["x-amz-sns-subscription-arn"]
        return await self._webhook.post(subscription, secrets, Payload(name, body, headers))

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult:
        if subscription.protocol == "sqs":
            params = self._for_queue(subscription, secrets, delivery, subscription.endpoint or "")
            if len(params.get("MessageAttributes", ())) > MAX_SQS_ATTRIBUTES:
                return SendResult(f"raw delivery to SQS takes {MAX_SQS_ATTRIBUTES} attributes", final=True)
            return await off_loop(self._platform, lambda: self._to_own_queue(subscription, params))
        headers = _headers(subscription, "Notification", message_uuid(delivery.message.id))
        headers["content-type"] = subscription.policy.content_type or CONTENT_TYPE
        if subscription.policy.raw:
            headers["x-amz-sns-rawdelivery"] = "true"
        body = self._body(subscription, secrets, delivery, raw=subscription.policy.raw)
        return await self._webhook.post(subscription, secrets, Payload(delivery.webhook_id, body, headers))

    def copy_dead_letter(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, arn: str
    ) -> SendResult:
        """As its endpoint would have had it. Where SQS cannot take it raw, it goes in its envelope."""
        if refusal := self._unlisted(subscription, arn):
            return refusal
        result = send_to_queue(self._platform, arn, self._for_queue(subscription, secrets, delivery, arn))
        if result.final and subscription.policy.raw:
            wrapped = self._for_queue(subscription, secrets, delivery, arn, may_be_raw=False)
            return send_to_queue(self._platform, arn, wrapped)
        return result

    def _to_own_queue(self, subscription: Subscription, params: dict[str, Any]) -> SendResult:
        arn = subscription.endpoint or ""
        refusal = self._unlisted(subscription, arn) if arn == _settings(subscription).listed_queue else None
        return refusal or send_to_queue(self._platform, arn, params)

    def _unlisted(self, subscription: Subscription, arn: str) -> SendResult | None:
        """The operator's list stood in for the queue's consent, which ends when the queue leaves it."""
        for fresh in (False, True):
            account = self._accounts.get(subscription.account_id, fresh=fresh)
            if account and account.owns_queue(arn):
                return None
        return SendResult("the operator no longer lists the queue as this account's")

    def _for_queue(
        self,
        subscription: Subscription,
        secrets: SubscriptionSecrets,
        delivery: Delivery,
        arn: str,
        *,
        may_be_raw: bool = True,
    ) -> dict[str, Any]:
        message, raw = delivery.message, subscription.policy.raw and may_be_raw
        content, sns = message.content, message.content.sns
        params: dict[str, Any] = {
            "MessageBody": self._body(subscription, secrets, delivery, raw=raw).decode()
        }
        if raw and (attributes := for_receiver(content)):
            params["MessageAttributes"] = {each.name: _sqs_attribute(each) for each in attributes}
        if arn.endswith(".fifo"):
            params["MessageGroupId"] = legal_group(content.group_id or message.id)
            params["MessageDeduplicationId"] = self._deduplication_id(subscription, delivery, arn)
        elif sns and sns.group_id:
            params["MessageGroupId"] = sns.group_id
        return params

    def _deduplication_id(self, subscription: Subscription, delivery: Delivery, arn: str) -> str:
        """The publisher's, as in SNS, while the message is on time. A late one may reach the queue together
        with a later message that has the same id, or with its own first run, and the queue would drop one."""
        message = delivery.message
        given = message.content.sns and message.content.sns.deduplication_id
        on_time = not delivery.run and self._platform.clock.now() - message.published_at < ON_TIME_SECONDS
        if given and on_time and arn == subscription.endpoint:
            return given
        return digest(subscription.id, message.id, delivery.run)

    def _body(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, *, raw: bool
    ) -> bytes:
        message, topic_arn = delivery.message, _settings(subscription).topic_arn
        if raw:
            return envelopes.text_for(message.content, subscription.protocol)[1].encode()
        envelope = envelopes.notification(message, topic_arn, subscription.protocol)
        if not (subscription.fifo and subscription.protocol == "sqs"):
            envelope |= self._fields(self._signature(subscription, delivery, envelope))
        if subscription.fifo and message.place:
            envelope["SequenceNumber"] = sequence_number(message.place)
        arn, public_url = subscription.arn(topic_arn), self._platform.settings.public_url
        envelope["UnsubscribeURL"] = envelopes.unsubscribe_url(arn, secrets.unsubscribe_token, public_url)
        if attributes := for_receiver(message.content):
            envelope["MessageAttributes"] = {
                a.name: {"Type": a.type, "Value": a.printable} for a in attributes
            }
        return encode(envelope)

    def _signature(self, subscription: Subscription, delivery: Delivery, envelope: Envelope) -> SnsSignature:
        """Fan-out's, unless it made none, or the key or the endpoint's protocol has changed since."""
        message, made = delivery.message, delivery.signature
        variant = envelopes.text_for(message.content, subscription.protocol)[0]
        if made and (made.key_id, made.variant) == (self._signer.key_ring().key_id, variant):
            return made
        return self._signer.sign(
            envelope, self._version(subscription.topic_id, message.published_at), variant
        )

    def _version(self, topic_id: str, since: float) -> str:
        """The topic's `SignatureVersion`, as read after that time and not long ago."""
        now, (read_at, version) = self._platform.clock.now(), self._versions.get(topic_id, (0, ""))
        if read_at <= max(since + 0.001, now - self._platform.settings.cache_seconds):
            if len(self._versions) >= MAX_ENTRIES:
                self._versions.clear()
            version = version_of(self._topics.get(topic_id))
            self._versions[topic_id] = now, version
        return version

    def _fields(self, signature: SnsSignature) -> Envelope:
        return {
            "SignatureVersion": signature.version,
            "Signature": b64encode(signature.value).decode(),
            "SigningCertURL": certificate_url(self._platform.settings.public_url, signature.key_id),
        }


def _settings(subscription: Subscription) -> SnsSettings:
    assert subscription.sns, "only a subscription that was made through SNS's protocol gets its envelopes"
    return subscription.sns


def _headers(subscription: Subscription, kind: str, message_id: str) -> dict[str, str]:
    topic_arn = _settings(subscription).topic_arn
    return {
        "content-type": CONTENT_TYPE,
        "user-agent": USER_AGENT,
        "x-amz-sns-message-type": kind,
        "x-amz-sns-message-id": message_id,
        "x-amz-sns-topic-arn": topic_arn,
        "x-amz-sns-subscription-arn": subscription.arn(topic_arn),
    }


def _sqs_attribute(attribute: TypedAttribute) -> dict[str, Any]:
    value = {"StringValue": attribute.text} if attribute.text else {"BinaryValue": attribute.data}
    return {"DataType": attribute.type, **value}
