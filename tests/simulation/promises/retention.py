"""Retention, across changes: what it evicted stays gone, and it evicts nothing else."""

from collections import Counter
from itertools import pairwise

from fanlog_service import topology
from tests.simulation.history import require
from tests.simulation.promises.log import place_of


def check_retention(world, topic, places):
    _check_lifetimes(world, topic)
    held = Counter(partition for own in places.values() for partition, _ in own)
    limit = topic.retentions[-1].max_messages
    require(max(held.values(), default=0) <= (limit or held.total()), "retention", f"{topic.id} holds {held}")
    _check_nothing_else_is_evicted(topic, places, held)
    if topic.fifo:
        _check_nothing_comes_back(topic, places)


def _acknowledged(topic):
    return [message for message in topic.messages.values() if message.reply]


def _check_lifetimes(world, topic):
    """From the table, since no run lasts until TTL deletes anything."""
    expiries = {item["pk"]["S"]: int(item["ttl"]["N"]) for item in world.items(topology.MESSAGES_TABLE)}
    for message in _acknowledged(topic):
        age = max(r.max_age_seconds for r in topic.retentions if r.set.ended < message.published.began)
        kept = expiries[message.reply["messageId"][4:-1]] - message.sent_at
        require(kept >= age, "retention", f"{message.subject} is kept for {kept:.0f} s, and not {age}")


def _check_nothing_else_is_evicted(topic, places, held):
    """A message is evicted only if some limit that it lived under is no more than a partition holds now."""
    replaced = [later.set.ended for later in topic.retentions[1:]] + [float("inf")]
    for message in _acknowledged(topic):
        limits = [
            retention.max_messages
            for retention, until in zip(topic.retentions, replaced, strict=True)
            if retention.max_messages and until > message.published.began
        ]
        fullest = held[place_of(message)[0]] if topic.fifo else max(held.values(), default=0)
        may_be_gone = limits and min(limits) <= fullest
        require(message in places or may_be_gone, "retention", f"{message.subject} was evicted for no reason")


def _check_nothing_comes_back(topic, places):
    for retention, following in pairwise(topic.retentions):
        earlier = [m for m in _acknowledged(topic) if m.published.ended < following.set.began]
        for message in earlier if retention.max_messages else ():
            partition, offset = place_of(message)
            end = max(place_of(m)[1] for m in earlier if place_of(m)[0] == partition) + 1
            evicted = offset < end - retention.max_messages
            require(not (evicted and message in places), "retention", f"{message.subject} came back")
