"""Signing SNS's envelopes. No signature covers the subscription, so fan-out makes one for all of them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from fanlog_service.aws.clients import AWS_FAILURES, Incomplete
from fanlog_service.fanout.standard import Batches
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery, SnsSignature
from fanlog_service.sns import envelopes
from fanlog_service.sns.keys import KeyRing, SigningKeys
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

# About a quarter of a CPU-second, for which a topic may hold its stream shard. `push` signs the rest.
SIGNATURES_PER_SLICE = 250


def version_of(topic: Topic | None) -> str:
    return topic.sns_attributes.get("SignatureVersion", "1") if topic else "1"


class EnvelopeSigner:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._keys = SigningKeys(platform)

    def key_ring(self) -> KeyRing:
        if ring := self._keys.current():
            return ring
        raise Incomplete("the stack has no key to sign SNS's envelopes with")

    def sign(self, envelope: envelopes.Envelope, version: str, variant: str | None = None) -> SnsSignature:
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import padding

        ring = self.key_ring()
        key = _loaded(self._platform.vault.open(ring.sealed, ring.key_id))
        algorithm = hashes.SHA1() if version == "1" else hashes.SHA256()
        value = key.sign(envelopes.signed_text(envelope), padding.PKCS1v15(), algorithm)
        return SnsSignature(ring.key_id, version, variant, value)


class FanOutSigner:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._signer = EnvelopeSigner(platform)

    def __call__(self, topic: Topic, batches: Batches) -> Batches:
        signed: dict[tuple[str, str | None], Delivery] = {}

        def of(subscription: Subscription, topic_arn: str, delivery: Delivery) -> Delivery:
            message, protocol = delivery.message, subscription.protocol
            name = message.id, envelopes.text_for(message.content, protocol)[0]
            if name not in signed and len(signed) < SIGNATURES_PER_SLICE:
                envelope = envelopes.notification(message, topic_arn, protocol)
                signed[name] = replace(
                    delivery, signature=self._signer.sign(envelope, version_of(topic), name[1])
                )
            return signed.get(name, delivery)

        def all_of(subscription: Subscription, deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
            if subscription.sns is None or subscription.policy.raw:
                return deliveries
            return [of(subscription, subscription.sns.topic_arn, delivery) for delivery in deliveries]

        try:
            return [(subscription, all_of(subscription, deliveries)) for subscription, deliveries in batches]
        except AWS_FAILURES:
            self._telemetry.log.warning("signing left to push", topic_id=topic.id, exc_info=True)
            return batches


@lru_cache(maxsize=4)
def _loaded(private_key: bytes) -> "RSAPrivateKey":
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    # We made it, and KMS vouches that it is unchanged. Checking it again would take as long as 50 signatures.
    return cast("RSAPrivateKey", load_der_private_key(private_key, None, unsafe_skip_rsa_key_validation=True))
