"""Subscribing, and a subscription's attributes."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec import UNSET, Meta
from msgspec.structs import replace

from fanlog_service.accounts.model import Account, Caller
from fanlog_service.accounts.store import AccountStore
from fanlog_service.aws.clients import Incomplete
from fanlog_service.errors import Conflict, Invalid, NotFound, QuotaExceeded, shown
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import DirectInvitation, InvitationType
from fanlog_service.queues.waking import Waker
from fanlog_service.sns import delivery_policy
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.errors import SnsError
from fanlog_service.sns.keys import SigningKeys
from fanlog_service.sns.query import Pair, Parameters, attributes_of, boolean
from fanlog_service.sns.replies import Entries, Result
from fanlog_service.sns.subscription_attributes import Address, Stated, describe
from fanlog_service.sns.topic_policies import with_effective_policy
from fanlog_service.subscriptions.endpoints import check_endpoint
from fanlog_service.subscriptions.model import WEBHOOKS, Protocol, SnsSettings, Subscription, id_in_arn
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import has_unsubscribed
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights
from fanlog_service.usecases.handshake import HandshakeUseCases
from fanlog_service.usecases.subscription_requests import Endpoint, NewSubscription, SubscriptionPatch
from fanlog_service.usecases.subscriptions import SubscriptionUseCases


class Subscribe(Parameters):
    topic_arn: str
    protocol: Annotated[str, Meta(max_length=64)]
    endpoint: Endpoint = ""
    attributes: tuple[Pair, ...] = ()
    return_subscription_arn: str = "false"


class OfSubscription(Parameters):
    subscription_arn: str


class SetSubscriptionAttributes(OfSubscription):
    attribute_name: str
    attribute_value: str = ""


def named_by(arns: Arns, store: SubscriptionStore, caller: Caller, text: str) -> tuple[Subscription, Topic]:
    """The caller's own. It is refused by its ARN, since its id would show that its topic exists."""
    topic_arn, own_part = arns.parse_subscription(text)
    topic = arns.find(caller, topic_arn)
    with suppress(NotFound):
        if subscription_id := topic and id_in_arn(topic.id, own_part):
            return rights.subscription(caller, "read", subscription_id, store)
    raise NotFound("subscription", text)


class SubscriptionActions:
    def __init__(self, platform: Platform, reader: LogReader, arns: Arns, keys: SigningKeys) -> None:
        self._settings = platform.settings
        self._arns = arns
        self._keys = keys
        self._accounts = AccountStore(platform)
        self._store = SubscriptionStore(platform)
        self._subscriptions = SubscriptionUseCases(platform, reader)
        self._handshake = HandshakeUseCases(platform, reader)
        self._waker = Waker(platform)

    def subscribe(self, caller: Caller, request: Subscribe) -> Result:
        account = self._latest(rights.account(caller, "write"))
        topic = self._arns.visible(caller, self._arns.parse(request.topic_arn))
        with_arn = boolean(request.return_subscription_arn, "ReturnSubscriptionArn")
        stated, address = Stated.of(attributes_of(request.attributes)), Address.of(request.endpoint)
        protocol = _protocol(request, topic)
        self._check(stated, protocol, topic.fifo, account)
        listed = protocol == "sqs" and account.owns_queue(address.url)
        sns = SnsSettings(
            self._arns.of(topic.owner_id, topic.name),
            stated.delivery_policy or None,
            stated.redrive_policy or None,
            stated.redrive_queue,
            listed_queue=address.url if listed else None,
            username=address.username,
            authenticated=listed,
            filter_text=stated.filter_text,
        )
        policy = replace(delivery_policy.INITIAL, raw=stated.raw is True)
        if protocol in WEBHOOKS:
            wanted = delivery_policy.effective(
                sns.delivery_policy, topic.sns_attributes.get("DeliveryPolicy")
            )
            policy = delivery_policy.applied(policy, wanted)
            sns = replace(sns, applied_policy=delivery_policy.as_text(wanted))
        new = NewSubscription(
            protocol,
            address.url,
            stated.filter_policy or None,
            stated.filter_scope or None,
            policy,
            headers=address.headers,
        )
        self._keys.provide()
        try:
            subscription = self._new_or_repeated(caller, topic, new, stated, sns)
        except Conflict:
            earlier = self._subscriptions.get_repeated(caller, topic, new, sns)
            if not (earlier and has_unsubscribed(earlier)):
                raise
            # To the caller it is gone, and has no ARN by which it could be changed or deleted.
            self._subscriptions.unsubscribe(caller, earlier.id)
            subscription = self._new_or_repeated(caller, topic, new, stated, sns)
        waiting = subscription.pending or has_unsubscribed(subscription)
        return {
            "SubscriptionArn": "pending confirmation"
            if waiting and not with_arn
            else subscription.arn(sns.topic_arn)
        }

    def get_attributes(self, caller: Caller, request: OfSubscription) -> Result:
        subscription, topic = self._living(caller, request)
        return {
            "Attributes": Entries(describe(subscription, topic, self._arns.of(topic.owner_id, topic.name)))
        }

    def set_attribute(self, caller: Caller, request: SetSubscriptionAttributes) -> Result:
        account = self._latest(rights.account(caller, "write"))
        subscription, _ = self._living(caller, request)
        stated = Stated.of({request.attribute_name: request.attribute_value})
        self._check(stated, subscription.protocol, subscription.fifo, account)
        changes: dict[str, Any] = {}
        if stated.delivery_policy is not UNSET:
            changes |= {"delivery_policy": stated.delivery_policy, "applied_policy": None}
        if stated.redrive_policy is not UNSET:
            changes |= {"redrive_policy": stated.redrive_policy, "redrive_queue": stated.redrive_queue}
        if subscription.sns is None and any(changes.values()):
            raise Invalid(
                f"{request.attribute_name}: this subscription was made through the JSON API; change it there"
            )

        if stated.filter_policy is not UNSET:
            changes["filter_text"] = stated.filter_text

        def also(latest: Subscription, topic: Topic) -> Subscription:
            if latest.sns:
                latest = latest.with_settings(sns=replace(latest.sns, **changes))
            return with_effective_policy(latest, topic) if "delivery_policy" in changes else latest

        raw = UNSET if stated.raw is UNSET else {"raw": stated.raw}
        self._subscriptions.edit(
            caller, subscription.id, SubscriptionPatch(stated.filter_policy, stated.filter_scope, raw), also
        )
        return None

    def _new_or_repeated(
        self, caller: Caller, topic: Topic, new: NewSubscription, stated: Stated, sns: SnsSettings
    ) -> Subscription:
        try:
            info = self._subscriptions.subscribe(caller, topic.id, new, (), sns)
        except QuotaExceeded as error:
            raise SnsError("SubscriptionLimitExceeded", str(error), 403) from None
        subscription = info.subscription
        if info.created:
            # The topic's DeliveryPolicy may have changed meanwhile, and its job have passed this one by.
            return self._store.change(subscription.id, with_effective_policy)
        if name := stated.differs_from(subscription):
            raise Conflict(f"{name}: the subscription already exists with a different value")
        if sns.listed_queue and (subscription.pending or has_unsubscribed(subscription)):
            return self._handshake.confirm_listed_queue(subscription.id)
        if has_unsubscribed(subscription):
            subscription = self._handshake.invite_back(subscription.id)
            invite(self._waker, subscription, "SubscriptionConfirmation")
        return subscription

    def _check(self, stated: Stated, protocol: str, fifo: bool, account: Account) -> None:
        stated.check_for(protocol, fifo, account)
        if stated.redrive_queue:
            check_endpoint("sqs", stated.redrive_queue, self._settings)

    def _living(self, caller: Caller, request: OfSubscription) -> tuple[Subscription, Topic]:
        """To SNS's callers, one whose endpoint has unsubscribed is gone."""
        subscription, topic = named_by(self._arns, self._store, caller, request.subscription_arn)
        if subscription.sns and has_unsubscribed(subscription):
            raise NotFound("subscription", request.subscription_arn)
        return subscription, topic

    def _latest(self, account: Account) -> Account:
        """Not as the caller's key was cached with it, since the operator may just have changed its queues."""
        return self._accounts.account(account.id) or account


def invite(waker: Waker, subscription: Subscription, kind: InvitationType) -> None:
    if not waker.send_directly(subscription.id, DirectInvitation(kind, subscription.confirmation_round)):
        raise Incomplete(f"the {kind} of {subscription.id} could not be passed on")


def _protocol(request: Subscribe, topic: Topic) -> Protocol:
    protocol = request.protocol.lower()
    if protocol not in (*WEBHOOKS, "sqs"):
        raise Invalid(
            f"Protocol: Fanlog delivers to http, https and sqs, and not to {shown(request.protocol)}"
        )
    if protocol == "sqs" and request.endpoint.endswith(".fifo") and not topic.fifo:
        raise Invalid("Endpoint: a FIFO queue cannot subscribe to a standard topic")
    return protocol
