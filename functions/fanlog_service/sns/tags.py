"""A topic's tags. They are only labels here: no right and no bill depends on them."""

from collections.abc import Sequence

from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Forbidden, Invalid, NotFound
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.errors import SnsError
from fanlog_service.sns.query import Parameters, check_text, unique
from fanlog_service.sns.replies import Result
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights
from fanlog_service.usecases.topics import TopicUseCases

MAX_TAGS = 50


class Tag(Parameters):
    key: str
    value: str = ""


class ListTagsForResource(Parameters):
    resource_arn: str


class TagResource(ListTagsForResource):
    tags: tuple[Tag, ...] = ()


class UntagResource(ListTagsForResource):
    tag_keys: tuple[str, ...] = ()


def with_tags(topic: Topic, tags: Sequence[Tag]) -> Topic:
    for tag in tags:
        if not tag.key:
            raise Invalid("Tags: a key may not be empty")
        check_text(tag.key, "Tags: a key", 128)
        check_text(tag.value, "Tags: a value", 256)
    merged = topic.tags | unique([(tag.key, tag.value) for tag in tags], "Tags: the key")
    if len(merged) > MAX_TAGS:
        raise SnsError("TagLimitExceeded", f"a topic may have {MAX_TAGS} tags")
    return replace(topic, tags=merged)


class TagActions:
    def __init__(self, platform: Platform, reader: LogReader, arns: Arns) -> None:
        self._arns = arns
        self._topics = TopicUseCases(platform, reader)

    def tag(self, caller: Caller, request: TagResource) -> Result:
        self._topics.edit(
            caller, self._topic(caller, request).id, lambda topic: with_tags(topic, request.tags)
        )
        return {}

    def untag(self, caller: Caller, request: UntagResource) -> Result:
        def without(topic: Topic) -> Topic:
            return replace(topic, tags={k: v for k, v in topic.tags.items() if k not in request.tag_keys})

        self._topics.edit(caller, self._topic(caller, request).id, without)
        return {}

    def list_tags(self, caller: Caller, request: ListTagsForResource) -> Result:
        topic = self._topic(caller, request)
        if not rights.owns(caller, topic):
            raise Forbidden("only a topic's owner may read its tags")
        return {"Tags": [{"Key": key, "Value": value} for key, value in topic.tags.items()]}

    def _topic(self, caller: Caller, request: ListTagsForResource) -> Topic:
        try:
            return self._arns.visible(caller, self._arns.parse(request.resource_arn, "ResourceArn"))
        except NotFound as error:
            raise SnsError("ResourceNotFound", str(error), 404) from None
