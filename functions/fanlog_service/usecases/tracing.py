"""Working out what became of one message at one subscription, from records that each tell a part."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.deadletters.store import DeadLetterQueue
from fanlog_service.filtering.budget import Budget
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message, Place, is_message_id, published_at
from fanlog_service.platform import Platform
from fanlog_service.queues import attempts, run_names, states
from fanlog_service.queues.attempts import Attempt, AttemptLog
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.counters import CounterStore
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.leasing import Cursor, caught_up
from fanlog_service.subscriptions.matching import AppliedFilter
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic
from fanlog_service.topology import PUSH

Detail = Literal[
    "delivered",
    "retrying",
    "deadLettered",
    "queued",
    "filteredOut",
    "beforeSubscription",
    "dropped",
    "unknown",
]


Hold = Literal["paused", "disabled", "breaker"]


class Trace(NamedTuple):
    detail: Detail
    matches_filter: bool | None = None
    attempts: Sequence[tuple[Attempt, run_names.Cause]] = ()
    next_attempt_at: float | None = None
    held_by: Hold | None = None


class Tracer:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._attempts = AttemptLog(platform)
        self._states = DeliveryStateStore(platform)
        self._counters = CounterStore(platform)
        self._cursors = CursorStore(platform)
        self._filters = FilterHistory(platform)
        self._inbox = Inbox(platform)

    def trace(
        self, subscription: Subscription, topic: Topic, message_id: str, message: Message | None
    ) -> Trace:
        """`message` is None where it has left the log, or the subscriber may not read it."""
        if not is_message_id(message_id):
            return Trace("unknown")
        runs = self._states.of_message(subscription.id, message_id)
        made = [(each, run_names.cause_of(run)) for run, state in runs.items() for each in state.attempts]
        success = None if subscription.pull else self._attempts.prompt_success(subscription.id, message_id)
        if success and success not in dict(made):
            made.insert(0, (success, "first"))
        made.sort(key=lambda each: each[0].at)
        retrying = [state for state in runs.values() if _is_retrying(state, subscription, message)]
        matched = self._matched(subscription, message) if message else None
        due = retrying[-1] if retrying and self._may_be_queued(subscription, retrying[-1]) else None
        detail: Detail
        if success or any(state.status == "delivered" for state in runs.values()):
            detail = "delivered"
        elif subscription.pull:
            detail = self._pulled(subscription, topic, message, matched, runs)
        elif self._may_have_forgotten_a_success(subscription, message_id, matched, runs):
            detail = "unknown"
        elif retrying:
            detail = "retrying" if due else "unknown"
        elif self._awaits_resend(subscription, message, runs):
            detail = "queued"
        else:
            detail = self._given_up(subscription, runs) or self._untried(
                subscription, topic, message, matched
            )
        if message and matched is False and self._may_have_met_another_filter(subscription, message):
            matched = None
        held_by = _hold_on(subscription) if due or detail == "queued" else None
        return Trace(detail, matched, made, due.next_attempt_at if due and not held_by else None, held_by)

    def _awaits_resend(
        self, subscription: Subscription, message: Message | None, runs: Mapping[str, DeliveryState]
    ) -> bool:
        asked = states.untried_resend(runs)
        if asked is None or _is_void(asked, subscription, message):
            return False
        return self._may_be_queued(subscription, asked)

    def _matched(self, subscription: Subscription, message: Message) -> bool | None:
        start = subscription.start
        if start.epoch and _is_before_start(subscription, message):
            # Which filter applied before the last seek depends on the seeks before it, and none is kept.
            return None
        return AppliedFilter(subscription, self._filters).verdict(message, Budget())

    def _excluded(self, subscription: Subscription, message: Message, matched: bool | None) -> Detail | None:
        if subscription.pending or _is_before_start(subscription, message):
            # It may have been delivered before a seek, or passed over by it, or queued by a replay.
            asked_for = subscription.start.epoch or self._may_have_been_replayed(subscription, message)
            return "unknown" if asked_for else "beforeSubscription"
        if matched is False:
            return "unknown" if self._may_have_met_another_filter(subscription, message) else "filteredOut"
        return None

    def _may_have_met_another_filter(self, subscription: Subscription, message: Message) -> bool:
        """A seek or a replay judges a message again, by the filter of that moment."""
        return message.published_at < subscription.settings.filter_since and (
            _precedes_a_seek(subscription, message) or self._may_have_been_replayed(subscription, message)
        )

    def _may_have_been_replayed(self, subscription: Subscription, message: Message) -> bool:
        return message.published_at <= subscription.replayed_at + self._platform.settings.clock_skew_seconds

    def _may_have_forgotten_a_success(
        self,
        subscription: Subscription,
        message_id: str,
        matched: bool | None,
        runs: Mapping[str, DeliveryState],
    ) -> bool:
        """Whether only a later run's record is left, and that of an earlier success could have expired."""
        if run_names.FIRST in runs or not any(map(run_names.is_replay_or_resend, runs)):
            return False
        published = published_at(message_id)
        first_chance = max(published, subscription.created_at, subscription.start.placed_at)
        # A prompt success leaves only its attempt, which expires sooner than a state.
        prompt = matched is not False and attempts.is_prompt(message_id, first_chance)
        kept = attempts.KEEP_SECONDS if prompt else states.KEEP_SECONDS
        return self._platform.clock.now() >= first_chance + kept

    def _may_be_queued(self, subscription: Subscription, state: DeliveryState) -> bool:
        """A retry that is overdue, with nothing in the queue, was made and its outcome was not recorded."""
        due = state.next_attempt_at or state.updated_at
        recent = self._platform.clock.now() < due + PUSH.timeout_seconds
        return recent or Backlog(self._platform, subscription).depth() > 0

    def _given_up(self, subscription: Subscription, runs: Mapping[str, DeliveryState]) -> Detail | None:
        dead = [state.letter for state in runs.values() if state.status == "deadLettered"]
        letters = list(filter(None, dead))
        # A state from before letters were named has to be taken at its word.
        if None in dead or any(
            DeadLetterQueue(self._platform, subscription.account_id, dlq).get_many([letter_id])
            for dlq, letter_id in letters
        ):
            return "deadLettered"
        if subscription.pull and any(self._inbox.get(subscription.id, name) for _, name in letters):
            return "queued"
        if dead:
            # The letter was deleted, or was redriven and is no longer queued.
            return "unknown"
        if any(state.status == "asked" for state in runs.values()):
            # The same goes for a resend that is no longer queued.
            return "unknown"
        return "dropped" if any(state.status == "dropped" for state in runs.values()) else None

    def _untried(
        self, subscription: Subscription, topic: Topic, message: Message | None, matched: bool | None
    ) -> Detail:
        """For a message of a push subscription that has no record."""
        if message is None or subscription.entitled_to(message, topic) is not True:
            return "unknown"
        if excluded := self._excluded(subscription, message, matched):
            return excluded
        age, place = self._age(message.id), message.place
        if place is None or age < attempts.PROMPT_SECONDS:
            return "queued"
        if subscription.fifo and place.offset >= self._cursor(subscription, place).committed:
            return "queued"
        # With nothing in the queue, the record of its sending has expired or could not be written.
        waiting = age < attempts.KEEP_SECONDS and Backlog(self._platform, subscription).depth()
        return "queued" if waiting else "unknown"

    def _pulled(
        self,
        subscription: Subscription,
        topic: Topic,
        message: Message | None,
        matched: bool | None,
        runs: Mapping[str, DeliveryState],
    ) -> Detail:
        given_up = self._given_up(subscription, runs)
        if message is None:
            return given_up or "unknown"
        if excluded := self._excluded(subscription, message, matched):
            return given_up or excluded
        if message.place is None:
            return "queued"
        offset, cursor = message.place.offset, self._cursor(subscription, message.place)
        if not cursor.held(self._platform.clock.now()):
            window = self._reader.window(topic, message.place.partition)
            cursor = caught_up(cursor, *window, subscription.policy.max_backlog)
        if offset >= cursor.committed:
            return given_up if given_up == "deadLettered" else "queued"
        if offset < cursor.unbroken_from:
            skipped = cursor.skipped_from is not None and offset >= cursor.skipped_from
            # It may have been acknowledged before a seek brought it back.
            dropped = skipped and not _precedes_a_seek(subscription, message)
            return given_up or ("dropped" if dropped else "unknown")
        # The cursor also passes what became a dead letter, and that record expires.
        if f"epoch{cursor.epoch}" in runs or (
            self._age(message.id) >= states.KEEP_SECONDS and self._counters.total(subscription).dead_lettered
        ):
            return given_up or "unknown"
        return "delivered" if matched else "unknown"

    def _cursor(self, subscription: Subscription, place: Place) -> Cursor:
        return self._cursors.of_subscription(subscription, [place.partition])[place.partition].cursor

    def _age(self, message_id: str) -> float:
        return self._platform.clock.now() - published_at(message_id)


def _hold_on(subscription: Subscription) -> Hold | None:
    if subscription.stopped:
        return "paused" if subscription.status == "Paused" else "disabled"
    return "breaker" if subscription.health.breaker_open else None


def _precedes_a_seek(subscription: Subscription, message: Message) -> bool:
    start = subscription.start
    return start.epoch_at(message.place) > 0 and message.published_at < start.due_at(message)


def _is_before_start(subscription: Subscription, message: Message) -> bool:
    start, place = subscription.start, message.place
    if message.published_at < start.not_before:
        return True
    return bool(place and start.offsets and place.offset < start.offsets[place.partition])


def _is_retrying(state: DeliveryState, subscription: Subscription, message: Message | None) -> bool:
    return state.status in ("sending", "retrying") and not _is_void(state, subscription, message)


def _is_void(state: DeliveryState, subscription: Subscription, message: Message | None) -> bool:
    """A seek ends a run. With no message to give its partition, only a seek of all is certain."""
    epochs = subscription.start.partition_epochs or (subscription.start.epoch,)
    epoch = subscription.start.epoch_at(message.place) if message else min(epochs)
    return state.epoch < epoch
