"""Loads and saves ministack's state, inside its process.

ministack's own saving leaves out the streams, and happens only at a clean stop. This uses its private
names instead, which is safe because its version is pinned.
"""

import asyncio
import json
import os
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from fanlog.local.snapshots import CHECKPOINT_TABLE, Snapshots

PAUSE_SECONDS = 1
# A save writes everything, so a large state is saved less often: at most a quarter of the time.
PAUSE_PER_SAVE_SECOND = 3

_SERVICES: dict[str, Any] = {
    name: import_module(f"ministack.services.{name}") for name in ("dynamodb", "sqs", "kms")
}
_CODEC: Any = import_module("ministack.core.persistence")
# Calls that change nothing worth a save. Idle pollers and schedules make them all the time.
_READS = ("Get", "BatchGet", "TransactGet", "Query", "Scan", "List", "Describe", "Receive", "Decrypt")


class Persistence:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._changed = False
        self._saving: asyncio.Task[None] | None = None
        self._writer: int | None = None

    def open(self) -> None:
        """Load the state, and from now on save it soon after each change."""
        # Format 1 has ministack's own file for each service.
        files = {name: self._snapshots.folder / f"{name}.json" for name in _SERVICES}
        if self._snapshots.exist():
            _restore(_decode(self._snapshots.read()))
        else:
            _restore(
                {name: _decode(file.read_text())["payload"] for name, file in files.items() if file.exists()}
            )
            self._save(time.time())
        for file in files.values():
            file.unlink(missing_ok=True)
        for service in _SERVICES.values():
            service.handle_request = self._noting_changes(service.handle_request)

    def close(self) -> None:
        if self._writer:
            with suppress(ChildProcessError):
                os.waitpid(self._writer, 0)
        self._save(time.time())
        self._snapshots.unsaved.unlink(missing_ok=True)

    def _noting_changes(self, handle: Callable[..., Any]) -> Callable[..., Any]:
        def noting(method: str, path: str, headers: dict[str, str], *rest: Any) -> Any:
            if not headers.get("x-amz-target", "").rpartition(".")[2].startswith(_READS):
                self._changed = True
                if self._saving is None:
                    self._snapshots.unsaved.touch()
                    self._saving = asyncio.create_task(self._keep_saving())
            return handle(method, path, headers, *rest)

        return noting

    async def _keep_saving(self) -> None:
        took = 0.0
        while True:
            await asyncio.sleep(max(PAUSE_SECONDS, PAUSE_PER_SAVE_SECOND * took))
            if self._changed:
                self._changed, started = False, time.monotonic()
                try:
                    await self._save_in_background()
                except OSError:
                    traceback.print_exc()
                    self._changed = True
                took = time.monotonic() - started

    async def _save_in_background(self) -> None:
        """The fork falls between two calls, so its copy is consistent, and no call waits for the disk."""
        now = time.time()
        self._writer = os.fork()
        if not self._writer:
            try:
                self._save(now)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        _, status = await asyncio.to_thread(os.waitpid, self._writer, 0)
        if status:
            raise OSError("the snapshot was not written")

    def _save(self, now: float) -> None:
        state = {name: service.get_state() for name, service in _SERVICES.items()}
        state["streams"] = _unhandled_records()
        self._snapshots.write(now, json.dumps(state, default=_CODEC._json_default))


def _decode(text: str) -> Any:
    return json.loads(text, object_hook=_CODEC._json_object_hook)


def _restore(state: dict[str, Any]) -> None:
    for name, service in _SERVICES.items():
        service.load_persisted_state(state.get(name))
    now = time.time()
    for table, records in state.get("streams", {}).items():
        for record in records:
            # Time spent stopped does not count against a stream's 24 hours.
            record["dynamodb"]["ApproximateCreationDateTime"] = int(now)
        _SERVICES["dynamodb"]._stream_records[table] = records
    for queue in _SERVICES["sqs"]._queues.all_values():
        for message in queue["messages"]:
            # Whoever received it is gone. If it waits for a retry, `push` knows when, and hides it again.
            if message["receive_count"]:
                message["visible_at"] = min(message["visible_at"], now)


def _unhandled_records() -> dict[str, list[Any]]:
    """Each table's stream, from the checkpoint of its slowest reader."""
    dynamodb = _SERVICES["dynamodb"]
    items = dynamodb._tables.get(CHECKPOINT_TABLE, {}).get("items", {})
    unhandled = {}
    for table, records in dynamodb._stream_records.items():
        positions = {record["dynamodb"]["SequenceNumber"]: n for n, record in enumerate(records, 1)}
        readers = [
            reader for item in items.get(table, {}).values() for reader in item["readers"]["M"].values()
        ]
        unhandled[table] = records[min((positions.get(reader["S"], 0) for reader in readers), default=0) :]
    return unhandled
