"""Choosing what one slice of a standard topic's fan-out sends, within the slice's limits."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

from fanlog_service.fanout.slices import MESSAGES_PER_SLICE, SLICE_BYTES, SUBSCRIPTIONS_PER_SLICE
from fanlog_service.filtering.budget import Budget, BudgetExhausted
from fanlog_service.jobs.fanout import Part
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.matching import AppliedFilter, Subjects
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.subscribers import TopicSubscribers


class Plan(NamedTuple):
    batches: list[tuple[Subscription, list[Delivery]]]
    left: list[Part]


class Planner:
    def __init__(self, platform: Platform) -> None:
        self._filters = FilterHistory(platform)

    def plan(
        self,
        subscribers: TopicSubscribers,
        messages: Sequence[Message],
        after: str,
        budget: Budget,
        in_job: bool,
    ) -> Plan:
        """A job's slice always gets somewhere. The stream's leaves to a job all that is over its budget."""
        if not messages:
            return Plan([], [])
        matched = list(_by_index(subscribers, messages, budget))
        if matched:
            singly = subscribers.not_answered_for(min(message.published_at for message in messages))
        elif in_job:
            # One message is too much for the index, so the subscriptions take it a few at a time.
            matched, singly = [set()], {s.id for s in subscribers.by_id.values() if not s.pull}
        else:
            return Plan([], _part(messages, after))
        batches, left = self._batches(
            subscribers, messages[: len(matched)], matched, singly, after, Budget() if in_job else budget
        )
        return Plan(batches, left + _part(messages[len(matched) :], after))

    def _batches(
        self,
        subscribers: TopicSubscribers,
        messages: Sequence[Message],
        matched: Sequence[set[str]],
        singly: set[str],
        after: str,
        budget: Budget,
    ) -> Plan:
        """`matched` has the index's answer for each message. Subscriptions in `singly` are asked instead."""
        subjects = Subjects()
        sized = [(Delivery(message), message.published_at, message.content.size) for message in messages]
        batches: list[tuple[Subscription, list[Delivery]]] = []
        count = size = 0
        for subscription_id in sorted(name for name in singly.union(*matched) if name > after):
            if len(batches) == SUBSCRIPTIONS_PER_SLICE or count >= MESSAGES_PER_SLICE or size >= SLICE_BYTES:
                return Plan(batches, _part(messages, after))
            subscription = subscribers.by_id[subscription_id]
            if subscription_id in singly:
                wanted = AppliedFilter(subscription, self._filters, subjects).wanted(messages, budget)
            else:
                wanted = [subscription_id in ids for ids in matched]
            if own := [(d, n) for d, at, n in compress(sized, wanted) if at >= subscription.start.not_before]:
                batches.append((subscription, [delivery for delivery, _ in own]))
                count += len(own)
                size += sum(n for _, n in own)
            if len(wanted) < len(messages):
                judged = len(wanted)
                return Plan(
                    batches, _part(messages[:judged], subscription_id) + _part(messages[judged:], after)
                )
            after = subscription_id
        return Plan(batches, [])


def _by_index(
    subscribers: TopicSubscribers, messages: Sequence[Message], budget: Budget
) -> Iterator[set[str]]:
    """For as many of the first messages as the budget allows."""
    with suppress(BudgetExhausted):
        for message in messages:
            yield subscribers.matching(message, budget)


def _part(messages: Iterable[Message], after: str) -> list[Part]:
    ids = tuple(message.id for message in messages)
    return [Part(ids, after)] if ids else []
