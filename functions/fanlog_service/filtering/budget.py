"""A limit on the work of matching. It counts steps, because a clock would also count other threads' work."""

import math

# A step is sized to take at most about a microsecond. Most take less.
STEPS_PER_SECOND = 1_000_000


class BudgetExhausted(Exception):
    """The match has no answer. The index and the subject are intact, and may be used again."""


class Budget:
    """Pass one to several calls to limit their sum. Without `steps` it only counts."""

    __slots__ = ("spent", "steps")

    def __init__(self, steps: float = math.inf) -> None:
        self.steps = steps
        self.spent = 0

    def spend(self, steps: int) -> None:
        """Called before the work, so that work which would pass the limit is not begun."""
        self.spent += steps
        if self.spent > self.steps:
            raise BudgetExhausted(f"matching needs more than {self.steps:,.0f} steps")

    def reserve(self, steps: int) -> None:
        """Called with an estimate, before work that is charged afterwards. Only a shared budget refuses."""
