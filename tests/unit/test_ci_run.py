""".ci/run, with a `make` that only notes what it is asked for."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / ".ci" / "run"
OPTIMIZED = "build/python-3.11/bin/python"
IN_PAIRS = [
    "test",
    "e2e",
    "infra",
    "lint",
    "slow",
    "test-3.13",
    "browser",
    "samples",
    "package",
    "typescript",
    "sns-clients",
]
CHECKS = [*IN_PAIRS, "simulate", "mutants"]
# `test` and `lint` each end only once the other has started.
MAKE = """#!/bin/sh
echo "start $1" >> events
case $1 in test) other=lint ;; lint) other=test ;; *) other=$1 ;; esac
timeout 20 sh -c "until grep -qx 'start $other' events; do sleep 0.02; done" || exit
echo "output of $1 in ${VENV:-.venv}"
echo "end $1" >> events
test "$1" != "$FAILING"
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "make").write_text(MAKE)
    (tmp_path / "make").chmod(0o755)
    (tmp_path / ".ci").mkdir()
    script = shutil.copy(SCRIPT, tmp_path / ".ci")

    def run(failing=""):
        environ = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FAILING": failing}
        done = subprocess.run([script], env=environ, capture_output=True, text=True, timeout=120)
        return done, (tmp_path / "events").read_text().splitlines()

    return run


def test_every_target_runs_once_after_the_setup_and_the_benchmark_alone(run):
    done, events = run()
    assert done.returncode == 0
    assert events[:4] == [f"start {OPTIMIZED}", f"end {OPTIMIZED}", "start setup", "end setup"]
    assert sorted(events[4:-2]) == sorted(f"{event} {each}" for each in CHECKS for event in ("start", "end"))
    assert events[-2:] == ["start bench", "end bench"]


def test_two_run_at_a_time_and_those_that_share_files_take_turns(run):
    _, events = run()
    running, together = set(), []
    for event, target in map(str.split, events):
        (running.add if event == "start" else running.remove)(target)
        together.append(running - {"simulate"})
    assert max(map(len, together)) == 2
    assert all(each == {"mutants"} for each in together if "mutants" in each)
    assert events.index("end test") < events.index("start e2e")
    assert events.index("end e2e") < events.index("start infra")


def test_all_but_the_benchmark_use_the_optimized_python_where_there_is_one(run, tmp_path):
    (tmp_path / OPTIMIZED).parent.mkdir(parents=True)
    (tmp_path / OPTIMIZED).touch(0o755)
    done, _ = run()
    expected = {*(f"output of {each} in .venv-3.11" for each in CHECKS), "output of bench in .venv"}
    assert expected <= set(done.stdout.splitlines())


@pytest.mark.parametrize("target", ["setup", *CHECKS, "bench"])
def test_any_failure_is_shown_and_fails_the_run_with_nothing_left_running(run, target):
    done, events = run(failing=target)
    assert done.returncode != 0
    assert f"output of {target} in" in done.stdout
    assert ("start bench" in events) == (target == "bench")
    assert sum(event.startswith("start") for event in events) == len(events) / 2
