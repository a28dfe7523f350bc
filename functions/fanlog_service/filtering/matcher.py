"""One policy against one message, in time near linear in the size of the two."""

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.patterns import Absent, AnythingButWildcards, Pattern, Searched, Wildcard
from fanlog_service.filtering.policy import Condition, Policy
from fanlog_service.filtering.subject import Fields, Subject


def matches(policy: Policy, subject: Subject, budget: Budget | None = None) -> bool:
    """Raises `BudgetExhausted` rather than pass the budget."""
    if policy.matches_everything:
        return True
    budget = budget or Budget()
    fields = subject.fields(policy.scope, budget)
    if fields is None:
        return False
    holds = _Verdicts(policy, fields, budget).__getitem__
    for alternative in policy.alternatives:
        budget.spend(1 + len(alternative) // 4)
        if all(map(holds, alternative)):
            return True
    return False


def unmet(policy: Policy, subject: Subject) -> list[Condition]:
    """For a policy that does not match: the conditions that fail in the alternative that came nearest."""
    fields = subject.fields(policy.scope, Budget())
    verdicts = _Verdicts(policy, fields, Budget()) if fields else None
    failing = ([c for c in each if verdicts is None or not verdicts[c]] for each in policy.alternatives)
    return min(failing, key=len)


class _Verdicts(dict[Condition, bool]):
    """Judges each condition once, since multiplying out $or repeats it in many alternatives."""

    def __init__(self, policy: Policy, fields: Fields, budget: Budget) -> None:
        self._policy = policy
        self._fields = fields
        self._budget = budget
        self._hits: dict[str, set[Searched]] = {}

    def __missing__(self, condition: Condition) -> bool:
        self._budget.spend(3 + len(condition.patterns))
        if condition.path in self._fields.values:
            verdict = any(self._satisfied(condition.path, pattern) for pattern in condition.patterns)
        else:
            verdict = Absent() in condition.patterns
        self[condition] = verdict
        return verdict

    def _satisfied(self, path: str, pattern: Pattern) -> bool:
        column = self._fields.column(path)
        if not isinstance(pattern, Wildcard | AnythingButWildcards):
            return column.satisfies(pattern, self._budget)
        if path not in self._hits:
            self._hits[path] = self._policy.wildcards[path].hits(column, self._budget)
        hit = pattern in self._hits[path]
        return hit if isinstance(pattern, Wildcard) else not hit
