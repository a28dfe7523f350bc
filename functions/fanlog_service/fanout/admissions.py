"""What `maxBacklog` allowed of a standard topic's messages. For a FIFO topic, the cursor holds this.

It is stored before they are sent. A repeat that went by the backlog alone would find them in it, and give
up what is already queued.
"""

from collections.abc import Sequence

from fanlog_service.aws.items import Key
from fanlog_service.clock import DAY
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.topology import DELIVERIES_TABLE

# Longer than the stream can bring a record again.
KEEP_SECONDS = 2 * DAY


class AdmissionStore:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(DELIVERIES_TABLE)

    def admit(self, subscription_id: str, deliveries: Sequence[Delivery], room: int) -> list[bool]:
        """Whether each may be queued. An earlier answer stands, and the others get what it leaves of `room`.

        Measure `room` first: if it counts a rival's send, the rival's answers are then here to be read.
        """
        keys = [Key(f"ADMISSION#{subscription_id}#{delivery.message.id}") for delivery in deliveries]
        earlier = {key: bool(item["fits"]) for key, item in self._table.get_many(keys).items()}
        room -= sum(earlier.values())
        new = {key: n < room for n, key in enumerate(key for key in keys if key not in earlier)}
        ttl = int(self._clock.now() + KEEP_SECONDS)
        self._table.write_each(
            self._table.put(key, {"fits": int(fits), "ttl": ttl}) for key, fits in new.items()
        )
        answers = earlier | new
        return [answers[key] for key in keys]
