"""The `sqs` protocol: a subscriber's own queue, which must let the push function's role send to it."""

from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from fanlog_service.aws.clients import error_code
from fanlog_service.delivery import calls
from fanlog_service.delivery.transport import Outcome
from fanlog_service.delivery.waiting import off_loop
from fanlog_service.ids import digest
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import Secrets

# SQS takes ten attributes, and the signature needs three.
_ATTRIBUTES = (
    "fanlog-type",
    "fanlog-message-id",
    "fanlog-topic-id",
    "fanlog-subscription-id",
    "fanlog-attributes",
    "fanlog-subject",
    "fanlog-body-encoding",
)
_BAD_MESSAGE = ("InvalidMessageContents", "InvalidParameterValue", "MissingParameter")


class SqsTransport:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    async def ask(self, subscription: Subscription, secrets: Secrets) -> Outcome:
        call = calls.confirmation(subscription, secrets, self._platform.settings.public_url)
        return await off_loop(self._platform, lambda: self._send(subscription, secrets, call, call.id, ""))

    async def send(
        self, subscription: Subscription, secrets: Secrets, delivery: Delivery, attempt: int
    ) -> Outcome:
        call = calls.notification(
            subscription, secrets, delivery, attempt, self._platform.settings.public_url
        )
        content = delivery.message.content
        if subscription.policy.raw and content.binary:
            # A queue carries text only.
            call = calls.Call(
                call.id, content.body.encode(), call.headers | {"fanlog-body-encoding": "base64"}
            )
        group = content.group_id or delivery.message.id
        return await off_loop(
            self._platform, lambda: self._send(subscription, secrets, call, group, delivery.run)
        )

    def _send(
        self, subscription: Subscription, secrets: Secrets, call: calls.Call, group: str, run: str
    ) -> Outcome:
        _, partition, _, region, account, name = (subscription.endpoint or "").split(":")
        attributes = {name: call.headers[name] for name in _ATTRIBUTES if name in call.headers}
        attributes |= call.signed(secrets, self._platform.clock.now())
        domain = "amazonaws.com.cn" if partition == "aws-cn" else "amazonaws.com"
        params: dict[str, Any] = {
            "QueueUrl": f"https://sqs.{region}.{domain}/{account}/{name}",
            "MessageBody": call.body.decode(),
            "MessageAttributes": {k: {"DataType": "String", "StringValue": v} for k, v in attributes.items()},
        }
        if name.endswith(".fifo"):
            legal = group.isascii() and group.isprintable() and " " not in group
            params["MessageGroupId"] = group if legal else digest(group)
            params["MessageDeduplicationId"] = digest(subscription.id, call.id, run)
        try:
            self._platform.clients.sqs_in(region).send_message(**params)
        except ClientError as error:
            code = error_code(error)
            # Only the code: AWS's message names the operator's role and account.
            return Outcome(f"SQS refused the message: {code}", final=code in _BAD_MESSAGE)
        except BotoCoreError as error:
            return Outcome(f"SQS could not be reached ({type(error).__name__})")
        return Outcome()
