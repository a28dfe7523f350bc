"""The SQLite file, or its stand-in in memory: its format, and transactions on its one connection."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fanlog.errors import FanlogError, StorageError

APPLICATION_ID = int.from_bytes(b"FLog")
FORMAT_VERSION = 1
BUSY_SECONDS = 30
_LARGEST_IDLE_WAL_BYTES = 4 * 1024 * 1024

# Each `doc` is JSON for settings, and MessagePack for what is written with every message.
_SCHEMA = """
CREATE TABLE topics (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, doc BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE partitions (
    key INTEGER PRIMARY KEY,
    topic TEXT NOT NULL REFERENCES topics ON DELETE CASCADE,
    number INTEGER NOT NULL,
    earliest INTEGER NOT NULL DEFAULT 0,
    next INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    oldest_at REAL NOT NULL DEFAULT 0,
    newest_at REAL NOT NULL DEFAULT 0,
    UNIQUE (topic, number)
);
CREATE TABLE messages (
    partition INTEGER NOT NULL REFERENCES partitions ON DELETE CASCADE,
    offset INTEGER NOT NULL,
    at REAL NOT NULL,
    size INTEGER NOT NULL,
    doc BLOB NOT NULL,
    UNIQUE (partition, offset)
);
CREATE TABLE deduplication (
    topic TEXT NOT NULL REFERENCES topics ON DELETE CASCADE,
    name TEXT NOT NULL,
    message TEXT NOT NULL,
    partition INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (topic, name)
) WITHOUT ROWID;
CREATE TABLE subscriptions (
    id TEXT PRIMARY KEY,
    topic TEXT NOT NULL REFERENCES topics ON DELETE CASCADE,
    name TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    dead_lettered INTEGER NOT NULL DEFAULT 0,
    redelivered INTEGER NOT NULL DEFAULT 0,
    UNIQUE (topic, name)
) WITHOUT ROWID;
CREATE TABLE settings (
    subscription TEXT PRIMARY KEY REFERENCES subscriptions ON DELETE CASCADE,
    doc BLOB NOT NULL
);
CREATE TABLE cursors (
    subscription TEXT NOT NULL REFERENCES subscriptions ON DELETE CASCADE,
    partition INTEGER NOT NULL,
    committed INTEGER NOT NULL,
    doc BLOB NOT NULL,
    PRIMARY KEY (subscription, partition)
);
CREATE INDEX cursors_by_partition ON cursors (partition);
CREATE TABLE dlqs (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE dead_letters (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    dlq TEXT NOT NULL,
    subscription TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    at REAL NOT NULL,
    doc BLOB NOT NULL
);
CREATE INDEX dead_letters_by_dlq ON dead_letters (dlq);
CREATE INDEX dead_letters_by_subscription ON dead_letters (subscription, dlq);
CREATE TABLE redriven (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    subscription TEXT NOT NULL REFERENCES subscriptions ON DELETE CASCADE,
    handed INTEGER NOT NULL DEFAULT 0,
    lease TEXT,
    until REAL NOT NULL DEFAULT 0,
    doc BLOB NOT NULL
);
CREATE INDEX redriven_by_subscription ON redriven (subscription)
"""


class Database:
    def __init__(self, path: Path | None) -> None:
        self._name = str(path) if path else "The embedded log"
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._users = 1
        self._closing = False
        self._synced = True
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self.sql = sqlite3.connect(
                path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            cause = "it is a folder, and not a file" if path and path.is_dir() else error
            raise StorageError(f"{self._name} cannot be opened: {cause}") from error
        try:
            self._prepare()
        except BaseException:
            self.sql.close()
            raise

    def reading(self) -> "_Transaction":
        return _Transaction(self, "BEGIN", None)

    def writing(self, *, synced: bool = True) -> "_Transaction":
        """Without `synced`, a power cut may undo it, though never a crash. A later write syncs it too."""
        return _Transaction(self, "BEGIN IMMEDIATE", synced)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        with self._lock:
            self._check_usable()
            self._users += 1
        try:
            yield
        finally:
            self._release()

    def close(self) -> None:
        if self._process != os.getpid():
            return
        with self._lock:
            if not self._closing:
                self._closing = True
                self._release()

    def begin(self, statement: str, synced: bool | None) -> None:
        # Before the lock, which a fork may have copied while it was held.
        self._check_usable()
        self._lock.acquire()
        try:
            self._check_usable()
            if self.sql.in_transaction:
                raise RuntimeError("A retention policy may not call its Broker")
            try:
                if synced not in (None, self._synced):
                    self.sql.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                    self._synced = not self._synced
                self.sql.execute(statement)
            except BaseException as error:
                self._undo(error)
                raise
        except BaseException:
            self._lock.release()
            raise

    def end(self, error: BaseException | None) -> None:
        try:
            if error is None:
                self.sql.execute("COMMIT")
            else:
                self._undo(error)
        except sqlite3.Error as failure:
            self._undo(failure)
        finally:
            self._lock.release()

    def _undo(self, error: BaseException) -> None:
        self.sql.rollback()
        if isinstance(error, sqlite3.Error):
            raise StorageError(f"{self._name}: {error}") from error

    def _check_usable(self) -> None:
        if not self._users:
            raise FanlogError("This Broker is closed")
        if self._process != os.getpid():
            raise FanlogError("An embedded Broker does not survive a fork; open one in each process")

    def _release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.sql.close()

    def _prepare(self) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                # First, so that somebody else's database is left as it was.
                if self._is_blank():
                    self.sql.execute("PRAGMA auto_vacuum = FULL")
                self.sql.execute("PRAGMA journal_mode = WAL")
                self.sql.execute(f"PRAGMA journal_size_limit = {_LARGEST_IDLE_WAL_BYTES}")
                self.sql.execute("PRAGMA synchronous = FULL")
                self.sql.execute("PRAGMA foreign_keys = ON")
                break
            except sqlite3.Error as error:
                # SQLite does not wait when two processes turn on the write-ahead log at once.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise StorageError(f"{self._name} cannot be opened: {error}") from error
                time.sleep(0.01)
        with self.writing():
            if self._is_blank():
                for statement in _SCHEMA.split(";"):
                    self.sql.execute(statement)
                self.sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _is_blank(self) -> bool:
        application, version, tables = self.sql.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or tables):
            raise StorageError(
                f"{self._name} is another program's database; give the Broker a file of its own"
            )
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{self._name} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade fanlog"
            )
        return not tables


class _Transaction:
    """A class, because a generator would cost a tenth of a publish."""

    __slots__ = ("_database", "_statement", "_synced")

    def __init__(self, database: Database, statement: str, synced: bool | None) -> None:
        self._database = database
        self._statement = statement
        self._synced = synced

    def __enter__(self) -> None:
        self._database.begin(self._statement, self._synced)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._database.end(error)
