"""One item that says whether a topic was appended to lately, so that a long poll need not read every head.

It is written after the append, and never by a publish. It is only a hint: a pull starts by reading the heads.
"""

from contextlib import suppress

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When
from fanlog_service.clock import DAY
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import LOG_TABLE

# So few heads are cheaper to read than a signal is to write.
MAX_POLLED_PARTITIONS = 8
# A signal also stands for the appends of the next second, so a busy topic does not make it a hot key.
SIGNAL_SECONDS = 1


def has_signal(topic: Topic) -> bool:
    return topic.partitions > MAX_POLLED_PARTITIONS


def _key(topic_id: str) -> Key:
    return Key(f"APPENDED#{topic_id}")


class AppendSignal:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(LOG_TABLE)
        self._sent_until: dict[str, float] = {}

    def send(self, topic_id: str) -> None:
        now = self._platform.clock.now()
        if now < self._sent_until.get(topic_id, 0):
            return
        until = now + SIGNAL_SECONDS
        rising = When("attribute_not_exists(pk) OR expires < :until", {":until": until})
        with suppress(*AWS_FAILURES):
            self._table.try_write(
                self._table.put(_key(topic_id), {"expires": until, "ttl": int(now + DAY)}, rising)
            )
            # Replaced whole, so that threads need no lock. An entry lost between them costs one more write.
            self._sent_until = {name: at for name, at in self._sent_until.items() if at > now} | {
                topic_id: until
            }

    def may_have_grown(self, topic: Topic, since: float) -> bool:
        if not has_signal(topic):
            return True
        item = self._table.get(_key(topic.id))
        return item is not None and item["expires"] + self._platform.settings.clock_skew_seconds >= since
