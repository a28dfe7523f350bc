"""Runs seeds, and exits with 1 if any breaks a promise."""

import gc
import sys
from argparse import ArgumentParser
from collections import Counter
from multiprocessing import Pool

from tests.simulation.run import simulate
from tests.support.strict import botocore_client

BROKEN = "broke a promise"


def main():
    parser = ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--fail-fast", action="store_true")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    results = []
    with Pool(options.processes, _hurry) as pool:
        for result in pool.imap(simulate, range(options.first, options.first + options.seeds)):
            results.append(result)
            if result.failure:
                print(f"Seed {result.seed} {BROKEN}. {result.failure}")
                print(f"  Replay it: make simulate SEED={result.seed}", flush=True)
                if options.fail_fast:
                    return 1
    _table("Work", sum((result.counts for result in results), Counter()))
    _table("Injected faults", sum((result.faults for result in results), Counter()))
    if len(results) == 1:
        print(f"Trace {results[0].trace}")
    failed = sum(result.failure is not None for result in results)
    print(f"{len(results) - failed} of {len(results)} seeds kept every promise.")
    return 1 if failed else 0


def _hurry():
    # Saves a third of the time. Every other test has botocore check the shape of each call.
    botocore_client.validate_parameters = lambda params, shape: None
    gc.freeze()
    gc.set_threshold(50_000)


def _table(title, counts):
    print(title)
    for name, count in sorted(counts.items(), key=lambda entry: entry[0].lower()):
        print(f"{count:>11,}  {name}")


if __name__ == "__main__":
    sys.exit(main())
