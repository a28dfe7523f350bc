"""The steps that only read what AWS says of the deployment."""

from fanlog.check.findings import Failure, is_starting, mapping_fault
from fanlog_service.operations.wiring import FEEDS, Wiring
from fanlog_service.topology import FUNCTIONS


def inspect_mappings(wiring: Wiring) -> str:
    faults = [fault for feed in FEEDS if (fault := mapping_fault(feed, wiring.mapping(feed)))]
    if faults:
        causes = dict.fromkeys(fault.cause for fault in faults)
        functions = (name for fault in faults for name in fault.functions)
        raise Failure("; ".join(map(str, faults)), " ".join(causes), functions)
    return f"all {len(FEEDS)} are enabled"


def inspect_alarms(wiring: Wiring, now: float) -> str:
    alarms = wiring.alarms()
    if not alarms:
        raise Failure("the deployment has no alarms", "They were deleted by hand.")
    starting = [alarm for alarm in alarms if alarm.firing and is_starting(alarm, now)]
    if firing := [alarm for alarm in alarms if alarm.firing and alarm not in starting]:
        entries = dict.fromkeys(f"docs/operations.md#{alarm.kind.lower()}" for alarm in firing)
        subjects = {alarm.name.rpartition("-")[2].partition("_")[0] for alarm in firing}
        raise Failure(
            f"in alarm: {', '.join(alarm.name for alarm in firing)}",
            f"See the runbook: {', '.join(entries)}",
            (function.name for function in FUNCTIONS if function.name in subjects),
        )
    remarks = [f"none of {len(alarms)} is on"]
    if starting:
        remarks = [
            f"{len(starting)} of {len(alarms)} are on for want of a new stack's first data: check later"
        ]
    if not any(alarm.has_action for alarm in alarms):
        remarks.append("they notify nobody")
    return "; ".join(remarks)
