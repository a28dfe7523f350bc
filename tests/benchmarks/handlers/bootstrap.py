"""Lambda's part in a benchmark: import one handler, then time it on each event that arrives on stdin."""

import io
import json
import os
import resource
import sys
import time
from importlib import import_module
from types import SimpleNamespace

CONTEXT = SimpleNamespace(aws_request_id="00000000-0000-4000-8000-000000000000")


def peak_megabytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2
    # Linux's ru_maxrss would start from that of the parent.
    with open("/proc/self/status") as status:  # noqa: PTH123 - pathlib is the handler's to import
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def main(module):
    replies, log = sys.stdout, io.StringIO()
    sys.stdout = log
    real_time, shift = time.time, 0
    # An event is replayed at the time of its recording, so signatures hold and caches age as they did.
    time.time = lambda: real_time() + shift
    handler = None
    for line in sys.stdin:
        event, at, times = json.loads(line)
        shift = at - real_time()
        cpu, wall = time.process_time(), time.perf_counter()
        handler = handler or import_module(module).handler
        for _ in range(times):
            result = handler(event, CONTEXT)
        cpu, wall = (time.process_time() - cpu) / times, (time.perf_counter() - wall) / times
        print(json.dumps([result, cpu, wall, peak_megabytes(), log.getvalue()]), file=replies, flush=True)
        log.seek(0)
        log.truncate()


main(sys.argv[1])
# Lambda ends an environment without a shutdown, and its open connections are no leak.
os._exit(0)
