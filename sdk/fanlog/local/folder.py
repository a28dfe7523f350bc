"""The data folder.

dev.json       the URL and keys, for users' tools; present once the stack is ready
env.sh         the same for a shell to source, with the first account's key
aws-config     the same as an AWS profile named fanlog, for SNS's clients
admin.json     where `fanlog admin --local` finds the emulator and the tables
stack.json     the format version, accounts and mappings
backlog.json   parked stream records, and those of them that a start has taken up and not yet handled
state/         a snapshot of the emulator's tables, streams, queues and keys
"""

import fcntl
import os
import shlex
import threading
import time
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec

from fanlog.local.errors import LocalStackError
from fanlog.local.mappings import Mapping
from fanlog.local.polling import Record
from fanlog.local.snapshots import Snapshots

T = TypeVar("T")

FORMAT_VERSION = 2
LOCK_WAIT_SECONDS = 2
SAVE_SECONDS = 120


class LocalAccount(msgspec.Struct, frozen=True, rename="camel"):
    account_id: str
    access_key_id: str
    secret_access_key: str

    def __repr__(self) -> str:
        return f"LocalAccount(account_id={self.account_id!r}, access_key_id={self.access_key_id!r})"


class _Versioned(msgspec.Struct):
    version: int = FORMAT_VERSION


class Saved(_Versioned):
    accounts: list[LocalAccount] = []
    mappings: list[Mapping] = []


class Backlog(_Versioned):
    records: dict[str, list[Record]] = {}
    """By poller, the records that its stream will not bring again. Each start tries them."""
    alarms: dict[str, list[float]] = {}
    """By queue, the times at which hidden messages show again."""


class Running(msgspec.Struct, rename="camel"):
    emulator_port: int
    environ: dict[str, str]


def running_stack(path: Path) -> Running:
    """Raises `LocalStackError` unless a stack is running in the folder."""
    try:
        with (path / "owner").open("rb") as owner:
            fcntl.flock(owner, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        # Only the lock tells: a stack that stopped leaves its files, and its port may be another's now.
        try:
            return msgspec.json.decode((path / "admin.json").read_bytes(), type=Running)
        except (OSError, msgspec.DecodeError):
            raise LocalStackError(
                f"The local stack in {path.resolve()} is still starting, or is of an earlier release."
            ) from None
    except OSError:
        pass
    raise LocalStackError(f"No local stack is running in {path.resolve()}.")


class _Log(TextIOWrapper):
    """A function may still be running when the stack stops. What it logs then is dropped, or `logging`
    would report the closed file with a traceback on the user's terminal."""

    def write(self, text: str) -> int:
        return 0 if self.closed else super().write(text)

    def flush(self) -> None:
        if not self.closed:
            super().flush()


class Folder:
    """Locked from when it is made until it is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.snapshots = Snapshots(self.path / "state")
        self._writing = threading.Lock()
        with ExitStack() as locks:
            try:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.snapshots.folder.mkdir(mode=0o700, exist_ok=True)
                self._lock(locks, "owner", LOCK_WAIT_SECONDS)
                # The emulator shares this one. That of a stack that was just killed holds it while it saves.
                self.lock_descriptor = self._lock(locks, "lock", SAVE_SECONDS)
            except OSError as error:
                raise LocalStackError(
                    f"Cannot use {self.path} as the data folder: {error.strerror}."
                ) from None
            self._locks = locks.pop_all()
        for announcement in ("admin.json", "dev.json", "env.sh", "aws-config"):
            (self.path / announcement).unlink(missing_ok=True)

    def close(self) -> None:
        self._locks.close()

    def open_log(self) -> TextIO:
        file = (self.path / "fanlog.log").open("ab")
        return _Log(file, encoding="utf-8", errors="backslashreplace", line_buffering=True)

    def load(self) -> tuple[Saved, Backlog]:
        return self._read("stack.json", Saved), self._read("backlog.json", Backlog)

    def save(self, saved: Saved) -> None:
        self._write("stack.json", saved)

    def save_backlog(self, backlog: Backlog) -> None:
        self._write("backlog.json", backlog)

    def announce_to_admin(self, running: Running) -> None:
        self._write("admin.json", running)

    def announce(self, url: str, region: str, accounts: list[LocalAccount]) -> None:
        variables = {
            "FANLOG_URL": url,
            "FANLOG_ACCESS_KEY_ID": accounts[0].access_key_id,
            "FANLOG_SECRET_ACCESS_KEY": accounts[0].secret_access_key,
            "FANLOG_REGION": region,
        }
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        self._write_bytes("env.sh", exports.encode())
        # The endpoint is the whole profile's, so that no client which uses it can reach AWS.
        profile = {
            "region": region,
            "endpoint_url": f"{url}/sns",
            "aws_access_key_id": accounts[0].access_key_id,
            "aws_secret_access_key": accounts[0].secret_access_key,
        }
        lines = ["[profile fanlog]", *(f"{name} = {value}" for name, value in profile.items()), ""]
        self._write_bytes("aws-config", "\n".join(lines).encode())
        self._write("dev.json", {"url": url, "region": region, "accounts": accounts})

    def _lock(self, locks: ExitStack, name: str, wait_seconds: float) -> int:
        descriptor = os.open(self.path / name, os.O_CREAT | os.O_RDWR, 0o600)
        locks.callback(os.close, descriptor)
        deadline = time.monotonic() + wait_seconds
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return descriptor
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise LocalStackError(
                        f"Another stack is using {self.path}. Stop it, or choose another data folder."
                    ) from None
                time.sleep(0.05)

    def _read(self, name: str, kind: type[T]) -> T:
        path = self.path / name
        try:
            text = path.read_bytes() if path.exists() else b"{}"
            version = msgspec.json.decode(text, type=_Versioned).version
            if version > FORMAT_VERSION:
                raise LocalStackError(
                    f"{self.path} has format version {version}, and this Fanlog reads up to "
                    f"{FORMAT_VERSION}. Upgrade Fanlog, or choose another data folder."
                )
            return msgspec.json.decode(text, type=kind)
        except (OSError, msgspec.DecodeError) as error:
            raise LocalStackError(
                f"Cannot read {path}: {error}. Delete the folder to start afresh."
            ) from None

    def _write(self, name: str, content: object) -> None:
        self._write_bytes(name, msgspec.json.format(msgspec.json.encode(content)) + b"\n")

    def _write_bytes(self, name: str, content: bytes) -> None:
        """Readable by its owner alone, and never seen half written."""
        draft = self.path / f"{name}.tmp"
        with self._writing:
            with os.fdopen(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "wb") as file:
                file.write(content)
            draft.replace(self.path / name)
