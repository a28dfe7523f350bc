"""Whether any accepted message is still on its way to its topic's log."""

import msgspec

from fanlog.local.runtime import RUNTIME, Runtime
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.store import JobStore
from fanlog_service.topology import FANOUT, INDEX_NAME, JOBS_TABLE, SEQUENCE_QUEUE


def all_logged(runtime: Runtime) -> bool:
    # In the order that a message travels, so that none can slip between two looks.
    return not (_in_stream(runtime) or _in_job(runtime) or _in_queue(runtime))


def _in_stream(runtime: Runtime) -> bool:
    (stream,) = [each for each in runtime.streams if each.function.name == FANOUT.name]
    stream.read()
    return bool(stream.backlog() or stream.parked)


def _in_job(runtime: Runtime) -> bool:
    """Fan-out leaves to a job what it fails to queue. The index lists only the jobs that are running."""
    jobs = JobStore(runtime.platform(RUNTIME))
    scan = runtime.client(RUNTIME, "dynamodb").get_paginator("scan")
    pages = scan.paginate(TableName=runtime.resources.table_name(JOBS_TABLE), IndexName=INDEX_NAME)
    found = (jobs.get(key.removeprefix("JOB#")) for key in pages.search("Items[].pk.S"))
    fan_outs = (each.job for each in found if each and each.due and each.job.kind == FanOut.kind)
    return any(msgspec.json.decode(job.task, type=FanOut).unlogged for job in fan_outs)


def _in_queue(runtime: Runtime) -> bool:
    depths = runtime.client(RUNTIME, "sqs").get_queue_attributes(
        QueueUrl=runtime.environ[SEQUENCE_QUEUE.setting],
        AttributeNames=["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"],
    )
    return any(map(int, depths["Attributes"].values()))
