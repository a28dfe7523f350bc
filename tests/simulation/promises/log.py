"""P1 and P5: each topic's log, against what its publishers were told."""

from collections import defaultdict

from tests.simulation.endpoints import as_published
from tests.simulation.history import require
from tests.simulation.users.subscribers import read_log


def check_log(world, topic):
    """Returns the (partition, offset) places of each retained message."""
    places, held = defaultdict(list), {}
    for partition in range(topic.partitions):
        views = read_log(world, topic, partition)
        offsets = [view["offset"] for view in views]
        first = offsets[0] if topic.trimmed and offsets else 0
        dense = offsets == list(range(first, first + len(offsets)))
        require(dense, "P5", f"partition {partition} of {topic.id} has the offsets {offsets}")
        for view in views:
            message = held[partition, view["offset"]] = as_published(topic, view)
            places[message].append((partition, view["offset"]))
            named = message.reply is None or message.reply["messageId"] == view["messageId"]
            require(named, "P1", f"{message.subject} is logged under another id than its 202 gave")
    _check_no_offset_is_reused(world, topic, held)
    if not topic.trimmed:
        _check_complete(topic, places)
    if topic.fifo:
        _check_publish_order(topic, places)
    return places


def place_of(message):
    return message.reply["partition"], message.reply["offset"]


def _check_no_offset_is_reused(world, topic, held):
    told = [(place_of(m), m) for m in topic.messages.values() if topic.fifo and m.reply]
    subscriptions = [each for each in world.history.subscriptions if each.topic is topic and each.pull]
    pulled = [(arrival.place, arrival.message) for each in subscriptions for arrival in each.arrivals]
    for place, message in told + pulled:
        require(topic.trimmed or place in held, "P5", f"{message.subject} is no longer at {place}")
        other = held.setdefault(place, message)
        require(other is message, "P5", f"{other.subject} and {message.subject} both had the place {place}")


def _check_complete(topic, places):
    for message in topic.messages.values():
        require(
            message in places or not message.reply, "P1", f"{message.subject} got a 202 but is not logged"
        )
        whole = (message in places) == (message.call[0] in places)
        require(whole, "P1", f"only part of the batch that held {message.subject} was stored")


def _check_publish_order(topic, places):
    for message, own in places.items():
        require(len(own) == 1, "P5", f"{message.subject} is in a FIFO log at each of {own}")
    acknowledged = [message for message in topic.messages.values() if message.reply]
    for number, later in enumerate(acknowledged):
        for earlier in acknowledged[:number]:
            before = earlier.call is later.call or earlier.published.ended < later.published.began
            if before and earlier.draft["groupId"] == later.draft["groupId"]:
                (partition, offset), (later_partition, later_offset) = place_of(earlier), place_of(later)
                in_order = partition == later_partition and offset < later_offset
                require(in_order, "P5", f"{later.subject} is logged ahead of {earlier.subject}")
