"""Making and changing a subscription's settings, which are checked as a whole."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fanlog_service.errors import Conflict, Invalid, NotFound
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.endpoints import check_endpoint
from fanlog_service.subscriptions.model import Start, Subscription, SubscriptionSettings, new_subscription_id
from fanlog_service.subscriptions.policy import DeliveryPolicy, completed
from fanlog_service.subscriptions.secrets import (
    SubscriptionSecrets,
    merged_headers,
    new_token,
    signing_secret,
)
from fanlog_service.subscriptions.transitions import awaits_confirmation, may_ask_again, with_paused
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases.subscription_requests import NewSubscription, RedrivePolicy, SubscriptionPatch
from fanlog_service.web.patch import patched

T = TypeVar("T")

RouteCheck = Callable[[Subscription], None]
"""Raises `Invalid` unless an `sms` subscription may send through its routes."""


class SubscriptionEditor:
    def __init__(self, platform: Platform, check_routes: RouteCheck) -> None:
        self._platform = platform
        self._topics = TopicStore(platform)
        self._check_routes = check_routes

    def draft(self, topic: Topic, account_id: str, wanted: NewSubscription) -> Subscription:
        rng, now = self._platform.rng, self._platform.clock.now()
        check_endpoint(wanted.protocol, wanted.endpoint, self._platform.settings)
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
            account_id=account_id,
            guest=account_id != topic.owner_id,
            fifo=topic.fifo,
            protocol=wanted.protocol,
            endpoint=wanted.endpoint,
            external_id=wanted.external_id,
            created_at=now,
            settings=SubscriptionSettings(
                filter_policy=wanted.filter_policy,
                filter_scope=wanted.filter_scope or "attributes",
                policy=wanted.delivery_policy or DeliveryPolicy(),
                dlq=(wanted.redrive_policy or RedrivePolicy()).dlq,
                events_topic_id=wanted.events_topic_id,
                route_ids=wanted.route_ids or (),
                header_names=tuple(secrets.headers),
                sealed_secrets=b"",
            ),
            confirmation_round=1,
            confirmation_asked_at=now,
            start=Start(wanted.start_from or "latest"),
        )
        return self._sealed(self._checked(draft, None), secrets)

    def edited(self, old: Subscription, patch: SubscriptionPatch) -> Subscription:
        new = old.with_settings(
            filter_policy=_chosen(patch.filter_policy, old.settings.filter_policy),
            filter_scope=_chosen(patch.filter_scope, old.settings.filter_scope) or "attributes",
            policy=patched(old.policy, patch.delivery_policy, "deliveryPolicy"),
            dlq=patched(RedrivePolicy(old.settings.dlq), patch.redrive_policy, "redrivePolicy").dlq,
            events_topic_id=_chosen(patch.events_topic_id, old.settings.events_topic_id),
            route_ids=_chosen(patch.route_ids, old.settings.route_ids),
        )
        if patch.paused is not UNSET:
            new = with_paused(new, patch.paused)
        if patch.headers is not UNSET:
            secrets = self.secrets(old)
            headers = {} if patch.headers is None else merged_headers(secrets.headers, patch.headers)
            new = self._sealed(new, replace(secrets, headers=headers))
        return self._checked(new, old)

    def rotated(self, subscription: Subscription, secret: str) -> Subscription:
        return self._sealed(
            subscription, self.secrets(subscription).rotated(secret, self._platform.clock.now())
        )

    def asked_again(self, subscription: Subscription) -> Subscription:
        now = self._platform.clock.now()
        if not may_ask_again(subscription, now):
            return subscription
        if not awaits_confirmation(subscription, now):
            token = new_token(subscription.id, self._platform.rng)
            subscription = self._sealed(
                subscription, replace(self.secrets(subscription), confirm_token=token)
            )
        return replace(
            subscription, confirmation_round=subscription.confirmation_round + 1, confirmation_asked_at=now
        )

    def require_same_unshown(self, existing: Subscription, wanted: NewSubscription) -> None:
        """Compare a repeated subscribe's settings that no view shows."""
        secrets = self.secrets(existing)
        for field, stated, actual in (
            ("startFrom", wanted.start_from, existing.start.start_from),
            ("signingSecret", wanted.signing_secret, secrets.signing),
            ("headers", wanted.headers and _folded(wanted.headers), _folded(secrets.headers)),
        ):
            if stated is not None and stated != actual:
                raise Conflict(f"{field}: the subscription already exists with a different setting")

    def secrets(self, subscription: Subscription) -> SubscriptionSecrets:
        return SubscriptionSecrets.open(self._platform.vault, subscription)

    def _sealed(self, subscription: Subscription, secrets: SubscriptionSecrets) -> Subscription:
        sealed = secrets.seal(self._platform.vault, subscription.id)
        return subscription.with_settings(sealed_secrets=sealed, header_names=tuple(secrets.headers))

    def _checked(self, new: Subscription, old: Subscription | None) -> Subscription:
        """Other resources are looked at only where they change, so a deleted one blocks no other edit."""
        try:
            new.settings.parsed_filter()
        except InvalidPolicy as error:
            raise Invalid(str(error)) from None
        if new.settings.header_names and new.protocol not in ("http", "https"):
            raise Invalid("headers: only an http or https subscription sends them")
        if bool(new.settings.route_ids) != (new.protocol == "sms"):
            raise Invalid("routeIds: an sms subscription needs them, and no other takes them")
        if new.settings.route_ids and not (old and old.settings.route_ids == new.settings.route_ids):
            self._check_routes(new)
        if new.settings.events_topic_id and not (
            old and old.settings.events_topic_id == new.settings.events_topic_id
        ):
            try:
                self._topics.authorized(new.settings.events_topic_id, new.account_id, "publish")
            except NotFound as error:
                raise Invalid(f"eventsTopicId: {error}") from None
        return new.with_settings(policy=completed(new.policy, pull=new.pull, fifo=new.fifo))


def _chosen(stated: T | UnsetType, current: T) -> T:
    return current if stated is UNSET else stated


def _folded(headers: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
