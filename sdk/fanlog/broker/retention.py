"""Retention as a strategy. `fanlog.Retention` is one, and an embedded Broker also takes your own."""

from typing import Protocol, runtime_checkable

from fanlog.broker.message import Message
from fanlog.client.topics import Retention


class EvictionCandidate(Protocol):
    """A partition's oldest message. It is valid only during the call that it is given to."""

    @property
    def age_seconds(self) -> float: ...

    @property
    def retained_messages(self) -> int:
        """How many the partition holds, counting this one."""

    @property
    def retained_bytes(self) -> int:
        """The size of their payloads, subjects and headers."""

    @property
    def acknowledged(self) -> bool:
        """Whether the topic has subscriptions, and all of them are past it."""

    @property
    def message(self) -> Message: ...


@runtime_checkable
class RetentionPolicy(Protocol):
    def may_evict(self, candidate: EvictionCandidate, /) -> bool:
        """Asked about each partition's messages from the oldest on, until it says no."""


def custom_policy(retention: object) -> RetentionPolicy | None:
    """The argument, if it is code of the caller's and not limits that can be stored."""
    built_in = getattr(type(retention), "may_evict", None) is Retention.may_evict
    return retention if isinstance(retention, RetentionPolicy) and not built_in else None
