"""The `sqs` protocol: a subscriber's own queue, which must let the push function's role send to it."""

from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from fanlog_service.aws.clients import error_code
from fanlog_service.delivery import payloads
from fanlog_service.delivery.blocking import off_loop
from fanlog_service.delivery.transport import SendResult
from fanlog_service.ids import digest
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets

# SQS takes ten attributes, and the signature needs three. So the last of these go only where there is room.
_MAX_ATTRIBUTES = 7
_ATTRIBUTES = (
    "fanlog-type",
    "fanlog-message-id",
    "fanlog-topic-id",
    "fanlog-subscription-id",
    "fanlog-attributes",
    "fanlog-subject",
    "fanlog-body-encoding",
    "fanlog-test",
    "fanlog-event-type",
    "fanlog-client-ref",
)
_BAD_MESSAGE = ("InvalidMessageContents", "InvalidParameterValue", "MissingParameter")


class SqsTransport:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    async def request_confirmation(
        self, subscription: Subscription, secrets: SubscriptionSecrets
    ) -> SendResult:
        payload = payloads.confirmation(subscription, secrets, self._platform.settings.public_url)
        return await off_loop(
            self._platform, lambda: self._send(subscription, secrets, payload, payload.id, "")
        )

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult:
        payload = payloads.notification(
            subscription, secrets, delivery, attempt, self._platform.settings.public_url
        )
        content = delivery.message.content
        if subscription.policy.raw and content.binary:
            # A queue carries text only.
            payload = payloads.Payload(
                payload.id, content.body.encode(), payload.headers | {"fanlog-body-encoding": "base64"}
            )
        group = content.group_id or delivery.message.id
        return await off_loop(
            self._platform, lambda: self._send(subscription, secrets, payload, group, delivery.run)
        )

    def _send(
        self,
        subscription: Subscription,
        secrets: SubscriptionSecrets,
        payload: payloads.Payload,
        group: str,
        run: str,
    ) -> SendResult:
        arn = subscription.endpoint or ""
        present = [name for name in _ATTRIBUTES if name in payload.headers]
        attributes = {name: payload.headers[name] for name in present[:_MAX_ATTRIBUTES]}
        attributes |= payload.signed(secrets, self._platform.clock.now())
        params: dict[str, Any] = {
            "MessageBody": payload.body.decode(),
            "MessageAttributes": {k: {"DataType": "String", "StringValue": v} for k, v in attributes.items()},
        }
        if arn.endswith(".fifo"):
            params["MessageGroupId"] = legal_group(group)
            params["MessageDeduplicationId"] = digest(subscription.id, payload.id, run)
        return send_to_queue(self._platform, arn, params)


def legal_group(group: str) -> str:
    return group if group.isascii() and group.isprintable() and " " not in group else digest(group)


def send_to_queue(platform: Platform, arn: str, params: dict[str, Any]) -> SendResult:
    _, partition, _, region, account, name = arn.split(":")
    domain = "amazonaws.com.cn" if partition == "aws-cn" else "amazonaws.com"
    try:
        platform.clients.sqs_in(region).send_message(
            QueueUrl=f"https://sqs.{region}.{domain}/{account}/{name}", **params
        )
    except ClientError as error:
        code = error_code(error)
        # Only the code: AWS's message names the operator's role and account.
        return SendResult(f"SQS refused the message: {code}", final=code in _BAD_MESSAGE)
    except BotoCoreError as error:
        return SendResult(f"SQS could not be reached ({type(error).__name__})")
    return SendResult()
