"""How much matching one invocation of the stream does for a topic, and for all of its owner's topics."""

from collections.abc import Callable

from fanlog_service.filtering.budget import Budget, BudgetExhausted
from fanlog_service.subscriptions.matching import STEPS_PER_SLICE
from fanlog_service.topics.model import Topic

# Enough for ordinary filters, which so stay on the stream whatever their owner's other topics cost.
OWN_STEPS_PER_RECORD = 1_000

BudgetFor = Callable[[Topic], Budget]


def job_budget(topic: Topic) -> Budget:
    """A job has one topic, and so shares with none."""
    return Budget(STEPS_PER_SLICE)


class StreamBudgets:
    def __init__(self) -> None:
        self._by_owner: dict[str, Budget] = {}

    def for_topic(self, topic: Topic, records: int) -> Budget:
        owners = self._by_owner.setdefault(topic.owner_id, Budget(STEPS_PER_SLICE))
        return _SharedBudget(records * OWN_STEPS_PER_RECORD, owners)


class _SharedBudget(Budget):
    """Steps beyond its own are also its owner's, whose last piece of work may pass the limit."""

    __slots__ = ("_own_steps", "_owners")

    def __init__(self, own_steps: int, owners: Budget) -> None:
        super().__init__(STEPS_PER_SLICE)
        self._own_steps = own_steps
        self._owners = owners

    def spend(self, steps: int) -> None:
        self.reserve(steps)
        super().spend(steps)

    def reserve(self, steps: int) -> None:
        if steps and (beyond := self.spent + steps - self._own_steps) > 0:
            if self._owners.spent > self._owners.steps:
                raise BudgetExhausted("the topics of this account have had their share of matching")
            self._owners.spent += min(steps, beyond)
