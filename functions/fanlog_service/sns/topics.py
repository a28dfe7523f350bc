"""The actions on a topic and its permissions."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import msgspec

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import Write
from fanlog_service.errors import Forbidden, Invalid, NotFound, QuotaExceeded, shown
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.sns import access
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.errors import SnsError
from fanlog_service.sns.query import Pair, Parameters, attributes_of, boolean
from fanlog_service.sns.replies import Entries, Result
from fanlog_service.sns.tags import Tag, with_tags
from fanlog_service.sns.topic_attributes import agrees, describe, with_attribute
from fanlog_service.sns.topic_policies import ApplyTopicPolicy
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import has_unsubscribed
from fanlog_service.topics.model import Topic
from fanlog_service.usecases import rights
from fanlog_service.usecases.topic_requests import NewTopic
from fanlog_service.usecases.topics import TopicUseCases

MAX_COUNTED = 1_000

_NAME = re.compile(r"(?=.{1,256}\Z)[A-Za-z0-9_-]+(\.fifo)?")
_LABEL = re.compile(r"[A-Za-z0-9_-]{1,100}")


class CreateTopic(Parameters):
    name: str = ""
    attributes: tuple[Pair, ...] = ()
    tags: tuple[Tag, ...] = ()
    data_protection_policy: str = ""


class OfTopic(Parameters):
    topic_arn: str


class SetTopicAttributes(OfTopic):
    attribute_name: str
    attribute_value: str = ""


class RemovePermission(OfTopic):
    label: str


class AddPermission(RemovePermission):
    accounts: list[str] = msgspec.field(name="AWSAccountId")
    action_name: list[str]


class TopicActions:
    def __init__(self, platform: Platform, reader: LogReader, arns: Arns) -> None:
        self._arns = arns
        self._topics = TopicUseCases(platform, reader)
        self._subscriptions = SubscriptionStore(platform)
        self._jobs = JobStore(platform)

    def create(self, caller: Caller, request: CreateTopic) -> Result:
        if not _NAME.fullmatch(request.name):
            raise Invalid(
                f"Name: {shown(request.name)} is not 1 to 256 of [A-Za-z0-9_-], and then perhaps .fifo"
            )
        if request.data_protection_policy:
            raise Invalid("DataProtectionPolicy: Fanlog does not support it")
        arn, attributes = self._arns.of(caller.account.id, request.name), attributes_of(request.attributes)
        fifo = boolean(attributes.pop("FifoTopic", "false"), "FifoTopic")
        if fifo != request.name.endswith(".fifo"):
            raise Invalid("Name: the suffix .fifo and the attribute FifoTopic=true need each other")

        def complete(topic: Topic) -> Topic:
            for name, value in attributes.items():
                topic = with_attribute(topic, arn, name, value)
            return with_tags(topic, request.tags)

        try:
            topic, _ = self._topics.create(
                caller, NewTopic(request.name, "fifo" if fifo else "standard"), None, complete
            )
        except QuotaExceeded as error:
            raise SnsError("TopicLimitExceeded", str(error), 403) from None
        self._arns.forget(topic.owner_id, topic.name)
        for name, value in attributes.items():
            if not agrees(topic, arn, name, value):
                raise Invalid(f"{name}: the topic already exists with a different value")
        if any(topic.tags.get(tag.key) != tag.value for tag in request.tags):
            raise Invalid("Tags: the topic already exists with different tags")
        return {"TopicArn": arn}

    def delete(self, caller: Caller, request: OfTopic) -> Result:
        arn = self._arns.parse(request.topic_arn)
        if arn.number != rights.account(caller, "write").number:
            raise Forbidden("only a topic's owner may delete it")
        with suppress(NotFound):
            self._topics.delete(caller, self._arns.visible(caller, arn).id)
        self._arns.forget(caller.account.id, arn.name)
        return None

    def get_attributes(self, caller: Caller, request: OfTopic) -> Result:
        topic = self._topic(caller, request)
        arn = self._arns.of(topic.owner_id, topic.name)
        attributes = Entries(TopicArn=arn, Owner=arn.split(":")[4], **describe(topic, arn))
        if not rights.owns(caller, topic):
            del attributes["Policy"]
            return {"Attributes": attributes}
        subscriptions = islice(self._subscriptions.of_topic(topic.id, None, 100), MAX_COUNTED)
        counts = Counter(
            "Pending" if each.pending else "Deleted" if has_unsubscribed(each) else "Confirmed"
            for each in subscriptions
        )
        attributes.update(
            {f"Subscriptions{name}": str(counts[name]) for name in ("Confirmed", "Pending", "Deleted")}
        )
        return {"Attributes": attributes}

    def set_attribute(self, caller: Caller, request: SetTopicAttributes) -> Result:
        topic, name = self._topic(caller, request), request.attribute_name
        jobs = [self._jobs.starting(ApplyTopicPolicy(topic.id))] if name == "DeliveryPolicy" else []
        self._set(caller, topic, name, lambda latest, arn: request.attribute_value, *jobs)
        return None

    def add_permission(self, caller: Caller, request: AddPermission) -> Result:
        if not _LABEL.fullmatch(request.label):
            raise Invalid("Label: it must be 1 to 100 of [A-Za-z0-9_-]")
        if not (request.accounts and request.action_name):
            raise Invalid("AWSAccountId and ActionName: each needs at least one member")

        def added(latest: Topic, arn: str) -> str:
            policy = describe(latest, arn)["Policy"]
            return access.with_permission(policy, request.label, request.accounts, request.action_name, arn)

        self._set(caller, self._topic(caller, request), "Policy", added)
        return None

    def remove_permission(self, caller: Caller, request: RemovePermission) -> Result:
        def removed(latest: Topic, arn: str) -> str:
            return access.without_permission(describe(latest, arn)["Policy"], request.label)

        self._set(caller, self._topic(caller, request), "Policy", removed)
        return None

    def _topic(self, caller: Caller, request: OfTopic) -> Topic:
        return self._arns.visible(caller, self._arns.parse(request.topic_arn))

    def _set(
        self, caller: Caller, topic: Topic, name: str, value: Callable[[Topic, str], str], *also: Write
    ) -> None:
        arn = self._arns.of(topic.owner_id, topic.name)
        self._topics.edit(
            caller, topic.id, lambda latest: with_attribute(latest, arn, name, value(latest, arn)), *also
        )
        self._arns.forget(topic.owner_id, topic.name)
