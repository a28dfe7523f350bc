"""`make baselines`: add what this release offers and stores to what earlier ones did."""

import gzip
import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from fanlog.broker.embedded import schema
from fanlog.local import LocalStack, folder
from fanlog_service.aws.items import FORMAT_VERSION
from tests.compatibility import embedded_file, snapshot, surfaces

RELEASED = Path(__file__).with_name("released")


def record_surfaces():
    for name, current in surfaces.current().items():
        path = RELEASED / f"{name}.json"
        if broken := surfaces.breaks(json.loads(path.read_text()) if path.exists() else {}, current):
            sys.exit("\n".join(broken))
        lines = (f"{json.dumps(fact)}: {json.dumps(demands)}" for fact, demands in sorted(current.items()))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_stack(label):
    path = RELEASED / f"stack-{label}.json"
    if not path.exists():
        path.write_text(json.dumps(snapshot.take(), separators=(",", ":")).replace('{"pk"', '\n{"pk"') + "\n")


def record_folder():
    path = RELEASED / f"folder-{folder.FORMAT_VERSION}.tar.gz"
    if path.exists():
        return
    with TemporaryDirectory() as data:
        with LocalStack(data=data) as stack:
            client = stack.client()
            topic = client.create_topic("ledger", type="fifo", partitions=1)
            client.subscribe(topic.id, protocol="pull")
            client.publish(topic.id, "old", group_id="g")
        with tarfile.open(path, "w:gz") as archive:
            for name in ("stack.json", "backlog.json", "state"):
                archive.add(Path(data) / name, name)


def record_embedded():
    path = RELEASED / f"embedded-{schema.FORMAT_VERSION}.db.gz"
    if not path.exists():
        with TemporaryDirectory() as data:
            embedded_file.write(file := Path(data, "log.db"))
            path.write_bytes(gzip.compress(file.read_bytes()))


if __name__ == "__main__":
    record_surfaces()
    # A new kind of item needs another snapshot within the same version: give it a label.
    record_stack(sys.argv[1] if sys.argv[1:] else FORMAT_VERSION)
    record_folder()
    record_embedded()
