"""Subscriptions in the Control table.

A change and what must follow from it commit together: the topic's version for fan-out, a request to the
reconciler, a job to watch over it, its lookups, and the account's usage.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from fanlog_service.accounts.model import Account, Usage
from fanlog_service.accounts.store import AccountStore, account_partition
from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import ABSENT, Write, chunks, unchanged
from fanlog_service.errors import Conflict, NotFound
from fanlog_service.ids import digest
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.dlq_names import DlqNames
from fanlog_service.subscriptions.health import Watch
from fanlog_service.subscriptions.lookups import SubscriptionLookups
from fanlog_service.subscriptions.mapping_count import MappingCount
from fanlog_service.subscriptions.mapping_plan import is_counted, leaving, mapping_plan, needs_worker, wanted
from fanlog_service.subscriptions.model import RemoveSubscription, Subscription, topic_of
from fanlog_service.subscriptions.portal_list import MAX_FOR_OWNER, PortalList
from fanlog_service.subscriptions.reconcile_requests import Flag, ReconcileRequestStore
from fanlog_service.subscriptions.transitions import (
    FIRST_CHECK_SECONDS,
    after_halt_changed,
    seen_by_fanout,
    watch_reason,
)
from fanlog_service.topics.deleted import DeletedTopics
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore, topic_partition
from fanlog_service.topology import CONTROL_TABLE

Change = Callable[[Subscription, Topic], Subscription]
FollowUp = Callable[[Subscription], Sequence[Write]]

# Changes to one topic's subscriptions take its version in turn, and they come in crowds.
CONTENDED_TRIES = 40

_SUBSCRIPTION = "SUB#"
_LISTING = "SUBSCRIBED#"
# An attribute that earlier releases neither write nor keep.
_HAS_LOOKUPS = "lookups"
_PARTS = ("settings", "start", "health")


def _encode(subscription: Subscription) -> bytes:
    """As one flat object, which is the released format."""
    flat: dict[str, object] = {}
    for name, value in msgspec.to_builtins(subscription).items():
        flat |= value if name in _PARTS else {name: value}
    return msgspec.json.encode(flat)


def _decode(doc: bytes) -> Subscription:
    flat = msgspec.json.decode(doc)
    # Each part takes its own fields and ignores the rest.
    return msgspec.convert(flat | dict.fromkeys(_PARTS, flat), Subscription)


def _key(subscription_id: str) -> Key:
    return Key(topic_partition(topic_of(subscription_id) or "-"), _SUBSCRIPTION + subscription_id)


def _listing_prefix(external_id: str | None) -> str:
    return f"{_LISTING}{digest(external_id, digits=24)}#"


def _listing_key(s: Subscription) -> Key:
    """Lists the subscription under its account, and makes its endpoint and label unique on the topic."""
    # A pull subscription without a label has nothing by which to be the same as another.
    identity = digest(s.protocol, s.endpoint or s.external_id or s.id)
    # A token must neither repeat a subscription that is hidden from it, nor learn that there is one.
    identity += "#portal" if s.portal else ""
    # An endpoint may get both kinds of envelope, as it does while its owner moves from one to the other.
    identity += "#sns" if s.sns else ""
    return Key(account_partition(s.account_id), f"{_listing_prefix(s.external_id)}{s.topic_id}#{identity}")


def subscription_in(item: Item) -> Subscription | None:
    return _decode(item["doc"]) if item["sk"].startswith(_SUBSCRIPTION) else None


def is_listing_position(position: str) -> bool:
    """Whether it came from `of_account`."""
    return position.startswith(_LISTING)


class SubscriptionStore:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(CONTROL_TABLE)
        self._accounts = AccountStore(platform)
        self._topics = TopicStore(platform)
        self._jobs = JobStore(platform)
        self._requests = ReconcileRequestStore(platform)
        self._dlq_names = DlqNames(platform)
        self._mappings = MappingCount(platform)
        self._portal = PortalList(platform)
        self._deleted = DeletedTopics(platform)
        self._lookups = SubscriptionLookups(platform)

    def get(self, subscription_id: str) -> Subscription | None:
        item = self._table.get(_key(subscription_id))
        return _decode(item["doc"]) if item else None

    def get_many(
        self, subscription_ids: Iterable[str], *, transactional: bool = False
    ) -> dict[str, Subscription]:
        """`transactional` is for a reader that has seen another write of the change's transaction."""
        read = self._table.transact_get if transactional else self._table.get_many
        items = read(map(_key, subscription_ids))
        return {found.id: found for found in (_decode(item["doc"]) for item in items.values())}

    def transact_get(self, subscription_id: str) -> Subscription | None:
        return self.get_many([subscription_id], transactional=True).get(subscription_id)

    def with_topic(self, subscription_id: str) -> tuple[Subscription, Topic]:
        subscription = self.get(subscription_id)
        topic = self._topics.get(subscription.topic_id) if subscription else None
        if subscription is None or topic is None or topic.deleted:
            raise NotFound("subscription", subscription_id)
        return subscription, topic

    def of_topic(
        self, topic_id: str, after_id: str | None = None, page_size: int | None = None
    ) -> Iterator[Subscription]:
        after = after_id and _SUBSCRIPTION + after_id
        partition = topic_partition(topic_id)
        items = self._table.query(partition, prefix=_SUBSCRIPTION, after=after, page_size=page_size)
        return (_decode(item["doc"]) for item in items)

    def of_account(
        self,
        account_id: str,
        after: str | None,
        *,
        external_id: str | None = None,
        topic_id: str | None = None,
    ) -> Iterator[tuple[str, Subscription | None]]:
        """Each with its position in the list. An entry of another topic, or one just deleted, is None, so
        that the caller can bound its search."""
        prefix = _LISTING if external_id is None else _listing_prefix(external_id)
        entries = self._table.query(account_partition(account_id), prefix=prefix, after=after, page_size=500)
        for chunk in chunks(entries, 50):
            listed = (entry["subscription"] for entry in chunk)
            found = self.get_many(each for each in listed if topic_id in (None, topic_of(each)))
            yield from ((entry["sk"], found.get(entry["subscription"])) for entry in chunk)

    def in_portal(self, topic_id: str) -> list[Subscription]:
        """Those that the topic's portal tokens can see, in the order of their ids."""
        found = self.get_many(self._portal.of_topic(topic_id))
        return [subscription for _, subscription in sorted(found.items()) if subscription.portal]

    def same_as(self, subscription: Subscription) -> Subscription | None:
        """The one that has its endpoint, label and visibility on its topic."""
        listing = self._table.get(_listing_key(subscription))
        return self.get(listing["subscription"]) if listing else None

    def require_unique(self, subscription: Subscription, field: str) -> None:
        if (other := self.same_as(subscription)) and other.id != subscription.id:
            raise Conflict(f"{field}: the subscription {other.id} already has this endpoint")

    def create(
        self,
        draft: Subscription,
        account: Account,
        start: Change,
        follow_up: FollowUp,
        portal_limit: int = MAX_FOR_OWNER,
    ) -> Subscription:
        """Return the new subscription, as `start` leaves it, or the one that it would repeat."""

        def attempt() -> Subscription:
            if existing := self.same_as(draft):
                return existing
            topic = self._topics.get(draft.topic_id)
            if topic is None or topic.deleted:
                raise NotFound("topic", draft.topic_id)
            subscription = start(draft, topic)
            self._table.write(
                self._put(subscription, 0),
                self._table.put(_listing_key(subscription), {"subscription": subscription.id}, ABSENT),
                *self._lookups.changing(None, subscription, listed=False),
                self._dlq_names.adding(subscription),
                # Fan-out need not hear of a pending one, but it must not slip in behind the topic's deletion.
                self._topics.not_deleted(topic.id)
                if subscription.pending
                else self._topics.saving(topic, subscription.id),
                *self._reconciling(subscription, ["confirm"] if subscription.pending else []),
                *([self._portal.adding(topic.id, draft.id, portal_limit)] if draft.portal else []),
                *self._accounts.charge(account, subscription.usage),
                *follow_up(subscription),
            )
            return subscription

        return self._table.retrying(attempt, CONTENDED_TRIES)

    def change(
        self,
        subscription_id: str,
        change: Change,
        *,
        account: Account | None = None,
        follow_up: FollowUp | None = None,
    ) -> Subscription:
        """Apply `change` to the latest state. `account` is needed where it may alter the usage."""

        def attempt() -> Subscription:
            item = self._table.get(_key(subscription_id))
            topic = self._topics.get(_decode(item["doc"]).topic_id) if item else None
            if item is None or topic is None or topic.deleted:
                raise NotFound("subscription", subscription_id)
            old = _decode(item["doc"])
            new = change(old, topic)
            if _encode(new) == item["doc"]:
                return old
            new, writes = self._consequences(old, new, topic)
            writes += self._lookups.changing(old, new, listed=_HAS_LOOKUPS in item)
            if account:
                writes += self._accounts.charge(
                    account, Usage(concurrency=new.usage.concurrency - old.usage.concurrency)
                )
            self._table.write(self._put(new, item["rev"]), *writes, *(follow_up(new) if follow_up else ()))
            return new

        return self._table.retrying(attempt, CONTENDED_TRIES)

    def add_missing_lookups(self, item: Item) -> None:
        """For any item of the table. A subscription that has changed since it was read got them then."""
        if _HAS_LOOKUPS not in item and (subscription := subscription_in(item)):
            self._table.try_write(
                self._table.update(Key.of(item), assign={_HAS_LOOKUPS: 1}, when=unchanged(item["rev"])),
                *self._lookups.changing(None, subscription, listed=False),
            )

    def ask_for_mapping(self, subscription_id: str) -> None:
        """It is refused, silently, when the stack has as many as the operator allows."""
        self.change(
            subscription_id, lambda s, _: wanted(s, self._clock.now()) if self._mappings.has_room() else s
        )

    def delete(self, subscription_id: str) -> None:
        def attempt() -> None:
            item = self._table.get(_key(subscription_id))
            if item is None:
                return
            old = _decode(item["doc"])
            topic = self._topics.get(old.topic_id)
            cursors = topic.partitions if topic and (old.pull or old.fifo) else 0
            self._table.write(
                self._table.delete(Key.of(item), unchanged(item["rev"])),
                self._table.delete(_listing_key(old)),
                *self._lookups.changing(old, None, listed=True),
                *([self._topics.saving(topic, old.id)] if topic and not topic.deleted else []),
                *self._reconciling(old, ["unmapped"] if old.mapping == "none" else []),
                *self._mappings.adding(-is_counted(old)),
                *self._accounts.adjust(old.account_id, Usage(0, -1, -old.usage.concurrency)),
                *([self._portal.removing(old.topic_id, old.id)] if old.portal else []),
                self._deleted.adding_subscription(old.topic_id, old.id, bool(old.settings.filter_since)),
                self._jobs.starting(RemoveSubscription(old.id, cursors)),
            )

        self._table.retrying(attempt, CONTENDED_TRIES)

    def _consequences(
        self, old: Subscription, new: Subscription, topic: Topic
    ) -> tuple[Subscription, list[Write]]:
        if needs_worker(new):
            new = leaving(new, self._clock.now())
        writes = self._mappings.adding(
            is_counted(new) - is_counted(old), within_limit=new.mapping == "wanted"
        )
        if new.stopped != old.stopped:
            new = replace(new, stopped_at=self._clock.now() if new.stopped else None)
        if new.halted != old.halted:
            new = after_halt_changed(new, self._clock.now())
        if watch_reason(new) not in (None, watch_reason(old)):
            new = new.with_health(watch=new.health.watch + 1)
            writes.append(self._jobs.starting(Watch(new.id, new.health.watch), FIRST_CHECK_SECONDS))
        if seen_by_fanout(new) != seen_by_fanout(old):
            writes.append(self._topics.saving(topic, new.id))
        flags: list[Flag] = []
        if new.confirmation_round != old.confirmation_round and new.needs_confirming:
            flags.append("confirm")
        if old.halted and not new.halted:
            flags.append("resume")
        still_polled = new.mapping == "leaving" and new.halted and not old.halted
        if flags or still_polled or mapping_plan(new) != mapping_plan(old):
            writes += self._reconciling(new, flags)
        if new.settings.dlq != old.settings.dlq:
            writes.append(self._dlq_names.adding(new))
        return new, writes + self._relisting(old, new)

    def _relisting(self, old: Subscription, new: Subscription) -> list[Write]:
        if (old.endpoint, old.portal) == (new.endpoint, new.portal):
            return []
        self.require_unique(new, "endpoint" if old.portal == new.portal else "portal")
        writes = [
            self._table.delete(_listing_key(old)),
            self._table.put(_listing_key(new), {"subscription": new.id}, ABSENT),
        ]
        if new.portal and not old.portal:
            writes.append(self._portal.adding(new.topic_id, new.id, MAX_FOR_OWNER))
        if old.portal and not new.portal:
            writes.append(self._portal.removing(new.topic_id, new.id))
        return writes

    def _put(self, subscription: Subscription, rev: int) -> Write:
        values = {"doc": _encode(subscription), "rev": rev + 1, _HAS_LOOKUPS: 1}
        return self._table.put(_key(subscription.id), values, unchanged(rev))

    def _reconciling(self, subscription: Subscription, flags: Iterable[Flag]) -> list[Write]:
        return [] if subscription.pull else [self._requests.requesting(subscription.queue_name, flags)]
