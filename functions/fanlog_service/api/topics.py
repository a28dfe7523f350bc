from datetime import datetime
from functools import partial

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.topics.model import AccessPolicy, Retention, Topic, TopicType
from fanlog_service.usecases import rights
from fanlog_service.usecases.topic_requests import NewTopic, TopicPatch
from fanlog_service.usecases.topics import TopicUseCases
from fanlog_service.web.model import ExpandQuery, Model, SearchText, TopicName
from fanlog_service.web.paging import PageQuery, paginate, scope_of
from fanlog_service.web.request import Request


class TopicQuery(PageQuery):
    name: TopicName | None = None
    search: SearchText = ""


class DeleteQuery(Model):
    purge: bool = False


class TopicView(Model):
    """Only the owner is shown `accessPolicy`. Only creating with `expand` gives `created`."""

    topic_id: str
    name: str
    owner_id: str
    type: TopicType
    partitions: int
    retention: Retention
    access_policy: AccessPolicy | None
    created_at: datetime
    created: bool | UnsetType = UNSET

    @classmethod
    def of(cls, topic: Topic, caller: Caller) -> "TopicView":
        return cls(
            topic_id=topic.id,
            name=topic.name,
            owner_id=topic.owner_id,
            type=topic.type,
            partitions=topic.partitions,
            retention=topic.retention,
            access_policy=topic.access_policy if rights.owns(caller, topic) and not caller.portal else None,
            created_at=as_datetime(topic.created_at),
        )


class TopicPage(Model):
    topics: list[TopicView]
    next_page_token: str | None


class TopicRoutes:
    def __init__(self, topics: TopicUseCases) -> None:
        self._topics = topics

    @route("POST", "/v1/topics", status=201)
    def create_topic(self, caller: Caller, body: NewTopic, query: ExpandQuery, request: Request) -> TopicView:
        """Create a topic.

        Creating the same name again gives the same topic, or a 409 if a stated setting differs. The two
        replies are the same, unless `expand` adds `created`.
        """
        topic, created = self._topics.create(caller, body, request.stated_settings())
        return replace(TopicView.of(topic, caller), created=created if query.expand else UNSET)

    @route("GET", "/v1/topics")
    def list_topics(self, caller: Caller, query: TopicQuery) -> TopicPage:
        """List the account's own topics by name.

        `name` is exact. `search` is any part of a name, in any case, and one page searches 20,000 names.
        """
        if query.name:
            found = self._topics.find(caller, query.name)
            return TopicPage([TopicView.of(found, caller)] if found else [], None)
        search, view = query.search.strip(), partial(TopicView.of, caller=caller)
        listing = self._topics.list_own(caller, search)
        return TopicPage(*paginate(query, caller.tokens, scope_of("topics", search), listing, view))

    @route("GET", "/v1/topics/{topicId}", portal=True)
    def get_topic(self, caller: Caller, topic_id: str) -> TopicView:
        """Get a topic that the account owns, or may publish or subscribe to."""
        return TopicView.of(self._topics.get(caller, topic_id), caller)

    @route("PATCH", "/v1/topics/{topicId}")
    def update_topic(self, caller: Caller, topic_id: str, body: TopicPatch) -> TopicView:
        """Change a topic's retention or access policy."""
        return TopicView.of(self._topics.update(caller, topic_id, body), caller)

    @route("DELETE", "/v1/topics/{topicId}", status=202)
    def delete_topic(self, caller: Caller, topic_id: str, query: DeleteQuery) -> JobStarted | None:
        """Delete a topic, its subscriptions and what is queued for them.

        The reply is a 204. With `purge` it is a 202, and a job also erases the topic's bodies, attempts and
        your dead letters. A purge also takes the id of a topic that is already deleted.
        """
        if query.purge:
            return JobStarted(self._topics.purge(caller, topic_id))
        self._topics.delete(caller, topic_id)
        return None
