"""An account's quota of requests a second, which all execution environments of all functions share.

Each environment counts its requests by the second, and now and then adds those counts to a shared item.
From the totals that come back it works out when the quota will have covered them all, and it refuses
requests until shortly before then. Counts keep the second in which they were made, so late reports that
arrive together do not look like a burst, and a caller that keeps to its quota is never refused.
"""

from dataclasses import dataclass, field
from math import ceil

from fanlog_service.accounts.model import Account, PortalSession
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.items import Item, Key
from fanlog_service.cache import MAX_ENTRIES
from fanlog_service.clock import HOUR, MINUTE
from fanlog_service.errors import Throttled
from fanlog_service.platform import Platform
from fanlog_service.topology import LOG_TABLE

# A report costs as much as a publish, so none is made for fewer requests.
MIN_REPORTED_REQUESTS = 10
# A large quota is reported a tenth of a second's worth at a time, but no request waits longer than this.
REPORT_SECONDS = 5
BURST_SECONDS = 1
# The longest Retry-After that the client waits out by itself.
MAX_REFUSAL_SECONDS = 30
# A failing write takes seconds, which a caller spends waiting.
SECONDS_AFTER_FAILURE = 10
# For all the tokens of one topic together.
PORTAL_REQUESTS_PER_SECOND = 50


@dataclass(slots=True)
class _Meter:
    """What one environment knows of one account's requests."""

    unreported: dict[int, int] = field(default_factory=dict)
    """Requests, by the second in which they came."""
    report_after: float = 0
    covered_at: float = 0
    """When the quota will have covered all the requests that the last report showed."""
    reported_minute: int = 0


class RequestQuota:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._telemetry = platform.telemetry
        self._table = platform.table(LOG_TABLE)
        self._meters: dict[tuple[str, int], _Meter] = {}

    def admit(self, account: Account, portal: PortalSession | None = None) -> None:
        """Count one request, or raise `Throttled`. A refused request is not counted."""
        account_id, rate = account.id, account.quotas.requests_per_second
        if portal:
            refusal = f"the portal takes {PORTAL_REQUESTS_PER_SECOND} requests a second"
            self._count(f"{account_id}#{portal.topic_id}", PORTAL_REQUESTS_PER_SECOND, refusal)
            if rate is not None:
                # Apart from the account's own requests, so that its customers cannot stop it publishing.
                self._count(f"{account_id}#portal", rate, "the portal is taking too many requests")
        elif rate is not None:
            refusal = (
                f"the account is past its requestsPerSecond quota of {rate:,}; the operator can raise it"
            )
            self._count(account_id, rate, refusal)

    def _count(self, name: str, rate: int, refusal: str) -> None:
        """`name` says what is counted, and starts with the account's id."""
        now = self._clock.now()
        meter = self._meter(name, rate)
        if (wait := meter.covered_at - BURST_SECONDS - now) > 0:
            raise Throttled(refusal, retry_after=min(ceil(wait), MAX_REFUSAL_SECONDS))
        if now < meter.report_after:
            return
        meter.unreported[int(now)] = meter.unreported.get(int(now), 0) + 1
        if _is_report_due(meter.unreported, rate, now):
            self._report(name, rate, meter, now)

    def _meter(self, name: str, rate: int) -> _Meter:
        # By rate too, so that a changed quota starts afresh.
        meter = self._meters.pop((name, rate), None) or _Meter()
        if len(self._meters) >= MAX_ENTRIES:
            del self._meters[next(iter(self._meters))]
        self._meters[name, rate] = meter
        return meter

    def _report(self, name: str, rate: int, meter: _Meter, now: float) -> None:
        minute = int(now) // MINUTE * MINUTE
        counts, meter.unreported = meter.unreported, {}
        assign: dict[str, float] = {"ttl": minute + HOUR}
        if meter.reported_minute < minute < meter.covered_at:
            # Otherwise each new minute would forgive what the last one took beyond the quota.
            assign["carried"] = meter.covered_at
        # What is left from an earlier minute is let go, which spares a second write.
        add = {_count_name(second - minute): count for second, count in counts.items() if second >= minute}
        try:
            totals = self._table.try_update(
                self._table.update(Key(f"RATE#{name}", f"{minute}#{rate}"), assign=assign, add=add)
            )
        except AWS_FAILURES as error:
            account_id = name.partition("#")[0]
            self._telemetry.log.warning("requests not counted", account_id=account_id, error=str(error))
            meter.report_after = self._clock.now() + SECONDS_AFTER_FAILURE
            return
        latest = now + BURST_SECONDS + MAX_REFUSAL_SECONDS
        meter.covered_at = min(_covered_at(totals or {}, minute, rate), latest)
        meter.reported_minute = minute


def _is_report_due(unreported: dict[int, int], rate: int, now: float) -> bool:
    count = sum(unreported.values())
    return count >= MIN_REPORTED_REQUESTS and (count >= rate / 10 or now - min(unreported) >= REPORT_SECONDS)


def _count_name(second: int) -> str:
    return f"s{second}"


def _covered_at(totals: Item, minute: int, rate: int) -> float:
    """Each request uses `1 / rate` seconds, starting no earlier than the second in which it came."""
    moment: float = totals.get("carried", 0)
    for second in range(MINUTE):
        if count := totals.get(_count_name(second)):
            moment = max(moment, minute + second) + count / rate
    return moment
