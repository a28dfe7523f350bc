"""What the temporary account tries. Each trial returns a few words on what it saw."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from math import inf
from typing import Any, Protocol, TypeVar

from standardwebhooks import Webhook

from fanlog import errors
from fanlog.check.account import TemporaryAccount
from fanlog.check.findings import Failure
from fanlog.check.target import Target
from fanlog.receiver import new_secret

T = TypeVar("T")

_BODY = "A message from fanlog admin check"
_FIFO_BODIES = ["1", "2", "3", "4", "5"]
# Long enough for the worker that sent the confirmation request to have stopped.
_FALL_ASLEEP_SECONDS = 2
# How long SQS may take to honour a new queue's tag.
_TAG_SECONDS = 60


class Wait(Protocol):
    def __call__(self, look: Callable[[], T | None], missing: str, cause: str) -> T:
        """The first true value of `look()`. If none comes in time, a `Failure` with these words."""


class Trials:
    def __init__(self, target: Target, account: TemporaryAccount, wait: Wait) -> None:
        self._target = target
        self._account = account
        self._wait = wait

    def signed_request(self) -> str:
        self._account.client.get_account()
        try:
            self._account.client_with("not the secret").get_account()
        except errors.Unauthenticated:
            return "accepted, and a wrong signature refused"
        raise Failure("a wrong signature was accepted", "Something in front of the API caches its replies.")

    def publish(self) -> str:
        client = self._account.client
        return client.publish(client.create_topic("standard", partitions=1).id, _BODY).id

    def pull(self) -> str:
        bodies = self._pull("standard", 1, "The message did not get through fanout and sequence to the log.")
        if bodies[0] != _BODY:
            raise Failure(f"the body came back as {bodies[0]!r}", "Something changes requests or replies.")
        return "pulled and acknowledged"

    def fifo_order(self) -> str:
        client = self._account.client
        topic = client.create_topic("fifo", type="fifo", partitions=1)
        for body in [_FIFO_BODIES[0], *_FIFO_BODIES]:
            client.publish(topic.id, body, group_id="group", deduplication_id=body)
        bodies = self._pull("fifo", len(_FIFO_BODIES), "consume cannot read what publish wrote to the log.")
        if bodies != _FIFO_BODIES:
            raise Failure(f"they came as {', '.join(bodies)}", "A bug in Fanlog: please report it.")
        return f"{len(bodies)} messages in order, and a duplicate dropped"

    def receipt(self) -> str:
        client, secret = self._account.client, self._account.secret(new_secret())
        # With no `send`, the route can call no carrier.
        route = client.create_route("check", "generic", secret=secret)
        outbound = client.register_outbound(route.id, provider_refs=["check"])
        self._post_receipt(route.receipt_url or "", secret, {"providerRef": "check", "status": "delivered"})
        self._wait(
            lambda: client.get_outbound(outbound.id).state == "delivered",
            "the outbound did not become delivered",
            "ingest took the receipt, and fold did not apply it.",
        )
        return f"{outbound.id} is delivered"

    def wake_up(self) -> str:
        client, secret = self._account.client, self._account.secret(new_secret())
        queue = self._account.create_queue()
        described = self._target.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])
        topic = client.create_topic("push", partitions=1)
        subscription = client.subscribe(topic.id, described["Attributes"]["QueueArn"], signing_secret=secret)
        self._confirm(subscription.id, queue, secret)
        self._target.clock.sleep(_FALL_ASLEEP_SECONDS)
        started = self._target.clock.now()
        client.publish(topic.id, _BODY)
        self._wait(
            lambda: self._receive(queue, "Notification", secret),
            "the message did not reach the subscriber's queue",
            "fanout did not queue it, or push failed or was throttled. A new account may lack concurrency.",
        )
        return f"delivered {self._target.clock.now() - started:.1f} s after its publish"

    def _pull(self, topic: str, count: int, cause: str) -> list[str]:
        client = self._account.client
        bodies: list[str] = []
        subscription = client.subscribe(topic, start_from="earliest")

        def has_all() -> bool:
            pulled = client.pull(subscription.id, wait_seconds=0)
            bodies.extend(message.body for message in pulled.messages)
            if pulled.ack_token:
                client.ack(subscription.id, self._account.secret(pulled.ack_token))
            return len(bodies) >= count

        self._wait(has_all, "what was published could not be pulled", cause)
        return bodies

    def _post_receipt(self, url: str, secret: str, receipt: dict[str, str]) -> None:
        body, now = json.dumps(receipt), datetime.fromtimestamp(self._target.clock.now(), UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": "check",
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign("check", now, body),
        }
        reply = self._target.transport("POST", url, headers, body.encode(), 30)
        if not 200 <= reply.status < 300:
            text = reply.body[:200].decode(errors="replace")
            raise errors.error_for(reply.status)(
                reply.status, "HttpError", f"the receipt was refused: {text}"
            )

    def _confirm(self, subscription_id: str, queue: str, secret: str) -> None:
        client, clock = self._account.client, self._target.clock
        ask_again_at = clock.now() + _TAG_SECONDS

        def look() -> Any:
            nonlocal ask_again_at
            request = self._receive(queue, "SubscriptionConfirmation", secret)
            if not request and clock.now() >= ask_again_at:
                ask_again_at = inf
                # The service's own retries end before the tag is sure to count, and resume minutes later.
                if client.get_subscription(subscription_id).confirmation_error:
                    client.request_confirmation(subscription_id)
            return request

        try:
            request = self._wait(
                look,
                "no confirmation request reached the subscriber's queue",
                "provision did not make the subscription's own queue, or push failed or was throttled.",
            )
        except Failure as failure:
            # Only now, since a new queue's tag may take a while to count, and the request is retried.
            if refusal := client.get_subscription(subscription_id).confirmation_error:
                cause = "The role of push may not send to a queue that is tagged fanlog-subscriber=true."
                raise Failure(f"{failure}: {refusal}", cause) from failure
            raise
        client.confirm(self._account.secret(request["confirmUrl"].rpartition("token=")[2]))

    def _receive(self, queue: str, kind: str, secret: str) -> Any:
        sqs = self._target.sqs
        # A short poll asks only some of SQS's servers.
        reply = sqs.receive_message(QueueUrl=queue, MessageAttributeNames=["All"], WaitTimeSeconds=1)
        for message in reply.get("Messages", ()):
            sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
            headers = {name: each["StringValue"] for name, each in message["MessageAttributes"].items()}
            signed_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
            signature = Webhook(secret).sign(headers["webhook-id"], signed_at, message["Body"])
            if signature not in headers["webhook-signature"].split():
                raise Failure("a message's signature does not verify", "A bug in Fanlog: please report it.")
            if (payload := json.loads(message["Body"]))["type"] == kind:
                return payload
        return None
