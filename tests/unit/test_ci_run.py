""".ci/run, with a `make` that only notes what it is asked for."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / ".ci" / "run"
# `e2e` and `slow` each end only once the other has started.
MAKE = """#!/bin/sh
cd "$(dirname "$0")"
echo "$1" >> targets
case $1 in e2e) other=slow ;; slow) other=e2e ;; *) other=$1 ;; esac
timeout 20 sh -c "until grep -qx $other targets; do sleep 0.02; done" || exit
echo "output of $1"
test "$1" != "$FAILING"
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "make").write_text(MAKE)
    (tmp_path / "make").chmod(0o755)

    def run(failing=""):
        environ = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FAILING": failing}
        done = subprocess.run([SCRIPT], env=environ, capture_output=True, text=True, timeout=30)
        return done, (tmp_path / "targets").read_text().split()

    return run


def test_every_target_runs_once_and_the_benchmark_after_those_that_share_the_machine(run):
    done, targets = run()
    assert done.returncode == 0
    assert targets[:2] == ["lint", "test"]
    assert sorted(targets[2:6]) == ["browser", "e2e", "infra", "slow"]
    assert targets[6:] == ["simulate", "mutants", "samples", "package", "bench", "test-3.13"]


@pytest.mark.parametrize("target", ["e2e", "infra", "slow", "browser"])
def test_a_failure_on_either_side_is_shown_and_fails_the_run(run, target):
    done, targets = run(failing=target)
    assert done.returncode != 0
    assert f"output of {target}" in done.stdout
    assert "simulate" not in targets
