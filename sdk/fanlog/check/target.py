from typing import Any, NamedTuple

from fanlog.transport import Transport
from fanlog_service.accounts.store import AccountStore
from fanlog_service.clock import Clock
from fanlog_service.operations.wiring import Wiring


class Target(NamedTuple):
    """A deployment, and the operator's access to it."""

    api_url: str
    region: str
    accounts: AccountStore
    sqs: Any
    wiring: Wiring | None
    """None for the local stack, which has no mappings, alarms or log groups to look at."""
    clock: Clock
    transport: Transport
