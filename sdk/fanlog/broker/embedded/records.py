"""A message as the file holds it, and as handlers and lists of dead letters are given it."""

from types import MappingProxyType

import msgspec

from fanlog.broker.message import Message, frozen_headers
from fanlog_service.clock import as_datetime
from fanlog_service.messages import model

Stored = model.Message
encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Stored).decode

_NO_HEADERS: MappingProxyType[str, None] = MappingProxyType({})


def place_of(stored: Stored) -> model.Place:
    assert stored.place is not None
    return stored.place


def as_message(stored: Stored, topic_name: str, deliveries: int = 1) -> Message:
    content, place = stored.content, place_of(stored)
    return Message(
        id=stored.id,
        topic=topic_name,
        payload=content.payload,
        headers=frozen_headers(content.decoded_attributes()) if content.attributes else _NO_HEADERS,
        partition=place.partition,
        offset=place.offset,
        timestamp=as_datetime(stored.published_at),
        subject=content.subject,
        group_id=content.group_id,
        deliveries=deliveries,
        event_type=content.event_type,
        client_ref=content.client_ref,
    )
