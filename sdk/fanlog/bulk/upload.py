"""Sending a file's messages in batches, with an exact account of how far it got."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from fanlog.bulk.drafts import Located
from fanlog.client import Client
from fanlog.client.publishing import MAX_BATCH_MESSAGES, MAX_CALL_BYTES


def batches(messages: Iterable[Located]) -> Iterator[list[Located]]:
    """Runs of messages, in order, each as long as one call allows by count and by bytes."""
    batch: list[Located] = []
    room = MAX_CALL_BYTES
    for message in messages:
        size = message.draft.size
        if batch and (len(batch) == MAX_BATCH_MESSAGES or size > room):
            yield batch
            batch, room = [], MAX_CALL_BYTES
        batch.append(message)
        room -= size
    if batch:
        yield batch


@dataclass
class Upload:
    """One call at a time, so that what was published is always a prefix of the file."""

    client: Client
    topic_id: str
    published: int = 0
    last_line: int | None = None
    in_flight: list[Located] = field(default_factory=list)
    duplicates: int = 0
    """Those of `published` whose deduplication ids the topic had, perhaps from an attempt of this upload."""

    def run(self, messages: Iterable[Located], on_progress: Callable[[int], object]) -> None:
        for batch in batches(messages):
            self.in_flight = batch
            replies = self.client.publish_batch(self.topic_id, [message.draft for message in batch])
            self.duplicates += sum(reply.duplicate for reply in replies)
            self.published, self.last_line, self.in_flight = self.published + len(batch), batch[-1].line, []
            on_progress(self.published)
