"""What a handler is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import Any, Protocol, Self

from fanlog.client.log import LogMessage
from fanlog.records import Scalar


@dataclass(frozen=True, kw_only=True, slots=True)
class Message:
    id: str
    topic: str
    payload: bytes
    headers: Mapping[str, Scalar | tuple[Scalar, ...]] = field(hash=False)
    partition: int
    offset: int
    timestamp: datetime
    subject: str | None = None
    group_id: str | None = None
    deliveries: int = 1
    event_type: str | None = None
    client_ref: str | None = None

    @classmethod
    def from_log(cls, topic: str, logged: LogMessage) -> Self:
        return cls(
            id=logged.id,
            topic=topic,
            payload=logged.payload,
            headers=frozen_headers(logged.attributes),
            partition=logged.partition,
            offset=logged.offset,
            timestamp=logged.published_at,
            subject=logged.subject,
            group_id=logged.group_id,
            deliveries=logged.deliveries or 1,
            event_type=logged.event_type,
            client_ref=logged.client_ref,
        )


def frozen_headers(attributes: Mapping[str, Any]) -> Mapping[str, Scalar | tuple[Scalar, ...]]:
    return MappingProxyType(
        {name: tuple(value) if isinstance(value, list) else value for name, value in attributes.items()}
    )


class Listener(Protocol):
    def on_message(self, message: Message, /) -> object: ...


Handler = Callable[[Message], object] | Listener
"""Returning `False` or raising retries the message; anything else acknowledges it."""
