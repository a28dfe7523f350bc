"""A healthy tenant waits for about one of a neighbour's failures, however many records the neighbour has."""

import threading
from contextlib import closing, contextmanager

import pytest

from fanlog_service.aws.batches import failures
from fanlog_service.clock import DAY, MINUTE
from fanlog_service.lambdas import notify
from fanlog_service.receipts import deadlines, streams
from fanlog_service.topology import JOBS_TABLE
from tests.integration.receipts.carriers import status
from tests.integration.receipts.test_failing_routes import Tenant, naming, one_batch
from tests.support.stack import Stack
from tests.support.strict.refusal import Refusal


@contextmanager
def gathering(function, **options):
    """A stack, and a call that gives `function` all its records so far as one batch, not one a shard."""
    records = []

    def gather(event):
        records.extend(event["Records"])
        return failures([])

    def run():
        stack.settle()
        handler = {"fold": streams.FoldHandler, "notify": notify.build}[function]
        assert handler(stack.platform(function))({"Records": records}) == failures([])
        records.clear()
        stack.advance(MINUTE)

    with closing(Stack(builders={function: lambda platform: gather}, **options)) as stack:
        yield stack, run


def test_fold_does_not_try_each_record_of_a_route_that_has_failed(monkeypatch):
    monkeypatch.setattr(streams, "_RECEIPTS_AT_ONCE", 4)
    with gathering("fold") as (stack, run):
        failing, healthy = Tenant(stack, "failing"), Tenant(stack, "healthy")
        sent = [(tenant, f"a{n}") for n in range(6) for tenant in (failing, healthy)]
        ids = [(tenant, tenant.line.register(reference)) for tenant, reference in sent]
        for tenant, reference in sent:
            tenant.line.post(status(reference, "delivered"))
        with stack.aws.throttle("GetItem", where=naming(failing.line.id, "fold"), times=None) as fault:
            run()
        # Once among the others, and once alone, which shows that the failure is this route's.
        assert 0 < fault.hits <= 2
        assert {tenant.state(outbound_id) for tenant, outbound_id in ids} == {"delivered"}
        assert (failing.receipts_counted(), healthy.receipts_counted()) == (6, 6)


@pytest.mark.parametrize("function", ["fold", "notify"])
def test_failing_routes_are_waited_for_side_by_side(function):
    with gathering(function, threads=8) as (stack, run):
        tenants = [Tenant(stack, name) for name in ("first", "second", "healthy")]
        one_batch(stack, tenants)
        both_reading = threading.Barrier(2, timeout=5)

        def fail_together(call, proceed):
            both_reading.wait()
            raise Refusal("AccessDeniedException", "injected")

        def of_a_failing_route(call):
            return any(naming(tenant.line.id, function)(call) for tenant in tenants[:2])

        with stack.aws.inject(fail_together, "GetItem", where=of_a_failing_route, times=None) as fault:
            run()
        assert fault.hits >= 2
        assert not both_reading.broken
        assert [tenant.notices() for tenant in tenants] == [1, 1, 1]


def test_failing_deadlines_do_not_hold_up_those_behind_them(stack, monkeypatch):
    monkeypatch.setattr(deadlines, "DUE_PER_SWEEP", 1)
    monkeypatch.setattr(deadlines, "DUE_PER_SLICE", 1)
    failing, healthy = Tenant(stack, "failing"), Tenant(stack, "healthy")
    stuck = [failing.line.register(f"a{n}") for n in range(12)]
    stack.advance(5)
    behind = [healthy.line.register(f"a{n}") for n in range(4)]
    stack.settle()
    stack.allow_failures()

    def of_a_stuck_outbound(call):
        return any(naming(outbound_id, "sweep", "jobs")(call) for outbound_id in stuck)

    with stack.aws.throttle("GetItem", where=of_a_stuck_outbound, times=None):
        stack.clock.move_to(stack.clock.now() + 4 * DAY)
        stack.advance(2 * MINUTE)
        assert {healthy.state(outbound_id) for outbound_id in behind} == {"unknown"}
        assert [job for job in stack.items(JOBS_TABLE) if "ipk" in job] == []
    stack.advance(2 * MINUTE)
    assert {failing.state(outbound_id) for outbound_id in stuck} == {"unknown"}
