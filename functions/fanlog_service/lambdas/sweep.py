"""Does what is waiting for a time. It reads only what is due, and leaves a large backlog to jobs."""

from fanlog_service.invocation import Event, Handler, LambdaHandler
from fanlog_service.jobs.sweeping import JobWaker, independently
from fanlog_service.platform import Platform
from fanlog_service.receipts.backfill import Backfill
from fanlog_service.receipts.deadlines import Deadlines


def build(platform: Platform) -> Handler:
    parts = (JobWaker(platform).sweep, Deadlines(platform).sweep, Backfill(platform).start_once)

    def handle(event: Event) -> None:
        independently(platform, parts)

    return handle


handler = LambdaHandler("sweep", build)
