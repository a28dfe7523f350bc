"""Topics."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from math import inf
from typing import TYPE_CHECKING, Literal

from fanlog.client.jobs import StartedJob
from fanlog.client.session import Capability, Session, route
from fanlog.errors import Invalid, NotFound
from fanlog.records import Json, Record, Settings, equal_apart_from, stated

if TYPE_CHECKING:
    from fanlog.broker.retention import EvictionCandidate


class Retention(Settings, frozen=True, kw_only=True):
    """How much of the log is kept. Sizes are per partition, and every stated limit applies."""

    max_age_seconds: int | None = None
    max_messages: int | None = None
    max_bytes: int | None = None
    until_acked: bool | None = None

    def may_evict(self, candidate: "EvictionCandidate", /) -> bool:
        """The stated limits as a `RetentionPolicy`, for one of your own to build on."""
        return (
            candidate.age_seconds >= (self.max_age_seconds or inf)
            or candidate.retained_messages > (self.max_messages or inf)
            or candidate.retained_bytes > (self.max_bytes or inf)
            or bool(self.until_acked and candidate.acknowledged)
        )


class AccessPolicy(Settings, frozen=True, kw_only=True):
    """The other accounts that may use a topic; `"*"` is any account."""

    publish: list[str] | None = None
    subscribe: list[str] | None = None


class Topic(Record, frozen=True, kw_only=True):
    topic_id: str
    name: str
    owner_id: str
    type: str
    partitions: int
    retention: Retention
    access_policy: AccessPolicy | None = None
    created_at: datetime
    created: bool | None = None
    """From `create_topic`: False if it existed already. Equality leaves this out."""

    @property
    def id(self) -> str:
        return self.topic_id

    def __eq__(self, other: object) -> bool:
        return equal_apart_from(self, other, "created")

    def __hash__(self) -> int:
        return hash(self.topic_id)


class Topics(Capability):
    def create_topic(
        self,
        name: str,
        *,
        type: Literal["standard", "fifo"] | None = None,
        partitions: int | None = None,
        retention: Retention | Json | None = None,
        access_policy: AccessPolicy | Json | None = None,
    ) -> Topic:
        """Create the topic, or return the one of this name. `Conflict` if the stated settings differ."""
        body = stated(
            name=name, type=type, partitions=partitions, retention=retention, accessPolicy=access_policy
        )
        return self._session.call("POST", route("topics"), Topic, body, query={"expand": "true"})

    def get_topic(self, topic_id: str) -> Topic:
        return self._session.get(route("topics", topic_id), Topic)

    def find_topic(self, name: str) -> Topic | None:
        """This account's topic of that name."""
        return _find_topic(self._session, name)

    def resolve_topic(self, name_or_id: str) -> Topic:
        """The topic with this id, or else this account's topic of that name. `NotFound` if neither."""
        if name_or_id.startswith("top_"):
            # It may yet be a name, such as top_sellers.
            with suppress(NotFound):
                return self.get_topic(name_or_id)
        if topic := self.find_topic(name_or_id):
            return topic
        raise NotFound(404, "NotFound", f"There is no topic {name_or_id!r}")

    def list_topics(self, *, search: str | None = None, page_size: int | None = None) -> Iterator[Topic]:
        """This account's topics, by name. `search` is any part of a name, in any case."""
        return self._session.pages(route("topics"), "topics", Topic, search=search, pageSize=page_size)

    def update_topic(
        self,
        topic_id: str,
        *,
        retention: Retention | Json | None = None,
        access_policy: AccessPolicy | Json | None = None,
    ) -> Topic:
        """Change the stated fields. To lift a limit, pass a dict: `retention={"maxMessages": None}`."""
        body = stated(retention=retention, accessPolicy=access_policy)
        return self._session.call("PATCH", route("topics", topic_id), Topic, body)

    def delete_topic(self, topic_id: str) -> None:
        """Delete the topic with its subscriptions."""
        # By id, so that a retry cannot delete a new topic that has taken the name.
        self._session.delete(route("topics", as_topic_id(self._session, topic_id)))

    def purge_topic(self, topic_id: str) -> StartedJob:
        """Delete the topic, and erase its messages and this account's attempts and dead letters for it.

        The job takes at least a minute. A topic that is already deleted can be purged by its id.
        """
        path = route("topics", as_topic_id(self._session, topic_id))
        return self._session.call("DELETE", path, StartedJob, query={"purge": "true"})


def is_topic_id(text: str) -> bool:
    return bool(re.fullmatch(r"top_[0-9a-f]{20}", text))


def as_topic_id(session: Session, name_or_id: str) -> str:
    """The id of the topic with this name. Anything else is returned as it is, for the service to judge."""
    if not name_or_id or is_topic_id(name_or_id):
        return name_or_id
    topic = _find_topic(session, name_or_id)
    return topic.id if topic else name_or_id


def _find_topic(session: Session, name: str) -> Topic | None:
    try:
        return next(session.pages(route("topics"), "topics", Topic, name=name), None)
    except Invalid:  # No topic could have such a name.
        return None
