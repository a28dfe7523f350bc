"""How far each function has handled its table's stream, kept in a table beside the data."""

import threading
from collections.abc import Sequence
from typing import Any

from fanlog.local.snapshots import CHECKPOINT_TABLE
from fanlog.local.streams import StreamPoller


class Checkpoints:
    """One item for each streamed table, which maps the names of its readers to sequence numbers."""

    def __init__(self, dynamodb: Any, streams: Sequence[StreamPoller]) -> None:
        self._dynamodb = dynamodb
        self._streams = streams
        self._saved: dict[str, dict[str, dict[str, str]]] = {}
        self._lock = threading.Lock()

    def resume(self) -> None:
        """Start each poller after its checkpoint."""
        if CHECKPOINT_TABLE not in self._dynamodb.list_tables()["TableNames"]:
            self._dynamodb.create_table(
                TableName=CHECKPOINT_TABLE,
                KeySchema=[{"AttributeName": "table", "KeyType": "HASH"}],
                AttributeDefinitions=[{"AttributeName": "table", "AttributeType": "S"}],
                BillingMode="PAY_PER_REQUEST",
            )
        for item in self._dynamodb.scan(TableName=CHECKPOINT_TABLE)["Items"]:
            self._saved[item["table"]["S"]] = item["readers"]["M"]
        for stream in self._streams:
            if checkpoint := self._saved.get(stream.table_name, {}).get(stream.name):
                stream.resume_after(checkpoint["S"])

    def save(self, table: str) -> None:
        with self._lock:
            readers = {
                each.name: {"S": each.checkpoint} for each in self._streams if each.table_name == table
            }
            if readers != self._saved.get(table):
                item = {"table": {"S": table}, "readers": {"M": readers}}
                self._dynamodb.put_item(TableName=CHECKPOINT_TABLE, Item=item)
                self._saved[table] = readers
