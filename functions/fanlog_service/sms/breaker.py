"""A route's breaker. It opens when submits fail, so that later texts go elsewhere, and lets a probe through
now and then. A probe is a real text, which a dead carrier may lose, so probes are few."""

from msgspec import Struct
from msgspec.structs import replace

from fanlog_service.clock import MINUTE

FAULTS_TO_OPEN = 3
# With no other route to go to, texts are tried until so many in a row have been uncertain, and then wait.
UNCERTAIN_TO_HOLD = 10
FIRST_PROBE_SECONDS = 5
LONGEST_PROBE_SECONDS = 30
# A breaker that opens again so soon goes on from the wait that it had reached.
RELAPSE_SECONDS = MINUTE


class Breaker(Struct, frozen=True, omit_defaults=True):
    faults: int = 0
    """Each success takes one away."""
    uncertain: int = 0
    probe_at: float = 0
    """Set while it is open."""
    wait: float = 0
    changed_at: float = 0
    """When it last opened or closed."""

    @property
    def open(self) -> bool:
        return bool(self.probe_at)

    @property
    def holds(self) -> bool:
        return self.uncertain >= UNCERTAIN_TO_HOLD


def after_fault(breaker: Breaker, now: float, *, uncertain: bool, silent: bool) -> Breaker:
    """`silent` is a timeout during which the route took nothing else. To wait for more of those would let
    seconds' worth of texts follow."""
    counted = replace(
        breaker,
        faults=min(FAULTS_TO_OPEN, breaker.faults + (FAULTS_TO_OPEN if silent else 1)),
        uncertain=min(UNCERTAIN_TO_HOLD, breaker.uncertain + uncertain),
    )
    if breaker.open or (counted.faults < FAULTS_TO_OPEN and not counted.holds):
        return counted
    if now - breaker.changed_at > RELAPSE_SECONDS:
        counted = replace(counted, wait=0)
    return replace(probed(counted, now), changed_at=now)


def after_success(breaker: Breaker, started: float, now: float) -> Breaker:
    if not breaker.open:
        return replace(breaker, faults=max(0, breaker.faults - 1), uncertain=0)
    # A submit that was already on its way says nothing of the time since.
    return Breaker(wait=breaker.wait, changed_at=now) if started >= breaker.changed_at else breaker


def probed(breaker: Breaker, now: float) -> Breaker:
    wait = min(2 * breaker.wait or FIRST_PROBE_SECONDS, LONGEST_PROBE_SECONDS)
    return replace(breaker, wait=wait, probe_at=now + wait)
