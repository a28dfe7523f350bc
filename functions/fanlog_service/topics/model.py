import re
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from fanlog_service.clock import DAY
from fanlog_service.ids import account_number
from fanlog_service.jobs.model import Task
from fanlog_service.web.model import Model

TopicType = Literal["standard", "fifo"]
Right = Literal["see", "publish", "subscribe", "manage"]

DEFAULT_PARTITIONS = {"standard": 1, "fifo": 8}
MAX_PARTITIONS = 256
# How far a cache of subscriptions can fall behind and still catch up by loading only what changed.
REMEMBERED_CHANGES = 32
# How far fan-out can fall behind and still know who had the right to a message. One change can name 200.
REMEMBERED_ACCESS_CHANGES = 32
REMEMBERED_ACCOUNTS = 200

_Accounts = Annotated[
    tuple[Annotated[str, Meta(pattern=r"^(?!.*\n)(\*|[A-Za-z0-9_-]{1,64})$")], ...], Meta(max_length=100)
]
_Size = Annotated[int, Meta(ge=1, le=2**53 - 1)]


_ID = re.compile(r"top_[0-9a-f]{20}")


def is_topic_id(text: str) -> bool:
    """Where a path takes an id or a name, this is always an id."""
    return _ID.fullmatch(text) is not None


def _names_of(account_id: str) -> tuple[str, ...]:
    return account_id, "*", account_number(account_id)


class AccessPolicy(Model):
    """Accounts besides the owner that may publish and subscribe, by id or by number. `*` is any account."""

    publish: _Accounts = ()
    subscribe: _Accounts = ()


class Retention(Model):
    """How much of the log is kept. Sizes are per partition, and every stated limit applies."""

    max_age_seconds: Annotated[int, Meta(ge=1, le=365 * DAY)] = 7 * DAY
    max_messages: _Size | None = None
    max_bytes: _Size | None = None
    until_acked: bool = False


class AccessChange(Struct, frozen=True, array_like=True):
    at: float
    accounts: tuple[str, ...]
    """Those that entered or left the list of who may subscribe."""


class Topic(Struct, frozen=True):
    id: str
    owner_id: str
    name: str
    type: TopicType
    partitions: int
    retention: Retention
    access_policy: AccessPolicy
    created_at: float
    deleted: bool = False
    version: int = 0
    """Rises with every change to the topic, or to a subscription in a way that fan-out must see."""
    changes: tuple[str, ...] = ()
    """For each of the latest versions, oldest first, the id of the subscription or topic that changed."""
    access_changes: tuple[AccessChange, ...] = ()
    """Oldest first."""
    access_known_since: float = 0
    """The time of the last change that is no longer remembered."""
    sns_attributes: dict[str, str] = {}
    """Those that have been set through SNS's protocol, as they were given."""
    tags: dict[str, str] = {}

    @property
    def fifo(self) -> bool:
        return self.type == "fifo"

    def allows(self, account_id: str, right: Right) -> bool:
        if self.deleted:
            return False
        if account_id == self.owner_id:
            return True
        policy = self.access_policy
        granted = {
            "see": policy.publish + policy.subscribe,
            "publish": policy.publish,
            "subscribe": policy.subscribe,
            "manage": (),
        }[right]
        return any(name in granted for name in _names_of(account_id))

    @property
    def access_changed_at(self) -> float:
        return self.access_changes[-1].at if self.access_changes else 0

    def could_subscribe(self, account_id: str, time: float) -> bool | None:
        """None when the changes since then are no longer all remembered."""
        if account_id == self.owner_id:
            return True
        if time < self.access_known_since:
            return None
        later = [change.accounts for change in self.access_changes if change.at > time]
        return any(
            (name in self.access_policy.subscribe) != sum(name in accounts for accounts in later) % 2
            for name in _names_of(account_id)
        )

    def with_access(self, policy: AccessPolicy, at: float) -> "Topic":
        changed = tuple(sorted(set(policy.subscribe) ^ set(self.access_policy.subscribe)))
        changes = [*self.access_changes, AccessChange(at, changed)] if changed else list(self.access_changes)
        known_since = self.access_known_since
        while (
            len(changes) > REMEMBERED_ACCESS_CHANGES
            or sum(len(change.accounts) for change in changes) > REMEMBERED_ACCOUNTS
        ):
            known_since = changes.pop(0).at
        return replace(
            self, access_policy=policy, access_changes=tuple(changes), access_known_since=known_since
        )


class RemoveTopic(Task, frozen=True):
    """Remove what a deleted topic leaves behind."""

    kind = "removeTopic"
    topic_id: str
