"""Retention as a strategy. `fanlog.Retention` is one, and an embedded Broker also takes your own."""

import inspect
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
    decide = getattr(retention, "may_evict", None)
    if isinstance(retention, type) or (callable(retention) and decide is None):
        raise TypeError(f"retention takes a Retention, or an object with may_evict; not {retention!r}")
    if inspect.iscoroutinefunction(decide):
        raise TypeError("may_evict cannot be async, since it runs inside publishes and pulls")
    built_in = getattr(type(retention), "may_evict", None) is Retention.may_evict
    return retention if isinstance(retention, RetentionPolicy) and not built_in else None
