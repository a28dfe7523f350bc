"""Waking jobs and passing receipt deadlines do not depend on each other's success or size."""

import pytest

from fanlog_service.jobs.store import JobStore
from fanlog_service.receipts.quarantine_jobs import RemoveQuarantine
from tests.integration.receipts.carriers import Line


@pytest.fixture
def overdue(stack):
    """Makes jobs and outbounds whose time has come. Returns what says how many of each still wait."""

    def make(jobs, outbounds):
        line, store = Line(stack, "generic", receiptDeadlineSeconds=30), JobStore(stack.platform())
        outbound_ids = [line.register(f"m{number}") for number in range(outbounds)]
        waiting = [store.new(RemoveQuarantine(line.id)) for _ in range(jobs)]
        for job in waiting:
            store.save(job, 0, wait_seconds=30)
        stack.settle()
        stack.clock.sleep(31)
        return lambda: (
            sum(store.get(job.id).job.status == "running" for job in waiting),
            sum(stack.client.get_outbound(id_).state == "submitted" for id_ in outbound_ids),
        )

    return make


@pytest.mark.parametrize(("table", "left"), [("jobs", (3, 0)), ("outbound", (0, 3))])
def test_one_tables_failure_does_not_stop_the_work_on_the_other(stack, overdue, table, left):
    waiting = overdue(jobs=3, outbounds=3)
    stack.allow_failures()
    stack.aws.fail(function="sweep", resource=table, times=None)
    stack.sweep()
    assert (waiting(), [function for function, _ in stack.failures]) == (left, ["sweep"])


def test_when_both_parts_fail_the_log_gives_both_causes(stack):
    stack.allow_failures()
    stack.aws.fail(code="JobsAreDown", function="sweep", resource="jobs", times=None)
    stack.aws.fail(code="OutboundIsDown", function="sweep", resource="outbound", times=None)
    stack.sweep()
    (line,) = stack.errors_logged()
    assert (line["exception_name"], "JobsAreDown" in line["exception"]) == ("ClientError", True)
    assert "OutboundIsDown" in line["exception"]


def test_deadlines_pass_although_the_job_for_the_rest_cannot_be_started(stack, overdue):
    waiting = overdue(jobs=0, outbounds=30)
    stack.allow_failures()
    stack.aws.fail("PutItem", function="sweep", resource="jobs", times=None)
    stack.sweep()
    assert waiting()[1] < 30


def test_one_job_or_outbound_that_fails_holds_up_no_other(stack, overdue):
    waiting = overdue(jobs=8, outbounds=8)
    stack.allow_failures()
    for table in ("jobs", "outbound"):
        stack.aws.fail("GetItem", function="sweep", resource=table)
    stack.sweep()
    assert waiting() == (1, 1)


def test_a_sweep_reads_a_bounded_number_of_jobs_and_a_larger_backlog_still_drains(stack, overdue):
    waiting = overdue(jobs=500, outbounds=1)
    stack.sweep()
    read = [call for call in stack.aws.calls_by("sweep", "GetItem") if "JOB#" in str(call.params)]
    assert (len(read) <= 400, waiting()) == (True, (0, 0))


def test_a_job_that_cannot_be_woken_does_not_stop_the_backlog_behind_it(stack, overdue, monkeypatch):
    monkeypatch.setattr("fanlog_service.jobs.sweeping.DUE_PER_SWEEP", 2)
    monkeypatch.setattr("fanlog_service.jobs.sweeping.DUE_PER_SLICE", 3)
    waiting = overdue(jobs=40, outbounds=0)
    stack.aws.fail("PutItem", function="jobs", where=is_waking)
    stack.sweep()
    assert waiting() == (1, 0)


def is_waking(call):
    return "turn" in call.params["Item"] and "removeQuarantine" in str(call.params)
