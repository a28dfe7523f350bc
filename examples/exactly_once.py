"""Apply each payment to a SQLite ledger exactly once, however often this process is killed.

    python examples/exactly_once.py publish 1000 payments.db
    python examples/exactly_once.py consume ledger.db payments.db

The last argument is an embedded Broker's file. Leave it out to use `fanlog dev` or a deployment.
"""

import json
import sqlite3
import sys
import time
import uuid
from contextlib import closing

from fanlog import Broker, Client, Draft, Message

TOPIC = "payments"

SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (payment INTEGER NOT NULL, account TEXT NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS offsets (partition INTEGER PRIMARY KEY, applied_through INTEGER NOT NULL);
"""


class Ledger:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        db.executescript(SCHEMA)

    def on_message(self, message: Message) -> None:
        payment = json.loads(message.payload)
        # One transaction holds both the offset and the effect, so a crash keeps both or neither.
        with self.db:
            advanced = self.db.execute(
                """INSERT INTO offsets VALUES (:partition, :offset)
                   ON CONFLICT DO UPDATE SET applied_through = :offset WHERE applied_through < :offset""",
                {"partition": message.partition, "offset": message.offset},
            ).rowcount
            # Otherwise this is a redelivery: it was applied, and the process died before it acknowledged.
            if advanced:
                self.db.execute("INSERT INTO entries VALUES (:payment, :account, :cents)", payment)
        print(f"{'Applied' if advanced else 'Skipped'} payment {payment['payment']}", flush=True)


def open_broker(log: str | None = None) -> Broker:
    return Broker.embedded(log) if log else Broker(Client.from_environment(), poll_seconds=1)


def publish(broker: Broker, count: int) -> None:
    broker.create_topic(TOPIC, type="fifo", partitions=2)
    run = uuid.uuid4().hex
    for first in range(0, count, 10):
        account = f"account-{first // 10 % 7}"
        drafts = [
            # The deduplication id is the publisher's half of the contract: it makes a retry safe.
            Draft(
                json.dumps({"payment": number, "account": account, "cents": 100 + number}),
                group_id=account,
                deduplication_id=f"{run}-{number}",
            )
            for number in range(first, min(first + 10, count))
        ]
        broker.publish_batch(TOPIC, drafts)
    print(f"Published {count} payments")


def consume(broker: Broker, path: str) -> None:
    with closing(sqlite3.connect(path, check_same_thread=False)) as db:
        with broker:
            # A short deadline, so that a successor soon gets the lease of a process that was killed.
            consumer = broker.subscribe(
                TOPIC, "ledger", Ledger(db), start_from="earliest", buffer_size=50, ack_deadline_seconds=2
            )
            while consumer.running and consumer.progress().backlog:
                time.sleep(0.2)
        count, cents = db.execute("SELECT count(*), total(cents) FROM entries").fetchone()
    print(f"The ledger holds {count} payments, worth {cents / 100:.2f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["publish", count, *log] if len(log) < 2:
            with open_broker(*log) as publisher:
                publish(publisher, int(count))
        case ["consume", path, *log] if len(log) < 2:
            consume(open_broker(*log), path)
        case _:
            sys.exit(__doc__)
