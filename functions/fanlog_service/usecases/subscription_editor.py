"""Making and changing a subscription's settings, which are checked as a whole."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.store import AccountStore
from fanlog_service.errors import Forbidden, Invalid, NotFound
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.messages.event_types import normalized
from fanlog_service.platform import Platform
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.sms.feedback import route_fault
from fanlog_service.subscriptions.endpoints import check_endpoint, protocol_for
from fanlog_service.subscriptions.model import (
    WEBHOOKS,
    PendingEndpoint,
    SnsSettings,
    Start,
    Subscription,
    SubscriptionSettings,
    new_subscription_id,
)
from fanlog_service.subscriptions.policy import DeliveryPolicy, completed
from fanlog_service.subscriptions.secrets import (
    SubscriptionSecrets,
    merged_headers,
    new_token,
    signing_secret,
)
from fanlog_service.subscriptions.transitions import (
    after_endpoint_confirmed,
    awaits_confirmation,
    in_next_round,
    may_ask_again,
    with_paused,
    with_pending_endpoint,
)
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.usecases.repeats import Stated, require_same
from fanlog_service.usecases.subscription_requests import NewSubscription, RedrivePolicy, SubscriptionPatch
from fanlog_service.web.patch import patched

T = TypeVar("T")

_ONLY_WEBHOOKS_SEND_HEADERS = "headers: only an http or https subscription sends them"


class SubscriptionEditor:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._accounts = AccountStore(platform)
        self._topics = TopicStore(platform)
        self._routes = CarrierRouteStore(platform)

    def draft(
        self, caller: Caller, topic: Topic, wanted: NewSubscription, sns: SnsSettings | None
    ) -> Subscription:
        rng, now = self._platform.rng, self._platform.clock.now()
        by_token = caller.portal is not None
        check_endpoint(wanted.protocol, wanted.endpoint, self._platform.settings, public_only=by_token)
        subscription_id = new_subscription_id(topic.id, rng)
        secrets = SubscriptionSecrets(
            signing=signing_secret(wanted.signing_secret, rng),
            confirm_token=new_token(subscription_id, rng),
            unsubscribe_token=new_token(subscription_id, rng),
            headers=merged_headers({}, wanted.headers or {}),
        )
        draft = Subscription(
            id=subscription_id,
            topic_id=topic.id,
            account_id=caller.account.id,
            guest=not rights.owns(caller, topic),
            fifo=topic.fifo,
            protocol=wanted.protocol,
            endpoint=wanted.endpoint,
            chosen_by_token=by_token,
            external_id=wanted.external_id,
            portal=by_token or bool(wanted.portal),
            created_at=now,
            settings=SubscriptionSettings(
                filter_policy=wanted.filter_policy,
                filter_scope=wanted.filter_scope or "attributes",
                event_types=wanted.event_types,
                policy=wanted.delivery_policy or DeliveryPolicy(),
                dlq=(wanted.redrive_policy or RedrivePolicy()).dlq,
                events_topic_id=wanted.events_topic_id,
                route_ids=wanted.route_ids or (),
                header_names=tuple(secrets.headers),
                confirm_by=wanted.confirm_by or "link",
                sns=sns,
                sealed_secrets=b"",
                sealed_account_key=caller.account.sealed_token_key,
            ),
            confirmation_round=1,
            confirmation_asked_at=now,
            start=Start(wanted.start_from or "latest"),
            mapping="none",
            earlier_dlqs_known=True,
        )
        return self._sealed(self._checked(caller, draft, None), secrets)

    def edited(self, caller: Caller, old: Subscription, patch: SubscriptionPatch) -> Subscription:
        new = old.with_settings(
            filter_policy=_chosen(patch.filter_policy, old.settings.filter_policy),
            filter_scope=_chosen(patch.filter_scope, old.settings.filter_scope) or "attributes",
            event_types=_chosen(patch.event_types, old.settings.event_types),
            policy=patched(old.policy, patch.delivery_policy, "deliveryPolicy"),
            dlq=patched(RedrivePolicy(old.settings.dlq), patch.redrive_policy, "redrivePolicy").dlq,
            events_topic_id=_chosen(patch.events_topic_id, old.settings.events_topic_id),
            route_ids=_chosen(patch.route_ids, old.settings.route_ids),
            confirm_by=_chosen(patch.confirm_by, old.settings.confirm_by) or "link",
        )
        new = replace(new, portal=_chosen(patch.portal, old.portal))
        if caller.portal:
            # A null `deliveryPolicy` would otherwise undo what the owner chose.
            new = new.with_settings(policy=replace(new.policy, max_concurrency=old.policy.max_concurrency))
        if new.settings.dlq != old.settings.dlq:
            new = new.with_earlier_dlqs([old.settings.dlq])
        if patch.paused is not UNSET:
            new = with_paused(new, patch.paused)
        if patch.endpoint is not UNSET:
            new = self._with_endpoint(caller, new, patch.endpoint)
        if not new.portal and new.pending_endpoint and new.pending_endpoint.chosen_by_token:
            # Or the customer could still take over a subscription that has been hidden from them.
            new = self._with_endpoint(caller, new, new.endpoint or "")
        if patch.headers is not UNSET:
            pending_only = patch.endpoint is not UNSET and new.pending_endpoint is not None
            new = self._with_headers(caller, new, patch.headers, pending_only)
        by_reply_now = (old.settings.confirm_by, new.settings.confirm_by) == ("link", "reply")
        if by_reply_now and new.needs_confirming and new.confirmation_round == old.confirmation_round:
            new = self._asked(new)
        return self._checked(caller, new, old.settings)

    def rotated(self, subscription: Subscription, secret: str, expire_old: bool) -> Subscription:
        secrets = self.secrets(subscription).rotated(
            secret, self._platform.clock.now(), expire_old=expire_old
        )
        return self._sealed(subscription, secrets)

    def asked_again(self, subscription: Subscription) -> Subscription:
        allowed = may_ask_again(subscription, self._platform.clock.now())
        return self._asked(subscription) if allowed else subscription

    def endpoint_confirmed(self, subscription: Subscription) -> Subscription:
        if subscription.pending_endpoint:
            # The old endpoint has seen the unsubscribe token, and may be in other hands now.
            token = new_token(subscription.id, self._platform.rng)
            secrets = replace(self.secrets(subscription).at_pending_endpoint(), unsubscribe_token=token)
            subscription = self._sealed(subscription, secrets)
        return after_endpoint_confirmed(subscription)

    def with_new_token(self, subscription: Subscription) -> Subscription:
        """In a new round, which the token lasts for."""
        secrets = replace(
            self.secrets(subscription), confirm_token=new_token(subscription.id, self._platform.rng)
        )
        return in_next_round(self._sealed(subscription, secrets), self._platform.clock.now())

    def _asked(self, subscription: Subscription) -> Subscription:
        now = self._platform.clock.now()
        if awaits_confirmation(subscription, now):
            return in_next_round(subscription, now)
        return self.with_new_token(subscription)

    def _with_endpoint(self, caller: Caller, subscription: Subscription, endpoint: str) -> Subscription:
        by_token, pending = caller.portal is not None, None
        if endpoint != subscription.endpoint:
            protocol = protocol_for(endpoint, subscription.protocol)
            check_endpoint(protocol, endpoint, self._platform.settings, public_only=by_token)
            pending = PendingEndpoint(protocol, endpoint, chosen_by_token=by_token)
        if pending == subscription.pending_endpoint:
            return self.asked_again(subscription) if pending else subscription
        secrets = self.secrets(subscription)
        # The headers may be the owner's credentials, which a token could otherwise send to itself.
        headers = {} if by_token else secrets.headers
        token = new_token(subscription.id, self._platform.rng)
        secrets = replace(secrets, confirm_token=token, pending_headers=headers if pending else None)
        return with_pending_endpoint(self._sealed(subscription, secrets), pending, self._platform.clock.now())

    def _with_headers(
        self,
        caller: Caller,
        subscription: Subscription,
        patch: Mapping[str, str | None] | None,
        pending_only: bool,
    ) -> Subscription:
        def merged(headers: dict[str, str] | None) -> dict[str, str]:
            return {} if patch is None else merged_headers(headers or {}, patch)

        secrets, pending = self.secrets(subscription), subscription.pending_endpoint
        if not pending_only:
            secrets = replace(secrets, headers=merged(secrets.headers))
        # The owner means its headers for the endpoint that it knows, not for one that a token has chosen.
        if pending and (caller.portal or not pending.chosen_by_token):
            secrets = replace(secrets, pending_headers=merged(secrets.pending_headers))
            if secrets.pending_headers and pending.protocol not in WEBHOOKS:
                raise Invalid(_ONLY_WEBHOOKS_SEND_HEADERS)
        return self._sealed(subscription, secrets)

    def require_repeat(self, existing: Subscription, wanted: NewSubscription, stated: Stated) -> None:
        settings, secrets = existing.settings, self.secrets(existing)
        actual = replace(
            wanted,
            filter_policy=settings.filter_policy,
            filter_scope=settings.filter_scope,
            delivery_policy=settings.policy,
            redrive_policy=RedrivePolicy(settings.dlq),
            start_from=existing.start.position,
            signing_secret=secrets.signing,
            headers=_lower_case(secrets.headers),
            events_topic_id=settings.events_topic_id,
            route_ids=settings.route_ids,
            event_types=normalized(settings.event_types),
            confirm_by=settings.confirm_by,
            portal=existing.portal,
        )
        wanted = replace(
            wanted,
            headers=wanted.headers and _lower_case(wanted.headers),
            event_types=normalized(wanted.event_types),
        )
        require_same(wanted, actual, "the subscription", stated)

    def secrets(self, subscription: Subscription) -> SubscriptionSecrets:
        return SubscriptionSecrets.open(self._platform.vault, subscription)

    def _sealed(self, subscription: Subscription, secrets: SubscriptionSecrets) -> Subscription:
        key = subscription.settings.sealed_account_key or self._sealed_key_of(subscription.account_id)
        return secrets.sealed_into(subscription, self._platform.vault, key, self._platform.rng)

    def _sealed_key_of(self, account_id: str) -> bytes:
        account = self._accounts.account(account_id)
        if account is None:
            raise NotFound("account", account_id)
        return account.sealed_token_key

    def _checked(
        self, caller: Caller, new: Subscription, before: SubscriptionSettings | None
    ) -> Subscription:
        """Other resources are looked at only where they change, so a deleted one blocks no other edit."""
        settings = new.settings
        try:
            settings.parsed_filter()
        except InvalidPolicy as error:
            raise Invalid(str(error)) from None
        if settings.header_names and new.protocol not in WEBHOOKS:
            raise Invalid(_ONLY_WEBHOOKS_SEND_HEADERS)
        if new.portal and new.sns:
            raise Invalid("portal: its pages describe Fanlog's envelopes, and this subscription gets SNS's")
        if new.portal and (new.guest or new.protocol not in WEBHOOKS):
            raise Invalid("portal: only the topic owner's http and https subscriptions can be in its portal")
        if settings.confirm_by == "reply" and not (before and before.confirm_by == "reply"):
            if new.protocol not in WEBHOOKS:
                raise Invalid("confirmBy: only an http or https endpoint can confirm by its reply")
            if not caller.account.may_confirm_by_reply(self._platform.settings):
                raise Forbidden("confirmBy: the operator has not allowed this account to confirm by reply")
        if bool(settings.route_ids) != (new.protocol == "sms"):
            raise Invalid("routeIds: an sms subscription needs them, and no other takes them")
        if not (before and before.route_ids == settings.route_ids):
            self._check_routes(caller, new)
        if (topic_id := settings.events_topic_id) and not (before and before.events_topic_id == topic_id):
            rights.target_topic(caller, "eventsTopicId", topic_id, self._topics.get(topic_id))
        return new.with_settings(policy=completed(new.policy, pull=new.pull, fifo=new.fifo))

    def _check_routes(self, caller: Caller, subscription: Subscription) -> None:
        for route_id in subscription.settings.route_ids:
            try:
                route = rights.carrier_route(caller, "write", route_id, self._routes.get(route_id))
            except NotFound as error:
                raise Invalid(f"routeIds: {error}") from None
            if fault := route_fault(route, subscription):
                raise Invalid(f"routeIds: the route {route_id} {fault}")


def _lower_case(headers: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _chosen(stated: T | UnsetType, current: T) -> T:
    return current if stated is UNSET else stated
