"""Finds drift that has no reconcile request: a queue or mapping changed by hand, or left behind by a race.

Each run takes the next page of three lists, so its cost does not grow with the number of subscriptions.
"""

import msgspec

from fanlog_service.aws.items import Key
from fanlog_service.clock import MINUTE
from fanlog_service.platform import Platform
from fanlog_service.provisioning.reconciler import Reconciler, subscription_of
from fanlog_service.provisioning.resources import QueueResources
from fanlog_service.subscriptions.reconcile_requests import ReconcileRequestStore
from fanlog_service.subscriptions.store import SubscriptionStore, subscription_in
from fanlog_service.topology import CONTROL_TABLE

EVERY_SECONDS = 5 * MINUTE
ITEMS_PER_RUN = 200

_KEY = Key("AUDIT")


class Checkpoint(msgspec.Struct, frozen=True):
    ran_at: float = 0
    table: Key | None = None
    queues: str | None = None
    mappings: str | None = None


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
        item = self._table.get(_KEY)
        last = msgspec.json.decode(item["doc"], type=Checkpoint) if item else Checkpoint()
        if now - last.ran_at < EVERY_SECONDS:
            return
        # AWS's page tokens expire. If one has, the run fails here and the next starts those lists again.
        self._save(Checkpoint(now, last.table))
        queues, queues_token = self._resources.queue_names(last.queues)
        mapped, mappings_token = self._resources.mapped_names(last.mappings)
        items, table_key = self._table.scan_page(last.table, ITEMS_PER_RUN)
        self._save(Checkpoint(now, table_key, queues_token, mappings_token))
        existing = sorted({*queues, *mapped})
        known = self._subscriptions.get_many(map(subscription_of, existing))
        orphans = [name for name in existing if subscription_of(name) not in known]
        wanted = [s.queue_name for s in map(subscription_in, items) if s and not s.pull]
        for queue_name in orphans + wanted:
            self._check(queue_name)

    def _check(self, queue_name: str) -> None:
        subscription = self._subscriptions.get(subscription_of(queue_name))
        if self._requests.get(queue_name):
            return
        if self._reconciler.converge(queue_name, subscription) == "changed":
            self._platform.telemetry.log.warning("drift corrected", queue=queue_name)
            self._platform.telemetry.alert("Drift")
            self._requests.add(queue_name)

    def _save(self, checkpoint: Checkpoint) -> None:
        self._table.write(self._table.put(_KEY, {"doc": msgspec.json.encode(checkpoint)}))
