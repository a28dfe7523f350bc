"""The moment from which a change of filter or of access applies to messages.

A message is judged by its time, which another function's clock gave it. So a change takes effect later than
any clock shows when its call begins, and the call returns only once every clock has passed that moment.
"""

from fanlog_service.platform import Platform

# Message times are cut to the millisecond.
_TICKS_PER_SECOND = 1000


class Cutover:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def choose(self, previous: float) -> float:
        """A moment that is also later than `previous`."""
        latest = self._platform.clock.now() + self._platform.settings.clock_skew_seconds
        return (round(max(latest, previous) * _TICKS_PER_SECOND) + 1) / _TICKS_PER_SECOND

    def wait_for(self, moment: float) -> None:
        clock = self._platform.clock
        left = moment + self._platform.settings.clock_skew_seconds + 1 / _TICKS_PER_SECOND - clock.now()
        if left > 0:
            clock.sleep(left)
