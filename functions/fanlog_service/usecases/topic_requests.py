"""What a caller states to make or change a topic."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from fanlog_service.topics.model import MAX_PARTITIONS, AccessPolicy, Retention, TopicType
from fanlog_service.web.model import JsonObject, Model, TopicName


class NewTopic(Model):
    name: TopicName
    type: TopicType | None = None
    partitions: Annotated[int, Meta(ge=1, le=MAX_PARTITIONS)] | None = None
    retention: Retention | None = None
    access_policy: AccessPolicy | None = None


class TopicPatch(Model):
    """A JSON merge patch of the topic's `retention` and `accessPolicy`."""

    retention: JsonObject | UnsetType | None = UNSET
    access_policy: JsonObject | UnsetType | None = UNSET
