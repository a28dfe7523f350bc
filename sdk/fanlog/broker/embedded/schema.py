"""The format of an embedded Broker's file."""

import sqlite3

from fanlog.errors import StorageError

APPLICATION_ID = int.from_bytes(b"FLog")
FORMAT_VERSION = 1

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


def is_blank(sql: sqlite3.Connection, name: str) -> bool:
    """Raises if it is neither blank nor in a format that this release reads."""
    application, version, tables = sql.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or tables):
        raise StorageError(f"{name} is another program's database; give the Broker a file of its own")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{name} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade fanlog"
        )
    return not tables


def create_if_blank(sql: sqlite3.Connection, name: str) -> None:
    if is_blank(sql, name):
        for statement in _SCHEMA.split(";"):
            sql.execute(statement)
        sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
