from typing import Annotated, Literal

from msgspec import Meta, Struct

from fanlog_service.clock import DAY
from fanlog_service.jobs.model import Task
from fanlog_service.web.model import Model

TopicType = Literal["standard", "fifo"]
Right = Literal["see", "publish", "subscribe", "manage"]

DEFAULT_PARTITIONS = {"standard": 1, "fifo": 8}
MAX_PARTITIONS = 256
# How far a cache of subscriptions can fall behind and still catch up by loading only what changed.
REMEMBERED_CHANGES = 32

_Accounts = Annotated[
    tuple[Annotated[str, Meta(pattern=r"^(?!.*\n)(\*|[A-Za-z0-9_-]{1,64})$")], ...], Meta(max_length=100)
]
_Size = Annotated[int, Meta(ge=1, le=2**53 - 1)]


class AccessPolicy(Model):
    """Accounts besides the owner that may publish and subscribe. `*` is any account."""

    publish: _Accounts = ()
    subscribe: _Accounts = ()


class Retention(Model):
    """How much of the log is kept. Sizes are per partition, and every stated limit applies."""

    max_age_seconds: Annotated[int, Meta(ge=1, le=365 * DAY)] = 7 * DAY
    max_messages: _Size | None = None
    max_bytes: _Size | None = None
    until_acked: bool = False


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
        return account_id in granted or "*" in granted


class RemoveTopic(Task, frozen=True):
    """Remove what a deleted topic leaves behind."""

    kind = "removeTopic"
    topic_id: str
