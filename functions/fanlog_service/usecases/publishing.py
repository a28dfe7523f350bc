from collections.abc import Sequence

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Invalid
from fanlog_service.messages.model import Draft
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Published, Publisher
from fanlog_service.publishing.rules import MAX_MESSAGES, check_draft
from fanlog_service.topics.cache import TopicCache
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights


class PublishingUseCases:
    def __init__(self, platform: Platform) -> None:
        self._topics = TopicCache(platform)
        self._publisher = Publisher(platform)

    def publish(self, caller: Caller, topic_id: str, draft: Draft) -> Published:
        topic = self._topic(caller, topic_id)
        check_draft(draft, topic)
        return self._publisher.publish(caller.account.id, topic, [draft])[0]

    def publish_batch(self, caller: Caller, topic_id: str, drafts: Sequence[Draft]) -> list[Published]:
        topic = self._topic(caller, topic_id)
        if not 1 <= len(drafts) <= MAX_MESSAGES:
            raise Invalid(f"messages: a batch holds 1 to {MAX_MESSAGES}")
        for number, draft in enumerate(drafts):
            check_draft(draft, topic, f"messages[{number}].")
        return self._publisher.publish(caller.account.id, topic, drafts)

    def _topic(self, caller: Caller, topic_id: str) -> Topic:
        return rights.topic(
            caller, "publish", topic_id, self._topics.get(topic_id, caller.account.id, "publish")
        )
