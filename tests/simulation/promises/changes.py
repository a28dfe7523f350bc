"""P9 for a change of URL: it goes as far as the new URL lets it. `endpoints` checks what each one is sent."""

from math import inf

from fanlog_service.clock import MINUTE
from tests.simulation.history import require
from tests.simulation.users.customers import look_at_endpoint

# A request that met a fault waits in the timer queue, which the service settles without.
PATIENCE_MINUTES = 15


def check_change_of_endpoint(world, subscription):
    if subscription.deleted or not subscription.changed_endpoint:
        return
    (latest,) = (url for url in subscription.urls.values() if url.withdrawn == inf)
    for _ in range(PATIENCE_MINUTES):
        current, pending = look_at_endpoint(world, subscription)
        require(latest in (current, pending), "P9", f"{subscription} forgot its change to {latest.address}")
        if not (problem := pending and _why_it_should_not_wait(pending)):
            break
        world.clock.sleep(MINUTE)
    require(not problem, "P9", f"{latest.address} of {subscription} {problem}")


def _why_it_should_not_wait(pending):
    if not pending.confirm_url:
        return "was never asked to confirm"
    return "replied with 2xx, but is still pending" if pending.by_reply and pending.accepts else None
