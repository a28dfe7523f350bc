"""Every action but the two that publish."""

from collections.abc import Callable
from typing import Any

from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.handshake import HandshakeActions
from fanlog_service.sns.keys import SigningKeys
from fanlog_service.sns.listing import ListActions
from fanlog_service.sns.replies import Result
from fanlog_service.sns.subscriptions import SubscriptionActions
from fanlog_service.sns.tags import TagActions
from fanlog_service.sns.topics import TopicActions
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets


def managing_actions(
    platform: Platform, arns: Arns, keys: SigningKeys
) -> dict[str, Callable[[Any, Any], Result]]:
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    topics, tags = TopicActions(platform, reader, arns), TagActions(platform, reader, arns)
    subscriptions = SubscriptionActions(platform, reader, arns, keys)
    handshake, lists = HandshakeActions(platform, reader, arns), ListActions(platform, reader, arns)
    return {
        "CreateTopic": topics.create,
        "DeleteTopic": topics.delete,
        "GetTopicAttributes": topics.get_attributes,
        "SetTopicAttributes": topics.set_attribute,
        "AddPermission": topics.add_permission,
        "RemovePermission": topics.remove_permission,
        "TagResource": tags.tag,
        "UntagResource": tags.untag,
        "ListTagsForResource": tags.list_tags,
        "Subscribe": subscriptions.subscribe,
        "GetSubscriptionAttributes": subscriptions.get_attributes,
        "SetSubscriptionAttributes": subscriptions.set_attribute,
        "ConfirmSubscription": handshake.confirm,
        "Unsubscribe": handshake.unsubscribe,
        "ListTopics": lists.topics,
        "ListSubscriptions": lists.subscriptions,
        "ListSubscriptionsByTopic": lists.subscriptions_of_topic,
    }
