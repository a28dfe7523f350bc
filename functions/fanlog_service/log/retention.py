"""Retention rules. Each names the first offset of a segment that it would keep; the strictest wins.

They are applied on reading, so nothing depends on when TTL gets round to deleting an item.
"""

from collections.abc import Callable
from itertools import accumulate

from fanlog_service.log.model import Head, Segment
from fanlog_service.topics.model import Retention

Rule = Callable[[Segment], int]


def by_age(max_age_seconds: int, now: float) -> Rule:
    """A segment also keeps an expiry of its own, since its bodies' TTL goes by that."""
    return lambda s: s.end if min(s.expires_at, s.appended_at + max_age_seconds) <= now else s.first


def by_count(max_messages: int, head: Head) -> Rule:
    return lambda segment: head.end - max_messages


def by_bytes(max_bytes: int, head: Head) -> Rule:
    def first_kept(segment: Segment) -> int:
        starts = accumulate((entry.size for entry in segment.entries[:-1]), initial=segment.bytes_before)
        return segment.first + sum(head.total_bytes - start > max_bytes for start in starts)

    return first_kept


def until_acked(acknowledged: int) -> Rule:
    return lambda segment: acknowledged


def combined(retention: Retention, head: Head, acknowledged: int, now: float) -> Rule:
    """`acknowledged` is the offset below which every pull subscription has committed."""
    rules = [by_age(retention.max_age_seconds, now)]
    if retention.max_messages:
        rules.append(by_count(retention.max_messages, head))
    if retention.max_bytes:
        rules.append(by_bytes(retention.max_bytes, head))
    if retention.until_acked:
        rules.append(until_acked(acknowledged))
    return lambda segment: min(segment.end, max(rule(segment) for rule in rules))
