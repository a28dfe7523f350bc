"""ARNs, and the topics that they name."""

import re
from math import inf
from typing import NamedTuple

from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.store import AccountStore
from fanlog_service.errors import Invalid, NotFound, shown
from fanlog_service.ids import account_number
from fanlog_service.platform import Platform
from fanlog_service.topics.cache import TopicCache
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore

# So that made-up numbers cannot drive reads of the list of accounts.
RELOAD_SECONDS = 1

_TOPIC = r"arn:aws[a-z-]*:sns:([a-z0-9-]{1,32}):([0-9]{12}):([A-Za-z0-9_.-]{1,256})"
_TOPIC_ARN = re.compile(_TOPIC)
_SUBSCRIPTION_ARN = re.compile(rf"({_TOPIC}):([A-Za-z0-9-]{{1,64}})")
_PARTITIONS = {"cn-": "aws-cn", "us-gov-": "aws-us-gov"}


class TopicArn(NamedTuple):
    text: str
    number: str
    name: str


class Arns:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._settings = platform.settings
        self._accounts = AccountStore(platform)
        self._topics = TopicStore(platform)
        self._cache = TopicCache(platform)
        self._owners: dict[str, str] = {}
        self._loaded_at = -inf

    def of(self, owner_id: str, name: str) -> str:
        region = self._settings.region
        partition = next((each for prefix, each in _PARTITIONS.items() if region.startswith(prefix)), "aws")
        return f"arn:{partition}:sns:{region}:{account_number(owner_id)}:{name}"

    def parse(self, text: str, field: str = "TopicArn") -> TopicArn:
        found = _TOPIC_ARN.fullmatch(text)
        if found is None:
            raise Invalid(f"{field}: {shown(text)} is not a topic's ARN")
        if found[1] != self._settings.region:
            raise Invalid(f"{field}: it is in {found[1]}, and this service is in {self._settings.region}")
        return TopicArn(text, found[2], found[3])

    def parse_subscription(self, text: str) -> tuple[TopicArn, str]:
        """Its topic, and its own part."""
        found = _SUBSCRIPTION_ARN.fullmatch(text)
        if found is None:
            raise Invalid(f"SubscriptionArn: {shown(text)} is not a subscription's ARN")
        return self.parse(found[1], "SubscriptionArn"), found[5]

    def find(self, caller: Caller, arn: TopicArn) -> Topic | None:
        """Whatever the caller's rights to it."""
        owner_id = self._owner(caller, arn)
        return self._topics.named(owner_id, arn.name) if owner_id else None

    def visible(self, caller: Caller, arn: TopicArn) -> Topic:
        return _if_visible(caller, arn, self.find(caller, arn))

    def cached(self, caller: Caller, arn: TopicArn) -> Topic:
        """For publishing. Fan-out moves a standard message whose name has passed to another topic."""
        owner_id = self._owner(caller, arn)
        found = self._cache.named(owner_id, arn.name) if owner_id else None
        # A FIFO message has its offset at once, so its topic must be the right one.
        if owner_id and found and (found.fifo or not found.allows(caller.account.id, "publish")):
            found = self._cache.named(owner_id, arn.name, fresh=True)
        return _if_visible(caller, arn, found)

    def forget(self, owner_id: str, name: str) -> None:
        """After a change, so that at least this execution environment acts on it at once."""
        self._cache.forget(owner_id, name)

    def _owner(self, caller: Caller, arn: TopicArn) -> str | None:
        if arn.number == caller.account.number:
            return caller.account.id
        if arn.number not in self._owners and (now := self._clock.now()) - self._loaded_at >= RELOAD_SECONDS:
            self._owners, self._loaded_at = self._accounts.ids_by_number(), now
        return self._owners.get(arn.number)


def _if_visible(caller: Caller, arn: TopicArn, found: Topic | None) -> Topic:
    """Refused by its ARN, since its id would show that it exists."""
    if found and found.allows(caller.account.id, "see"):
        return found
    raise NotFound("topic", arn.text)
