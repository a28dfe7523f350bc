from typing import Annotated

from msgspec import Meta

from fanlog_service.accounts.model import Caller
from fanlog_service.messages.model import Draft
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Published, Publisher
from fanlog_service.publishing.rules import MAX_MESSAGES, check_draft
from fanlog_service.web.model import Model
from fanlog_service.web.route import route


class Batch(Model):
    messages: Annotated[list[Draft], Meta(min_length=1, max_length=MAX_MESSAGES)]


class PublishedBatch(Model):
    messages: list[Published]


class PublishingRoutes:
    def __init__(self, platform: Platform) -> None:
        self._publisher = Publisher(platform)

    @route("POST", "/v1/topics/{topicId}/messages", status=202)
    def publish(self, caller: Caller, topic_id: str, body: Draft) -> Published:
        """Publish a message.

        The 202 comes after the durable write. On a standard topic, a repeated call is a new message.
        """
        topic = self._publisher.topic_for(caller.account_id, topic_id)
        check_draft(body, topic)
        return self._publisher.publish(caller.account_id, topic, [body])[0]

    @route("POST", "/v1/topics/{topicId}/messages:batch", status=202)
    @route("POST", "/v1/topics/{topicId}/messages/batch", status=202)
    def publish_batch(self, caller: Caller, topic_id: str, body: Batch) -> PublishedBatch:
        """Publish up to ten messages, all or none."""
        topic = self._publisher.topic_for(caller.account_id, topic_id)
        for number, draft in enumerate(body.messages):
            check_draft(draft, topic, f"messages[{number}].")
        return PublishedBatch(messages=self._publisher.publish(caller.account_id, topic, body.messages))
