"""Moves between sleeping and active. Real ones take minutes of traffic, or of quiet."""

from contextlib import suppress

from fanlog_service.errors import NotFound
from fanlog_service.subscriptions.mapping_plan import leaving
from fanlog_service.subscriptions.store import SubscriptionStore
from tests.simulation.users.subscribers import on_one


@on_one(lambda s: s.live and not s.pull)
def grow_busy(world, subscription):
    _meanwhile(world, lambda store: store.ask_for_mapping(subscription.id))


@on_one(lambda s: s.live and not s.pull)
def fall_quiet(world, subscription):
    _meanwhile(world, lambda store: store.change(subscription.id, lambda s, _: leaving(s, world.clock.now())))


def _meanwhile(world, change):
    """As a task of its own, which is part of no invocation and so meets no fault."""

    def run():
        with suppress(NotFound):
            change(SubscriptionStore(world.platform()))

    world.scheduler.spawn(run)
