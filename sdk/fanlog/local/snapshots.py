"""The emulator's saved state: tables, unhandled stream records, queues and keys, all of one moment.

They share one file, because a table saved without its stream, or a second before a queue, loses the
messages that were between the two. The emulator writes the file, and the stack reads only its first line.
"""

import json
import os
from pathlib import Path

UNREADABLE = 3
"""The emulator's exit status when it cannot load its state."""

# The stream pollers keep their checkpoints in the emulator, so that a snapshot holds those of its moment.
CHECKPOINT_TABLE = "fanlog-checkpoints"


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unsaved = folder / "unsaved"
        """Exists from the emulator's first change until its last save."""
        self._path = folder / "snapshot.jsonl"

    def exist(self) -> bool:
        return self._path.exists()

    def taken_at(self) -> float:
        with self._path.open() as file:
            return float(json.loads(file.readline())["takenAt"])

    def read(self) -> str:
        return self._path.read_text().partition("\n")[2]

    def write(self, taken_at: float, state: str) -> None:
        draft = self._path.with_suffix(".tmp")
        with draft.open("w") as file:
            print(json.dumps({"takenAt": taken_at}), state, sep="\n", file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(self._path)
