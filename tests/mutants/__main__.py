"""Plants each bug in its own copy of the tree, and exits with 1 unless every one is caught."""

import compileall
import os
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.mutants.catalog import MUTANTS

ROOT = Path(__file__).parents[2]
FOLDERS = ("functions", "sdk", "infra", "tests", "requirements")
FILES = ("pyproject.toml", "cdk.json")
SHOWN_CHARACTERS = 3000


class Stale(Exception):
    """The code that a mutant changes has itself changed."""


def main():
    parser = ArgumentParser(prog="python -m tests.mutants", description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="run only the mutants with this in their name")
    words = parser.parse_args().words
    mutants = [mutant for mutant in MUTANTS if words in mutant.name]
    if not mutants:
        parser.error(f"no mutant has {words!r} in its name")

    with TemporaryDirectory(prefix="fanlog-mutants-") as scratch, ThreadPoolExecutor(2) as pool:
        # One snapshot, so that every trial judges the same code.
        original = _copy(ROOT, Path(scratch) / "original")
        compileall.compile_dir(original, quiet=1)
        trials = [partial(_unmutated, check) for check in dict.fromkeys(m.check for m in mutants)]
        trials += [partial(_mutated, mutant) for mutant in mutants]

        def run(number):
            return trials[number](_copy(original, Path(scratch) / str(number)))

        failures = 0
        for passed, report in pool.map(run, range(len(trials))):
            print(report, flush=True)
            failures += not passed
    print(f"{failures} of the trials failed." if failures else f"All {len(mutants)} mutants were caught.")
    return 1 if failures else 0


def _unmutated(check, tree):
    passed, output = _run(check.unmutated or check.commands, tree)
    if passed:
        return True, f"passes    the {check.name}, with no mutant"
    return False, f"FAILS     the {check.name}, with no mutant\n{output[-SHOWN_CHARACTERS:]}"


def _mutated(mutant, tree):
    try:
        plant(mutant, tree)
    except Stale as error:
        return False, f"STALE     {mutant.name}: {error}"
    passed, output = _run(mutant.check.commands, tree)
    if passed:
        return False, f"SURVIVED  {mutant.name}"
    if complaint := re.search(rf"(Seed \d+ )?{mutant.complaint}", output):
        return True, f"caught    {mutant.name}\n            {complaint[0][:140]}"
    return False, f"UNCLEAR   {mutant.name}: it failed for another reason\n{output[-SHOWN_CHARACTERS:]}"


def plant(mutant, tree):
    for path, old, new in mutant.edits:
        text = (tree / path).read_text() if (tree / path).exists() else ""
        if text.count(old) != 1:
            raise Stale(f"{path} holds {old!r} {text.count(old)} times, not once")
        (tree / path).write_text(text.replace(old, new))


def _copy(source, target):
    for name in FOLDERS:
        shutil.copytree(source / name, target / name)
    for name in FILES:
        shutil.copy(source / name, target / name)
    return target


def _run(commands, tree):
    environ = {
        **os.environ,
        # Ahead of the installed project, which points at the working tree.
        "PYTHONPATH": os.pathsep.join(str(tree / name) for name in ("", "functions", "sdk")),
        "FANLOG_RECORDING": str(tree / "recording"),
    }
    for command in commands:
        done = subprocess.run(
            [sys.executable, *command.split()], cwd=tree, env=environ, capture_output=True, text=True
        )
        if done.returncode:
            return False, done.stdout + done.stderr
    return True, ""


if __name__ == "__main__":
    sys.exit(main())
