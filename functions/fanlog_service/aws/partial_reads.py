"""A batch read for a caller that has another way to get what it leaves out."""

from collections.abc import Sequence
from typing import Any

from fanlog_service.aws.clients import Clients
from fanlog_service.aws.items import Item, Key, from_wire

MAX_KEYS = 100


def get_available(clients: Clients, table_name: str, keys: Sequence[Key]) -> list[Item]:
    """One consistent read of up to `MAX_KEYS`. Unlike `Table.get_many`, it does not wait for a throttled
    key, so an item that is left out may still exist."""
    request: Any = {table_name: {"Keys": [key.wire() for key in keys], "ConsistentRead": True}}
    reply = clients.dynamodb.batch_get_item(RequestItems=request)
    return [from_wire(wire) for wire in reply["Responses"].get(table_name, ())]
