"""What `Broker.pull` returns."""

from collections.abc import Iterator

from fanlog.broker.arguments import check_range
from fanlog.broker.backend import Fetched
from fanlog.broker.message import Message

_LONGEST_HOLD_SECONDS = 12 * 3600


class Batch:
    """Messages of one partition, which nobody else is handed until they are settled or their deadline passes.

    Each call raises `Conflict` once another pull has taken them over, and does nothing on an empty batch.
    """

    def __init__(self, fetched: Fetched) -> None:
        self.messages = list(fetched.messages)
        self.skipped = fetched.skipped
        """How many retention or overflow took since the last acknowledgement."""
        self._lease = fetched.lease

    def __iter__(self) -> Iterator[Message]:
        return iter(self.messages)

    def __len__(self) -> int:
        return len(self.messages)

    def ack(self, through: Message | None = None) -> None:
        """Commit them all, or those up to and including `through`. The rest can then be pulled again."""
        if self._lease:
            self._lease.ack(self._offset_of(through))

    def nack(self, seconds: int = 0, through: Message | None = None) -> None:
        """Give them back, for after `seconds`. Those past `through` were not tried, and use no delivery."""
        check_range("seconds", seconds, 0, _LONGEST_HOLD_SECONDS)
        if self._lease:
            self._lease.nack(seconds, self._offset_of(through))

    def extend(self, seconds: int = 30) -> None:
        """Hold them for `seconds` from now."""
        check_range("seconds", seconds, 0, _LONGEST_HOLD_SECONDS)
        if self._lease:
            self._lease.extend(seconds)

    def _offset_of(self, message: Message | None) -> int | None:
        if message is not None and message not in self.messages:
            raise ValueError("through takes one of this batch's messages")
        return message.offset if message else None

    def __repr__(self) -> str:
        return f"Batch({len(self)} messages, skipped={self.skipped})"
