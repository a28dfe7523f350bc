"""The temporary account. Its removal goes by what exists, so it also finds what a lost reply made."""

import re
import secrets
from contextlib import suppress

from fanlog import errors
from fanlog.check.findings import Failure
from fanlog.check.target import Target
from fanlog.client import Client
from fanlog_service.accounts.model import Account
from fanlog_service.errors import Conflict
from fanlog_service.topology import SUBSCRIBER_TAG

_NAME = re.compile(r"check-fanlog-[0-9a-f]{16}")


def is_temporary(account: Account) -> bool:
    return bool(_NAME.fullmatch(account.name))


class TemporaryAccount:
    def __init__(self, target: Target, left: Account | None = None) -> None:
        """`left` is one that an earlier check could not remove."""
        self._target = target
        self._id = left.id if left else None
        self._client: Client | None = None
        self._may_have_queue = left is not None
        self._secrets: list[str] = []
        self.name = left.name if left else f"check-fanlog-{secrets.token_hex(8)}"
        """Also that of its queue. It has no underscore, so no deployment takes that for one of its own."""
        self.key_id = ""

    def create(self) -> str:
        self._id = self._target.accounts.create_account(self.name).id
        self._client = self._with_new_key(self._id)
        return self._id

    @property
    def client(self) -> Client:
        assert self._client, "the account has not been created"
        return self._client

    def client_with(self, secret: str) -> Client:
        url, region, clock = self._target.api_url, self._target.region, self._target.clock
        return Client(
            url,
            self.key_id,
            secret,
            region,
            transport=self._target.transport,
            clock=clock.now,
            sleep=clock.sleep,
        )

    def create_queue(self) -> str:
        """A subscriber that needs no public endpoint. The tag is what lets `push` send to it."""
        self._may_have_queue = True
        reply = self._target.sqs.create_queue(
            QueueName=self.name, Attributes={"SqsManagedSseEnabled": "true"}, tags={SUBSCRIBER_TAG: "true"}
        )
        self._target.clock.sleep(1)  # SQS asks for this long before a new queue is used.
        return str(reply["QueueUrl"])

    def secret(self, value: str) -> str:
        """Note a value that must never be printed, and return it."""
        self._secrets.append(value)
        return value

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text

    def remove(self) -> None:
        """If this raises, the account remains, so that its name finds whatever else does."""
        try:
            self._remove_queue()
        finally:
            # Even so: a subscription would go on costing money.
            account_id = self._id or self._find_id()
            if account_id:
                self._empty(account_id)
        if account_id:
            self._target.accounts.delete_account(account_id)

    def _find_id(self) -> str | None:
        return next((each.id for each in self._target.accounts.accounts() if each.name == self.name), None)

    def _with_new_key(self, account_id: str) -> Client:
        key = self._target.accounts.create_key(account_id)
        self.key_id = key.access_key_id
        return self.client_with(self.secret(key.secret_access_key))

    def _remove_queue(self) -> None:
        sqs = self._target.sqs
        if self._may_have_queue:
            with suppress(sqs.exceptions.QueueDoesNotExist):
                sqs.delete_queue(QueueUrl=sqs.get_queue_url(QueueName=self.name)["QueueUrl"])

    def _empty(self, account_id: str) -> None:
        with suppress(Conflict):
            # The API may be what is broken, and then nothing was made through it.
            self._target.accounts.require_empty(account_id)
            return
        account = self._target.accounts.account(account_id)
        if account and account.disabled:
            raise Failure(
                f"{self.name} is disabled, so the API refuses to delete what it holds",
                f"Someone disabled it. Enable it first: fanlog admin accounts enable {self.name}",
            )
        client = self._client or self._with_new_key(account_id)
        # Deleting a topic would leave these to a job, which would outlive the account that counts them.
        for subscription in list(client.list_subscriptions()):
            with suppress(errors.NotFound):
                client.unsubscribe(subscription.id)
        for route in list(client.list_routes()):
            # First, because a later clean-up finds outbounds only by the routes that are left.
            _erase_outbounds(client, route.id)
            client.delete_route(route.id)
        for topic in list(client.list_topics()):
            client.purge_topic(topic.id)


def _erase_outbounds(client: Client, route_id: str) -> None:
    # A stack of an earlier release refuses to list them by route, and cannot erase them.
    with suppress(errors.Invalid):
        for outbound in list(client.list_outbound(route_id=route_id)):
            client.delete_outbound(outbound.id)
