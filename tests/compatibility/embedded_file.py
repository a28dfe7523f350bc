"""An embedded Broker's file with a row in every table, written at a fixed time."""

from fanlog import Broker, DeliveryPolicy, Retention
from fanlog.broker.embedded import EmbeddedBackend

WRITTEN_AT = 1_800_000_000.0


def open_at(path, seconds_later=0):
    return Broker(EmbeddedBackend(path, lambda: WRITTEN_AT + seconds_later))


def write(path):
    with open_at(path) as broker:
        broker.create_topic("ledger", type="fifo", partitions=1, retention=Retention(max_messages=4))
        policy = DeliveryPolicy(max_deliveries=1)
        broker.create_subscription("ledger", "strict", delivery_policy=policy, dlq="bad")
        broker.create_subscription("ledger", "picky", filter_policy={"n": [2, 3]})
        for number, payload in enumerate(["evicted", "a", b"\xff", "é", "d"]):
            labels = {"subject": "s", "event_type": "a.b", "client_ref": "r", "headers": {"n": number}}
            broker.publish("ledger", payload, group_id="g", deduplication_id=str(number), **labels)
        broker.update_subscription("ledger", "picky", filter_policy={"n": [4]})
        broker.pull("ledger", "picky", max_messages=1)
        broker.pull("ledger", "strict", max_messages=2).nack()
        broker.pull("ledger", "strict", max_messages=1).ack()
        broker.redrive(dlq="bad", dead_letter_ids=[next(broker.list_dead_letters(dlq="bad")).id])
