"""One subscription's filter by itself, for where the topic's index does not serve."""

from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import Any

import msgspec

from fanlog_service.filtering.budget import STEPS_PER_SECOND, Budget, BudgetExhausted
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.policy import Policy, Scope, parse_policy
from fanlog_service.filtering.subject import Subject
from fanlog_service.messages.event_types import is_chosen
from fanlog_service.messages.model import Message
from fanlog_service.messages.subjects import subject_of
from fanlog_service.subscriptions.filter_history import FilterHistory, FilterPeriod
from fanlog_service.subscriptions.model import Subscription

# The matching that is done for one topic before others get their turn.
STEPS_PER_SLICE = STEPS_PER_SECOND // 4
PARSING_STEPS_PER_ENTRY = 5
# For an estimate, while a policy's entries are not yet counted.
_PARSED_BYTES_PER_STEP = 4
# A read is no matching, but it holds the slice up for as long as this many steps would.
_STEPS_PER_READ = 2_000


def parse_within(document: dict[str, Any] | None, scope: Scope, budget: Budget) -> Policy | None:
    """Raises `BudgetExhausted` only before it begins. The caller charges for the entries afterwards."""
    if document is None:
        return None
    budget.reserve(len(msgspec.json.encode(document)) // _PARSED_BYTES_PER_STEP)
    return parse_policy(document, scope)


class Subjects(dict[Message, Subject]):
    """Shared among several filters, so that each body is parsed once."""

    def __missing__(self, message: Message) -> Subject:
        return self.setdefault(message, subject_of(message))


class AppliedFilter:
    """Judges each message by the filter that was in force when it became due to the subscription."""

    def __init__(
        self, subscription: Subscription, history: FilterHistory, subjects: Subjects | None = None
    ) -> None:
        self._subscription = subscription
        self._history = history
        self._subjects = subjects
        self._present = FilterPeriod.of(subscription, inf)
        self._parsed: list[tuple[FilterPeriod, Policy | None]] = []

    def verdict(self, message: Message, budget: Budget) -> bool | None:
        """None when that filter is no longer known."""
        period, policy = self._in_force(self._subscription.start.due_at(message), budget)
        if not is_chosen(message.content.event_type, period.event_types):
            return False
        if policy is None:
            return period.known or None
        subject = subject_of(message) if self._subjects is None else self._subjects[message]
        return matches(policy, subject, budget)

    def wanted(self, messages: Iterable[Message], budget: Budget) -> list[bool]:
        """For each of the first messages, as many as fit in a slice, whether it is to be delivered.

        A budget that only counts lets a match that has begun run to its end, which ensures progress.
        """
        verdicts = []
        with suppress(BudgetExhausted):
            for message in messages:
                if budget.spent > STEPS_PER_SLICE and not self._is_free(message):
                    break
                # Without its filter, a message too many is better than one that vanishes.
                verdicts.append(self.verdict(message, budget) is not False)
        return verdicts

    def _is_free(self, message: Message) -> bool:
        return (
            self._present.policy is None and self._subscription.start.due_at(message) >= self._present.since
        )

    def _in_force(self, time: float, budget: Budget) -> tuple[FilterPeriod, Policy | None]:
        for period, policy in reversed(self._parsed):
            if period.since <= time < period.until:
                return period, policy
        period = self._present
        if time < period.since:
            budget.spend(_STEPS_PER_READ)
            period = self._history.at(self._subscription, time)
        policy = parse_within(period.policy, period.scope, budget)
        self._parsed.append((period, policy))
        if policy:
            budget.spend(policy.entries * PARSING_STEPS_PER_ENTRY)
        return period, policy
