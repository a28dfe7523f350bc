from collections.abc import Sequence

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Invalid
from fanlog_service.messages.model import Draft
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Published, Publisher
from fanlog_service.publishing.rules import MAX_MESSAGES, check_draft
from fanlog_service.topics.cache import TopicCache
from fanlog_service.topics.model import Topic, is_topic_id
from fanlog_service.usecases import rights


class PublishingUseCases:
    """A topic is given by its id, or by its name if it is the caller's own."""

    def __init__(self, platform: Platform) -> None:
        self._topics = TopicCache(platform)
        self._publisher = Publisher(platform)

    def publish(self, caller: Caller, topic_id: str, draft: Draft) -> Published:
        topic = self._topic(caller, topic_id, draft.group_id is not None)
        check_draft(draft, topic.fifo)
        return self._publisher.publish(caller.account.id, topic, [draft], by_name=topic.id != topic_id)[0]

    def publish_batch(self, caller: Caller, topic_id: str, drafts: Sequence[Draft]) -> list[Published]:
        topic = self._topic(caller, topic_id, any(draft.group_id is not None for draft in drafts))
        if not 1 <= len(drafts) <= MAX_MESSAGES:
            raise Invalid(f"messages: a batch holds 1 to {MAX_MESSAGES}")
        for number, draft in enumerate(drafts):
            check_draft(draft, topic.fifo, f"messages[{number}].")
        return self._publisher.publish(caller.account.id, topic, drafts, by_name=topic.id != topic_id)

    def _topic(self, caller: Caller, id_or_name: str, grouped: bool) -> Topic:
        account_id = caller.account.id
        if is_topic_id(id_or_name):
            found = self._topics.get(id_or_name, account_id, "publish")
        else:
            # Fan-out moves a standard message whose name has passed to another topic. A FIFO message has
            # its offset at once, so its topic must be the right one from the start.
            found = self._topics.named(account_id, id_or_name, fresh=grouped)
            if found and found.fifo and not grouped:
                found = self._topics.named(account_id, id_or_name, fresh=True)
        return rights.topic(caller, "publish", id_or_name, found)
