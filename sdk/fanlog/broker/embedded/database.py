"""One SQLite connection, shared by threads, and its transactions."""

import os
import random
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from weakref import WeakSet

from fanlog.broker.embedded import schema
from fanlog.errors import FanlogError, StorageError

T = TypeVar("T")

BUSY_SECONDS = 30
# SQLite's own waits grow to 100 ms, so a busy process would starve the one that has waited longest.
_LONGEST_PAUSE_SECONDS = 0.002
_LARGEST_IDLE_WAL_BYTES = 4 * 1024 * 1024


class Database:
    def __init__(self, path: Path | None) -> None:
        self._path = path.absolute() if path else None
        self._name = str(path) if path else "The embedded log"
        self._connection: sqlite3.Connection | None = None
        self._synced: bool | None = None
        self._lock = threading.RLock()
        self._inherited = False
        self._users: set[object] = {self}
        _open.add(self)
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self.write(lambda: schema.create_if_blank(self._connected(), self._name))
        except (OSError, StorageError) as error:
            self.close()
            if path and path.is_dir():
                raise StorageError(f"{path} cannot be opened: it is a folder, and not a file") from error
            raise error if isinstance(error, StorageError) else StorageError(f"{path}: {error}") from None

    @property
    def in_use_by_this_thread(self) -> bool:
        """True for a signal handler that has interrupted a call, and for a retention policy."""
        # A flag of our own would lag the lock by an instruction. `threading.Condition` asks the same way.
        return bool(self._lock._is_owned())  # type: ignore[attr-defined]

    def execute(self, query: str, values: Sequence[object] | Mapping[str, object] = ()) -> sqlite3.Cursor:
        return self._connected().execute(query, values)

    def executemany(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        self._connected().executemany(query, rows)

    def read(self, work: Callable[[], T]) -> T:
        return self._transact("BEGIN", None, work)

    def write(self, work: Callable[[], T], *, synced: bool = True) -> T:
        """Without `synced`, a power cut may undo it, though never a crash. A later write syncs it too."""
        return self._transact("BEGIN IMMEDIATE", synced, work)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        self._check_usable()
        self._users.add(user := object())
        try:
            yield
        finally:
            self._release(user)

    def close(self) -> None:
        if not self._inherited:
            self._release(self)

    def _transact(self, begin: str, synced: bool | None, work: Callable[[], T]) -> T:
        """It takes a function, because Ctrl-C can strike between a `with` and an `__exit__` written in
        Python. Those of the lock and the connection are not."""
        deadline = time.monotonic() + BUSY_SECONDS
        self._check_usable()
        if self.in_use_by_this_thread:
            raise RuntimeError(
                "A retention policy or a signal handler may not call its Broker, except to close it"
            )
        while True:
            try:
                with self._lock:
                    try:
                        self._check_usable()
                        with self._connected() as connection:
                            if self._path and synced is not None and synced != self._synced:
                                self._sync(connection, synced)
                            connection.execute(begin)
                            return work()
                    finally:
                        if not self._users:
                            self._disconnect()
            except sqlite3.Error as error:
                busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise StorageError(f"{self._name}: {error}") from error
            time.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))

    def _sync(self, connection: sqlite3.Connection, synced: bool) -> None:
        # Unknown meanwhile, in case this is interrupted.
        self._synced = None
        connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
        self._synced = synced

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            target = self._path or ":memory:"
            connection = sqlite3.connect(target, timeout=0, isolation_level=None, check_same_thread=False)
            try:
                # First, so that somebody else's database is left as it was.
                if schema.is_blank(connection, self._name):
                    connection.execute("PRAGMA auto_vacuum = FULL")
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute(f"PRAGMA journal_size_limit = {_LARGEST_IDLE_WAL_BYTES}")
                connection.execute("PRAGMA foreign_keys = ON")
            except BaseException:
                connection.close()
                raise
            self._connection, self._synced = connection, None
        return self._connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _check_usable(self) -> None:
        if not self._users:
            raise FanlogError("This Broker is closed")
        if self._inherited:
            raise FanlogError("An embedded Broker does not survive a fork; open one in each process")

    def _release(self, user: object) -> None:
        self._users.discard(user)
        # A call that a signal handler has interrupted does this when it ends.
        if not self._users and not self.in_use_by_this_thread:
            with self._lock:
                self._disconnect()

    def before_fork(self) -> None:
        """A child would inherit SQLite's record of the file's locks, but not the locks. The parent could then
        delete the write-ahead log under it. So the file is closed, and opened again on its next use."""
        in_call = self.in_use_by_this_thread
        self._lock.acquire()
        if self._path and not in_call:
            self._disconnect()

    def after_fork(self, in_child: bool) -> None:
        self._inherited |= in_child
        self._lock.release()


_open: WeakSet[Database] = WeakSet()
_forking: list[Database] = []
_fork_lock = threading.Lock()


def _before_fork() -> None:
    _fork_lock.acquire()
    _forking[:] = _open.copy()
    for database in _forking:
        database.before_fork()


def _after_fork(in_child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(in_child)
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
