from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.messages.model import Draft
from fanlog_service.publishing.publisher import Published
from fanlog_service.publishing.rules import Batch
from fanlog_service.usecases.publishing import PublishingUseCases
from fanlog_service.web.model import Model


class PublishedBatch(Model):
    messages: list[Published]


class PublishingRoutes:
    def __init__(self, publishing: PublishingUseCases) -> None:
        self._publishing = publishing

    @route("POST", "/v1/topics/{topicId}/messages", status=202)
    def publish(self, caller: Caller, topic: str, body: Draft) -> Published:
        """Publish a message.

        The 202 comes after the durable write. On a standard topic, a repeated call is a new message.
        """
        return self._publishing.publish(caller, topic, body)

    @route("POST", "/v1/topics/{topicId}/messages:batch", status=202)
    @route("POST", "/v1/topics/{topicId}/messages/batch", status=202)
    def publish_batch(self, caller: Caller, topic: str, body: Batch) -> PublishedBatch:
        """Publish up to ten messages, all or none."""
        return PublishedBatch(self._publishing.publish_batch(caller, topic, body.messages))
