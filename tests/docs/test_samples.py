"""The manual's code samples run, each page against a stack of its own, and its links lead somewhere."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fanlog.local import LocalStack
from fanlog.receiver import new_secret
from scripts.api_reference import reference
from tests.compatibility.surfaces import command_surface

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# These need an AWS account, or are what runs this suite. `make e2e` runs their counterparts,
# and `make package` the CDK app.
NOT_RUN = re.compile(r"^(make|npx|git) |fanlog admin|fanlog\.cdk", re.MULTILINE)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def runnable(page):
    return [(language, code) for language, code in blocks(page, "sh", "python") if not NOT_RUN.search(code)]


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: str(page.relative_to(ROOT)))


def run(page, folder):
    """Run the page's samples in order, as a reader would paste them, and return what they print."""
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    pem = key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    (folder / "verification-key.txt").write_text("".join(pem.decode().splitlines()[1:-1]))
    for name in ("auth-token", "signature-secret", "app-secret"):
        (folder / f"{name}.txt").write_text(new_secret())
    environ = {name: value for name, value in os.environ.items() if not name.startswith("FANLOG_")}
    environ |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    printed = ""
    with LocalStack(data=folder / ".fanlog"):
        for language, code in runnable(page):
            command = (
                ["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
            )
            if "def test_" in code:
                (folder / "test_sample.py").write_text(code)
                command = [sys.executable, "-m", "pytest", "-q", "test_sample.py"]
                if page.name == "CONTRIBUTING.md":
                    # Its reader saves a test under tests/, where the suite's own fixtures apply.
                    command += ["-o", f"pythonpath={shlex.quote(str(ROOT))}", "-p", "tests.conftest"]
            result = subprocess.run(
                command, cwd=folder, env=environ, capture_output=True, text=True, timeout=120
            )
            assert result.returncode == 0, f"{code}\n{result.stdout}{result.stderr}"
            printed += result.stdout
    return printed


@each(page for page in PAGES if runnable(page) and page.name != "README.md")
def test_a_pages_samples_run(page, tmp_path):
    assert "Traceback" not in run(page, tmp_path)


def test_the_readmes_samples_work_as_pasted(tmp_path):
    single, batch, log, handled = run(ROOT / "README.md", tmp_path).splitlines()
    published = {json.loads(single)["messageId"], *(m["messageId"] for m in json.loads(batch)["messages"])}
    assert len(published) == 3
    assert {message["messageId"] for message in json.loads(log)["messages"]} <= published
    assert "order 84721" in handled


@each(PAGES)
def test_samples_that_cannot_run_here_are_well_formed(page):
    commands = command_surface()
    for _, text in blocks(page, "json"):
        json.loads(text)
    for _, text in blocks(page, "sh", "console"):
        for line in re.findall(r"\bfanlog (.*)", text.replace("\\\n", "")):
            command = "fanlog"
            for word in shlex.split(line, comments=True):
                if word.startswith("--"):
                    assert f"{command} {word}" in commands, line
                elif f"{command} {word}" in commands:
                    command += f" {word}"
            assert command != "fanlog", line


@each(PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                target
            )


def test_the_guarantees_name_tests_that_exist():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs" / "guarantees.md").read_text())
    assert named
    assert [name for name in named if f"def {name}" not in source] == []


def test_the_api_reference_is_current():
    assert (ROOT / "docs" / "api.md").read_text() == reference(), "run `make reference`"


@each(ROOT / "docs" / name for name in ("architecture.md", "design.md"))
def test_the_design_pages_name_files_that_exist(page):
    named = re.findall(r"`([\w/-]+/[\w.-]*)`", page.read_text())
    service = ROOT / "functions" / "fanlog_service"
    paths = [name for name in named if not name.startswith("/")]
    assert paths
    assert [name for name in paths if not ((ROOT / name).exists() or (service / name).exists())] == []
