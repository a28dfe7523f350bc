"""Finds what no request announced: a queue or mapping changed by hand or left by a race, a sleeping queue
that holds a message, and what an earlier release left: a mapping, or a subscription without lookups.

Each run takes the next slice of three lists, so its cost does not grow with the number of subscriptions.
"""

from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.structs import replace

from fanlog_service.accounts.model import Account
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.items import Key
from fanlog_service.clock import MINUTE
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.provisioning.reconciler import Reconciler, subscription_of
from fanlog_service.provisioning.resources import Convergence, QueueResources
from fanlog_service.queues.backlog import Backlog
from fanlog_service.subscriptions.mapping_plan import enabled, is_inherited, leaving
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.reconcile_requests import ReconcileRequestStore
from fanlog_service.subscriptions.store import SubscriptionStore, subscription_in
from fanlog_service.subscriptions.transitions import watch_reason
from fanlog_service.topology import CONTROL_TABLE

EVERY_SECONDS = 5 * MINUTE
RUN_SECONDS = 40
ITEMS_PER_PAGE = 150
PAGES_PER_RUN = 20
# Fewer than the reconciler can delete before the next run, at the pace that Lambda allows.
INHERITED_PER_RUN = 500

_KEY = Key("AUDIT")


class Checkpoint(msgspec.Struct, frozen=True):
    ran_at: float = 0
    table: Key | None = None
    queues: str | None = None
    mappings: str | None = None
    lookups: Literal["missing", "adding", "complete"] = "missing"
    """Complete once a whole pass has added them. An earlier release drops this, so it is done again."""
    upgraded_at: float = 0
    """When that pass began, if an earlier release had run before it."""

    def has_lookups(self, account: Account) -> bool:
        """Whether all of the account's subscriptions do."""
        if self.lookups == "missing":
            return account.has_lookups and not self.ran_at
        return self.lookups == "complete" or (account.has_lookups and account.created_at >= self.upgraded_at)


def read_checkpoint(platform: Platform) -> Checkpoint:
    item = platform.table(CONTROL_TABLE).get(_KEY)
    return msgspec.json.decode(item["doc"], type=Checkpoint) if item else Checkpoint()


class Audit:
    def __init__(self, platform: Platform, reconciler: Reconciler) -> None:
        self._platform = platform
        self._reconciler = reconciler
        self._table = platform.table(CONTROL_TABLE)
        self._requests = ReconcileRequestStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._resources = QueueResources(platform)

    def run_if_due(self) -> None:
        now = self._platform.clock.now()
        last = read_checkpoint(self._platform)
        if last.lookups == "missing":
            last = Checkpoint(lookups="adding", upgraded_at=now if last.ran_at else 0)
        elif now - last.ran_at < EVERY_SECONDS:
            return
        # AWS's page tokens expire. If one has, the run fails here and the next starts those lists again.
        self._save(begun := replace(last, ran_at=now, queues=None, mappings=None))
        queues, queues_token = self._resources.queue_names(last.queues)
        mapped, mappings_token = self._resources.mapped_names(last.mappings)
        self._save(listed := replace(begun, queues=queues_token, mappings=mappings_token))
        table_key = self._check_subscriptions(last.table, now + RUN_SECONDS)
        self._save(replace(listed, table=table_key, lookups=last.lookups if table_key else "complete"))
        existing = sorted({*queues, *mapped})
        known = self._subscriptions.get_many(map(subscription_of, existing))
        for name in existing:
            subscription = known.get(subscription_of(name))
            if subscription is None or (subscription.mapping == "none" and name in mapped):
                self._correct(name, mapped=True)

    def _check_subscriptions(self, after: Key | None, deadline: float) -> Key | None:
        """Return where the next run is to go on."""
        inherited = 0
        for _ in range(PAGES_PER_RUN):
            items, after = self._table.scan_page(after, ITEMS_PER_PAGE)
            self._platform.parallel(self._subscriptions.add_missing_lookups, items)
            pushed = [s for s in map(subscription_in, items) if s and not s.pull]
            looks_right = self._platform.parallel(self._look_at, pushed)
            for subscription, right in zip(pushed, looks_right, strict=True):
                if is_inherited(subscription):
                    self._adopt(subscription)
                    inherited += 1
                elif not right:
                    self._correct(subscription.queue_name)
            if after is None or inherited >= INHERITED_PER_RUN or self._platform.clock.now() >= deadline:
                break
        return after

    def _look_at(self, subscription: Subscription) -> bool:
        """Say whether it needs no closer look. For an idle subscription, this one call is all."""
        if subscription.mapping != "none":
            return False
        with suppress(*AWS_FAILURES):
            count = self._resources.count(subscription.queue_name)
            if count:
                Backlog(self._platform, subscription).wake()
            return count is not None
        return False

    def _adopt(self, subscription: Subscription) -> None:
        """From now on it is counted, and keeps its mapping only for as long as it has the traffic."""
        now = self._platform.clock.now
        with suppress(NotFound, *AWS_FAILURES):
            self._resources.provide_queue(subscription.queue_name)
            self._subscriptions.change(
                subscription.id,
                lambda s, _: (
                    leaving(s, now())
                    if s.pending or watch_reason(s) in ("stopped", "failing")
                    else enabled(s, now())
                ),
            )

    def _correct(self, queue_name: str, *, mapped: bool = False) -> None:
        subscription = self._subscriptions.get(subscription_of(queue_name))
        if self._requests.get(queue_name):
            return
        try:
            changed = self._converge(queue_name, subscription, mapped) == "changed"
        except AWS_FAILURES:
            self._platform.telemetry.log.warning("queue not audited", queue=queue_name, exc_info=True)
            self._requests.add(queue_name)
            return
        if changed:
            self._platform.telemetry.log.warning("drift corrected", queue=queue_name)
            self._platform.telemetry.alert("Drift")
            self._requests.add(queue_name, ["resume"])

    def _converge(self, queue_name: str, subscription: Subscription | None, mapped: bool) -> Convergence:
        if subscription is None:
            return self._reconciler.remove(queue_name)
        if mapped and subscription.mapping == "none":
            return self._resources.remove_mapping(queue_name)
        return self._reconciler.converge(subscription)

    def _save(self, checkpoint: Checkpoint) -> None:
        self._table.write(self._table.put(_KEY, {"doc": msgspec.json.encode(checkpoint)}))
