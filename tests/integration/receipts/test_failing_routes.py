"""Work that fails for one route goes to a job, so that Lambda repeats nothing of other tenants."""

from collections import Counter

import pytest

from fanlog_service.clock import MINUTE
from tests.integration.receipts.carriers import Line, status


class Tenant:
    def __init__(self, stack, name):
        self.stack, self.client = stack, stack.new_client(name)
        self.topic_id = self.client.create_topic("status").id
        self.line = Line(stack, "generic", self.client, statusTopicId=self.topic_id)

    def state(self, outbound_id):
        return self.client.get_outbound(outbound_id).state

    def notices(self):
        return len(list(self.client.list_messages(self.topic_id)))

    def receipts_counted(self):
        return self.client.get_route_quality(self.line.id).windows[-1].receipts


@pytest.fixture
def tenants(stack):
    return Tenant(stack, "failing"), Tenant(stack, "healthy")


def one_batch(stack, tenants):
    """A receipt of each tenant, in this order. Returns their outbounds' ids."""
    ids = [tenant.line.register("a") for tenant in tenants]
    stack.settle()
    stack.recycle()
    for tenant in tenants:
        tenant.line.post(status("a", "delivered"))
    return ids


def naming(name, *functions):
    """Calls about one thing, apart from the jobs that mention it."""
    return lambda call: (
        call.function in functions
        and name in str(call.params)
        and not any("jobs" in resource for resource in call.resources)
    )


def most_times_brought(stack, function):
    records = (record for name, event in stack.invocations if name == function for record in event["Records"])
    return max(Counter((r["eventSourceARN"], r["dynamodb"]["SequenceNumber"]) for r in records).values())


@pytest.mark.parametrize("what", ["route", "outbound"])
def test_a_failing_fold_repeats_nothing_of_another_and_loses_nothing(stack, tenants, what):
    failing, healthy = tenants
    ids = one_batch(stack, tenants)
    name = failing.line.id if what == "route" else ids[0]
    with stack.aws.throttle(where=naming(name, "fold", "jobs"), times=None):
        stack.advance(5 * MINUTE)
        assert (failing.state(ids[0]), healthy.state(ids[1])) == ("submitted", "delivered")
    stack.advance(10 * MINUTE)
    assert (most_times_brought(stack, "fold"), failing.state(ids[0])) == (1, "delivered")
    assert [(tenant.receipts_counted(), tenant.notices()) for tenant in tenants] == [(1, 1), (1, 1)]


def test_a_failing_release_from_quarantine_is_finished_by_a_job(stack, tenants):
    for tenant in tenants:
        tenant.line.report(status("early", "delivered"))
    ids = [tenant.line.register("early") for tenant in tenants]
    with stack.aws.throttle(where=naming(ids[0], "fold", "jobs"), times=None):
        stack.advance(5 * MINUTE)
    stack.advance(10 * MINUTE)
    assert [tenant.state(id_) for tenant, id_ in zip(tenants, ids, strict=True)] == ["delivered"] * 2
    assert (most_times_brought(stack, "fold"), tenants[0].line.quarantine()) == (1, [])


def test_the_largest_admitted_item_fits_in_jobs(stack):
    line = Line(stack, "generic")
    # JSON writes a control character in six bytes, and bytes in base64.
    line.post([status(f"m{n}", "failed") | {"reason": "x" + "\x01" * 100} for n in range(250)])
    with stack.aws.throttle("BatchGetItem", function="fold", times=None):
        stack.advance(MINUTE)
    assert (most_times_brought(stack, "fold"), len(line.quarantine())) == (1, 250)


@pytest.mark.parametrize(
    ("what", "operation"), [("route", "GetItem"), ("topic", "GetItem"), ("topic", "PutItem")]
)
def test_failing_notices_repeat_none_of_anothers_and_are_not_lost(stack, tenants, what, operation):
    failing, healthy = tenants
    one_batch(stack, tenants)
    name = failing.line.id if what == "route" else failing.topic_id
    with stack.aws.throttle(operation, where=naming(name, "notify", "jobs"), times=None):
        stack.advance(5 * MINUTE)
        assert (failing.notices(), healthy.notices()) == (0, 1)
    stack.advance(10 * MINUTE)
    assert (most_times_brought(stack, "notify"), failing.notices(), healthy.notices()) == (1, 1, 1)


@pytest.mark.parametrize("function", ["fold", "notify"])
def test_a_record_comes_again_if_its_job_cannot_be_written(stack, tenants, function):
    ids = one_batch(stack, tenants[::-1])
    failing, healthy = tenants
    with (
        stack.aws.throttle("GetItem", where=naming(failing.line.id, function), times=None),
        stack.aws.throttle(function=function, resource="jobs", times=None),
    ):
        stack.advance(MINUTE)
    stack.advance(5 * MINUTE)
    assert (failing.state(ids[1]), failing.notices(), healthy.notices()) == ("delivered", 1, 1)
    assert [tenant.client.get_route_quality(tenant.line.id).windows[-1].delivered for tenant in tenants] == [
        1,
        1,
    ]
