from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.clock import as_datetime
from fanlog_service.ids import new_id
from fanlog_service.platform import Platform
from fanlog_service.topics.model import (
    DEFAULT_PARTITIONS,
    MAX_PARTITIONS,
    AccessPolicy,
    Retention,
    Topic,
    TopicType,
    authorize,
)
from fanlog_service.topics.store import TopicStore
from fanlog_service.web.model import JsonObject, Model, Name
from fanlog_service.web.paging import PageQuery, paginate
from fanlog_service.web.patch import patched, require_same
from fanlog_service.web.request import Request
from fanlog_service.web.route import route


class NewTopic(Model):
    name: Name
    type: TopicType | None = None
    partitions: Annotated[int, Meta(ge=1, le=MAX_PARTITIONS)] | None = None
    retention: Retention | None = None
    access_policy: AccessPolicy | None = None


class TopicPatch(Model):
    """A JSON merge patch of the topic's `retention` and `accessPolicy`."""

    retention: JsonObject | UnsetType | None = UNSET
    access_policy: JsonObject | UnsetType | None = UNSET


class TopicQuery(PageQuery):
    name: Name | None = None


class TopicView(Model):
    """Only the owner is shown `accessPolicy`."""

    topic_id: str
    name: str
    owner_id: str
    type: TopicType
    partitions: int
    retention: Retention
    access_policy: AccessPolicy | None
    created_at: datetime

    @classmethod
    def of(cls, topic: Topic, caller: Caller) -> "TopicView":
        return cls(
            topic_id=topic.id,
            name=topic.name,
            owner_id=topic.owner_id,
            type=topic.type,
            partitions=topic.partitions,
            retention=topic.retention,
            access_policy=topic.access_policy if caller.account_id == topic.owner_id else None,
            created_at=as_datetime(topic.created_at),
        )


class TopicPage(Model):
    topics: list[TopicView]
    next_page_token: str | None


class TopicRoutes:
    def __init__(self, platform: Platform, apply_retention: Callable[[Topic], None]) -> None:
        self._platform = platform
        self._topics = TopicStore(platform)
        self._apply_retention = apply_retention

    @route("POST", "/v1/topics", status=201)
    def create_topic(self, caller: Caller, body: NewTopic, request: Request) -> TopicView:
        """Create a topic.

        Creating the same name again gives the same topic, or a 409 if a stated setting differs.
        """
        kind = body.type or "standard"
        wanted = Topic(
            id=new_id("top", self._platform.rng),
            owner_id=caller.account_id,
            name=body.name,
            type=kind,
            partitions=body.partitions or DEFAULT_PARTITIONS[kind],
            retention=body.retention or Retention(),
            access_policy=body.access_policy or AccessPolicy(),
            created_at=self._platform.clock.now(),
        )
        view = TopicView.of(self._topics.create(wanted, caller.account), caller)
        require_same(request.json(JsonObject), view, f"the topic {body.name}", unordered=("accessPolicy",))
        return view

    @route("GET", "/v1/topics")
    def list_topics(self, caller: Caller, query: TopicQuery) -> TopicPage:
        """List the account's own topics by name."""
        if query.name:
            topic = self._topics.named(caller.account_id, query.name)
            return TopicPage(topics=[TopicView.of(topic, caller)] if topic else [], next_page_token=None)

        def entries(after: str | None) -> Iterator[tuple[str, TopicView]]:
            for topic in self._topics.owned_by(caller.account_id, after):
                yield topic.name, TopicView.of(topic, caller)

        topics, token = paginate(query, caller.tokens, "topics", entries)
        return TopicPage(topics=topics, next_page_token=token)

    @route("GET", "/v1/topics/{topicId}")
    def get_topic(self, caller: Caller, topic_id: str) -> TopicView:
        """Get a topic that the account owns, or may publish or subscribe to."""
        return TopicView.of(self._topics.authorized(topic_id, caller.account_id, "see"), caller)

    @route("PATCH", "/v1/topics/{topicId}")
    def update_topic(self, caller: Caller, topic_id: str, body: TopicPatch) -> TopicView:
        """Change a topic's retention or access policy."""

        def change(current: Topic | None) -> Topic:
            topic = authorize(current, topic_id, caller.account_id, "manage")
            retention = patched(topic.retention, body.retention, "retention")
            access_policy = patched(topic.access_policy, body.access_policy, "accessPolicy")
            if retention != topic.retention:
                # Eviction is worked out on reading, so a looser policy would bring messages back.
                self._apply_retention(topic)
            return replace(topic, retention=retention, access_policy=access_policy)

        return TopicView.of(self._topics.change(topic_id, change), caller)

    @route("DELETE", "/v1/topics/{topicId}", status=204)
    def delete_topic(self, caller: Caller, topic_id: str) -> None:
        """Delete a topic, its subscriptions and what is queued for them."""
        self._topics.authorized(topic_id, caller.account_id, "manage")
        self._topics.delete(topic_id)
