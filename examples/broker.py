"""Two handlers on one topic, in memory: python examples/broker.py"""

import queue

from fanlog import Broker, Message, Retention

handled: queue.Queue[str] = queue.Queue()


def bill(message: Message) -> None:
    handled.put(f"billing got {message.payload!r} at offset {message.offset}")


class Customs:
    def on_message(self, message: Message) -> None:
        handled.put(f"customs got {message.payload!r} for {message.headers['region']}")


with Broker.embedded() as broker:
    broker.create_topic("orders", retention=Retention(max_messages=1000))
    broker.subscribe("orders", "billing", bill, start_from="earliest")
    broker.subscribe("orders", "customs", Customs(), filter_policy={"region": ["eu"]})
    broker.publish("orders", b"order 84721", headers={"region": "eu"})
    broker.publish("orders", b"order 84722", headers={"region": "us"})
    for _ in range(3):
        print(handled.get(timeout=30))
