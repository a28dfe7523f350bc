"""Runs the benchmarks. It fails on an error, and only reports a missed target."""

import argparse
import json
import os
import platform
import re
from contextlib import closing
from importlib import import_module
from pathlib import Path

from typer.testing import CliRunner

from fanlog.cli import app
from tests.benchmarks.figures import table
from tests.benchmarks.rig import Rig

ROOT = Path(__file__).parent.parent.parent
PARTS = ("speed", "filters", "tls", "cost", "growth", "memory", "embedded", "live")
BUILD = ROOT / "build"
PAGE = ROOT / "docs" / "performance.md"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="run these parts, and write no bench.json")
    parser.add_argument("--record", action="store_true", help="refresh the docs and the capacity model")
    arguments = parser.parse_args()
    if arguments.only and arguments.record:
        parser.error("--record needs every part")

    figures = []
    with closing(Rig()) as rig:
        for part in arguments.only or PARTS:
            for figure in import_module(f"tests.benchmarks.{part}").measure(rig):
                print("{:34}{:>8}  {:17}{}".format(*(c.replace("*", "").strip("`") for c in figure.cells)))
                figures.append(figure)
    if not arguments.only:
        (BUILD / "bench.json").write_text(json.dumps({f.key: f.value for f in figures}, indent=2) + "\n")
    if arguments.record:
        _record(figures)


def _record(figures):
    (ROOT / "sdk/fanlog/capacity/measured.json").write_bytes((BUILD / "measured.json").read_bytes())
    capacity = CliRunner(env={"COLUMNS": "110"}).invoke(app, ["capacity"], catch_exceptions=False).output
    model = "\n".join(line.rstrip() for line in capacity.partition("\n\n")[2].splitlines())
    page = PAGE.read_text()
    for name, text in (
        ("figures", f"{_machine()}\n\n{table(figures)}"),
        ("model", f"```text\n{model}\n```\n"),
    ):
        before, start, rest = page.partition(f"<!-- {name} -->\n")
        page = before + start + text + rest[rest.index("<!-- end -->") :]
    PAGE.write_text(page)


def _machine():
    details = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", details.read_text()) if details.exists() else []
    processor = f"{len(models)} cores of {models[0]}" if models else platform.machine()
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"Measured on {processor}, {system}, at a load average of {os.getloadavg()[1]:.1f}."


main()
