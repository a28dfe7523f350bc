"""Limits portal tokens' costly calls. Without it, any customer could flood a stranger through us."""

from math import ceil
from typing import Literal

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When
from fanlog_service.clock import HOUR, MINUTE
from fanlog_service.errors import Throttled
from fanlog_service.platform import Platform
from fanlog_service.topology import LOG_TABLE

Sending = Literal["confirmations", "tests", "resends", "replays", "edits"]

# For all the tokens of one topic together.
PER_MINUTE: dict[Sending, int] = {"confirmations": 30, "tests": 30, "resends": 30, "replays": 5, "edits": 60}


class SendLimit:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(LOG_TABLE)

    def admit(self, caller: Caller, kind: Sending) -> None:
        """Count one of a token's calls, or raise `Throttled`. The account's own keys are not limited."""
        if caller.portal is None:
            return
        now = self._clock.now()
        minute = int(now) // MINUTE * MINUTE
        key = Key(f"SENDS#{caller.portal.topic_id}", f"{minute}#{kind}")
        room = When("attribute_not_exists(#calls) OR #calls < :most", {":most": PER_MINUTE[kind]})
        counting = self._table.update(key, assign={"ttl": minute + HOUR}, add={"calls": 1}, when=room)
        if not self._table.try_write(counting):
            raise Throttled(f"the limit is {PER_MINUTE[kind]} {kind} a minute", ceil(minute + MINUTE - now))
