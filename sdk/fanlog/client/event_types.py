"""The account's catalogue of event types. It is for people to read, and publishing does not check it."""

from collections.abc import Iterator
from typing import Any

from fanlog.client.session import Capability, route
from fanlog.records import Json, Record, stated


class EventType(Record, frozen=True):
    name: str
    description: str
    example: Any = None
    schema: Any = None


class EventTypes(Capability):
    def put_event_type(
        self, name: str, description: str, *, example: object = None, schema: Json | None = None
    ) -> EventType:
        """Add the type, or replace it whole. `example` is any JSON value, and is what a test sends."""
        body = stated(description=description, example=example, schema=schema)
        return self._session.call("PUT", route("event-types", name), EventType, body)

    def get_event_type(self, name: str) -> EventType:
        return self._session.get(route("event-types", name), EventType)

    def list_event_types(self, *, page_size: int | None = None) -> Iterator[EventType]:
        """The whole catalogue, in order of name."""
        return self._session.pages(route("event-types"), "eventTypes", EventType, pageSize=page_size)

    def delete_event_type(self, name: str) -> None:
        """Remove it from the catalogue. Messages and subscriptions that name it are not affected."""
        self._session.delete(route("event-types", name))
