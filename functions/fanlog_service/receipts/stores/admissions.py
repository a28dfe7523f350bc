"""The Receipts table: what was acknowledged, on its way through the stream to `fold`."""

from collections.abc import Iterator, Sequence
from hashlib import sha256

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import PRESENT
from fanlog_service.clock import DAY
from fanlog_service.platform import Platform
from fanlog_service.receipts.receipt import AdmittedReceipt, Receipt
from fanlog_service.topology import RECEIPTS_TABLE

CHUNK_RECEIPTS = 250
CHUNK_BYTES = 256 * 1024
# By then a receipt has long been in a ledger or in quarantine, or is parked in S3.
KEEP_SECONDS = 14 * DAY

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Receipt]).decode


class AdmissionStore:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(RECEIPTS_TABLE)

    def admit(self, route_id: str, receipts: Sequence[Receipt]) -> None:
        """The key is the content, so a repeated call lands on the same items.

        The write has no condition, and the ledger refuses the repeat instead: only there is it known whether
        the reference has since been reused, which would make the same bytes another message's receipt.
        """
        now = self._clock.now()
        puts = [
            self._table.put(
                Key(f"ADMITTED#{route_id}#{sha256(doc).hexdigest()[:32]}"),
                {"route": route_id, "doc": doc, "at": now, "first": first, "ttl": int(now + KEEP_SECONDS)},
            )
            for first, doc in _packed(receipts)
        ]
        if len(puts) == 1:
            self._table.write(*puts)
        else:
            self._table.write_each(puts)

    def resend(self, start: float, end: float) -> int:
        """Touch what was admitted between two times, so that the stream brings it again. Returns how many
        receipts that is."""
        sent = 0
        for item in self._table.scan():
            if start <= item["at"] <= end:
                touch = self._table.update(Key.of(item), add={"resent": 1}, when=PRESENT)
                sent += len(admitted_in(item)) if self._table.try_write(touch) else 0
        return sent


def admitted_in(item: Item) -> list[AdmittedReceipt]:
    receipts = enumerate(_decode(item["doc"]), item["first"])
    return [AdmittedReceipt(item["route"], receipt, item["at"], position) for position, receipt in receipts]


def _packed(receipts: Sequence[Receipt]) -> Iterator[tuple[int, bytes]]:
    """Each chunk, and the place in the batch of its first receipt."""
    chunk: list[msgspec.Raw] = []
    first = size = 0
    for position, encoded in enumerate(map(_encode, receipts)):
        if len(chunk) == CHUNK_RECEIPTS or size + len(encoded) > CHUNK_BYTES:
            yield first, _encode(chunk)
            chunk, first, size = [], position, 0
        chunk.append(msgspec.Raw(encoded))
        size += len(encoded)
    if chunk:
        yield first, _encode(chunk)
