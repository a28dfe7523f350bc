"""An account's `workers` quota. Without it, its hanging endpoints could use all of Lambda's concurrency."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from math import ceil

from fanlog_service.accounts.model import Quotas
from fanlog_service.accounts.store import AccountStore
from fanlog_service.aws.items import Key
from fanlog_service.cache import Cache
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topology import DELIVERIES_TABLE

TRIES_PER_SHARE = 2


class WorkerSlots:
    """Each slot is an item of its own, so there is no hot key, and a crash costs one slot for a minute."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)
        self._accounts = Cache(
            AccountStore(platform).account, platform.clock, platform.settings.cache_seconds
        )

    def holding(self, subscription: Subscription, expires: float) -> AbstractContextManager[bool]:
        failing = subscription.health.failed_lately(self._platform.clock.now())
        paced = bool(subscription.policy.max_per_second)
        return self.holding_for(subscription.account_id, expires, failing=failing, paced=paced)

    @contextmanager
    def holding_for(self, account_id: str, expires: float, *, failing: bool, paced: bool) -> Iterator[bool]:
        """Yields whether a slot was found."""
        holder = random_hex(self._platform.rng, 16)
        for number in self._candidates(account_id, failing, paced):
            key = Key(f"SLOT#{account_id}#{number}")
            with self._table.holding(key, holder, self._platform.clock.now(), expires) as held:
                if held:
                    yield True
                    return
        yield False

    def _candidates(self, account_id: str, failing: bool, paced: bool) -> list[int]:
        """Those that hold a slot for long must leave some: the failing half of them, the paced a quarter."""
        account = self._accounts.get(account_id)
        count = (account.quotas if account else Quotas()).workers
        half, three_quarters = ceil(count / 2), ceil(count * 3 / 4)
        shares = [range(three_quarters, count), range(half, three_quarters), range(half)]
        if failing:
            shares = shares[2:]
        elif paced:
            shares = shares[1:]
        rng = self._platform.rng
        return [number for share in shares for number in rng.sample(share, min(len(share), TRIES_PER_SHARE))]
