"""Lists of subscriptions, and what a list can add to each."""

from collections.abc import Callable, Iterable, Iterator

from fanlog_service.accounts.model import Account, Caller
from fanlog_service.aws.table import chunks
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.provisioning.audit import read_checkpoint
from fanlog_service.subscriptions.lookups import SubscriptionLookups, Wanted
from fanlog_service.subscriptions.model import Subscription, topic_of
from fanlog_service.subscriptions.store import SubscriptionStore, is_listing_position
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.usecases.progress import ProgressReader
from fanlog_service.usecases.subscriptions import SubscriptionInfo
from fanlog_service.usecases.tracing import Tracer
from fanlog_service.web.paging import Listing

Entries = Iterator[tuple[str, Subscription | None]]
Infos = list[SubscriptionInfo]

_READ_AT_ONCE = 50


class SubscriptionLists:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._lookups = SubscriptionLookups(platform)
        self._progress = ProgressReader(platform, reader)
        self._tracer = Tracer(platform, reader)

    def on_topic(self, caller: Caller, topic_id: str, page_size: int) -> Listing[SubscriptionInfo]:
        topic = rights.topic(caller, "see", topic_id, self._topics.get(topic_id))

        def entries(after: str | None) -> Iterable[tuple[str, SubscriptionInfo | None]]:
            if caller.portal:
                visible = self._subscriptions.in_portal(topic_id)
                return ((s.id, SubscriptionInfo(s, topic)) for s in visible if s.id > (after or ""))
            if rights.owns(caller, topic):
                found = self._subscriptions.of_topic(topic_id, after, page_size + 1)
                return ((s.id, SubscriptionInfo(s, topic)) for s in found)
            own = self._subscriptions.of_account(caller.account.id, after, topic_id=topic_id)
            return ((position, SubscriptionInfo(s, topic) if s else None) for position, s in own)

        return entries

    def own_on_topic(self, caller: Caller, topic_id: str, wanted: Wanted) -> Listing[SubscriptionInfo]:
        rights.topic(caller, "see", topic_id, self._topics.get(topic_id))
        return self.own(caller, None, wanted, topic_id)

    def own(
        self, caller: Caller, external_id: str | None, wanted: Wanted, topic_id: str | None = None
    ) -> Listing[SubscriptionInfo]:
        account = rights.account(caller, "read")

        def entries(after: str | None) -> Iterator[tuple[str, SubscriptionInfo | None]]:
            # A list that was begun one way is finished that way.
            unordered = is_listing_position(after) if after else not self._has_lookups(account)
            if external_id or unordered:
                found = self._subscriptions.of_account(
                    account.id, after, external_id=external_id, topic_id=topic_id
                )
            else:
                found = self._looked_up(account, wanted, after, topic_id)
            for chunk in chunks(found, _READ_AT_ONCE):
                topics = self._topics.get_many(s.topic_id for _, s in chunk if s)
                for position, s in chunk:
                    topic = topics.get(s.topic_id) if s else None
                    if s and topic and not topic.deleted and wanted.admits(s, topic):
                        yield position, SubscriptionInfo(s, topic)
                    else:
                        yield position, None

        return entries

    def with_progress(self, caller: Caller, page: Infos) -> Infos:
        return self._each_own(
            caller, page, lambda x: x._replace(progress=self._progress.read(x.subscription, x.topic))
        )

    def with_delivery(self, caller: Caller, message_id: str, page: Infos) -> Infos:
        """For the subscriptions of one topic."""
        if not page:
            return page
        topic = page[0].topic
        message = self._reader.find(topic, message_id) if rights.may_read(caller, topic) else None
        return self._each_own(
            caller,
            page,
            lambda x: x._replace(delivery=self._tracer.trace(x.subscription, topic, message_id, message)),
        )

    def _each_own(
        self, caller: Caller, page: Infos, add: Callable[[SubscriptionInfo], SubscriptionInfo]
    ) -> Infos:
        """A topic's owner is shown other accounts' subscriptions, but not how they fare."""
        return self._platform.parallel(
            lambda x: add(x) if x.subscription.account_id == caller.account.id else x, page
        )

    def _has_lookups(self, account: Account) -> bool:
        return read_checkpoint(self._platform).has_lookups(account)

    def _looked_up(
        self, account: Account, wanted: Wanted, after: str | None, topic_id: str | None
    ) -> Entries:
        entries = self._lookups.entries(account.id, wanted, after, 2 * _READ_AT_ONCE)
        for chunk in chunks(entries, _READ_AT_ONCE):
            found = self._subscriptions.get_many(id_ for _, id_ in chunk if topic_id in (None, topic_of(id_)))
            for position, subscription_id in chunk:
                s = found.get(subscription_id)
                yield position, s if s and wanted.position_of(s) == position else None
