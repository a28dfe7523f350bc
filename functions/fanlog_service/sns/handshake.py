"""`ConfirmSubscription` and `Unsubscribe`. Each comes signed, or unsigned as a link from an envelope."""

from contextlib import suppress

from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Forbidden, Invalid, NotFound
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.queues.waking import Waker
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.query import Parameters, boolean
from fanlog_service.sns.replies import Result
from fanlog_service.sns.subscriptions import invite, named_by
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights
from fanlog_service.usecases.handshake import HandshakeUseCases
from fanlog_service.usecases.subscriptions import SubscriptionUseCases


class ConfirmSubscription(Parameters):
    topic_arn: str
    token: str
    authenticate_on_unsubscribe: str = "false"


class Unsubscribe(Parameters):
    subscription_arn: str
    token: str = ""


class HandshakeActions:
    def __init__(self, platform: Platform, reader: LogReader, arns: Arns) -> None:
        self._arns = arns
        self._store = SubscriptionStore(platform)
        self._handshake = HandshakeUseCases(platform, reader)
        self._subscriptions = SubscriptionUseCases(platform, reader)
        self._waker = Waker(platform)

    def confirm(self, caller: Caller | None, request: ConfirmSubscription) -> Result:
        """As in SNS, the token alone decides, whichever topic is named."""
        self._arns.parse(request.topic_arn)
        shut_link = boolean(request.authenticate_on_unsubscribe, "AuthenticateOnUnsubscribe")
        if shut_link and caller is None:
            raise Forbidden("AuthenticateOnUnsubscribe: only a signed request may set it")

        def also(subscription: Subscription, topic: Topic) -> Subscription:
            if (sns := subscription.sns) is None:
                raise NotFound("subscription")
            authenticated, shut = (
                sns.authenticated or bool(caller),
                sns.authenticate_on_unsubscribe or shut_link,
            )
            return subscription.with_settings(
                sns=replace(sns, authenticated=authenticated, authenticate_on_unsubscribe=shut)
            )

        try:
            confirmed = self._handshake.confirm_or_restore(request.token, also)
        except NotFound:
            raise Invalid("Token: it is unknown or expired") from None
        assert confirmed.sns
        return {"SubscriptionArn": confirmed.arn(confirmed.sns.topic_arn)}

    def unsubscribe(self, caller: Caller | None, request: Unsubscribe) -> Result:
        """Its owner deletes it. The link only disables it, so that its backlog and history are not lost."""
        self._arns.parse_subscription(request.subscription_arn)
        if caller is None:
            self._by_link(request)
            return None
        rights.account(caller, "write")
        with suppress(NotFound):
            subscription, _ = named_by(self._arns, self._store, caller, request.subscription_arn)
            self._subscriptions.unsubscribe(caller, subscription.id)
        return None

    def _by_link(self, request: Unsubscribe) -> None:
        earlier_round = 0

        def also(subscription: Subscription, _: Topic) -> Subscription:
            nonlocal earlier_round
            sns, earlier_round = subscription.sns, subscription.confirmation_round
            if sns is None or request.subscription_arn != subscription.arn(sns.topic_arn):
                raise NotFound("subscription")
            return subscription

        try:
            disabled = self._handshake.unsubscribe_restorably(request.token, also)
        except NotFound:
            raise Forbidden("an unsigned Unsubscribe needs the Token of its UnsubscribeURL") from None
        if disabled.confirmation_round > earlier_round:
            invite(self._waker, disabled, "UnsubscribeConfirmation")
