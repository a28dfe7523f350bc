"""What a user gets from installing the committed project, away from its checkout."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd=ROOT):
    environ = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    environ["CDK_OUTDIR"] = "cdk.out"  # As the CDK CLI would set it.
    return subprocess.run(command, cwd=cwd, env=environ, capture_output=True, text=True, check=False)


def succeed(*command, cwd=ROOT):
    result = run(*command, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder, requirement):
    succeed(UV, "venv", "--python", sys.executable, folder / "venv")
    python = folder / "venv" / "bin" / "python"
    succeed(
        UV, "pip", "install", "--python", python, "--constraint", ROOT / "requirements/dev.txt", requirement
    )
    return python.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    succeed(UV, "build", "--wheel", "--out-dir", folder)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_is_typed_and_holds_the_console_but_no_tests(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"fanlog/py.typed", "fanlog_service/py.typed"} <= set(names)
    assert any(name.startswith("fanlog_service/console/") and name.endswith(".html") for name in names)
    assert {name.partition("/")[0] for name in names if ".dist-info" not in name} == {
        "fanlog",
        "fanlog_service",
    }


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_local_extra_runs_the_demo(wheel, tmp_path, source):
    url = wheel.as_uri() if source == "wheel" else f"git+{ROOT.as_uri()}"
    commands = install(tmp_path, f"fanlog[local] @ {url}")
    printed = succeed(commands / "fanlog", "demo", cwd=tmp_path)
    assert "dead letter" in printed


def test_the_cdk_extra_synthesizes_the_manuals_app(wheel, tmp_path):
    commands = install(tmp_path, f"fanlog[cdk] @ {wheel.as_uri()}")
    app = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "cdk.md").read_text(), re.DOTALL)[1]
    assert len(app.splitlines()) <= 10
    succeed(commands / "python", "-c", app, cwd=tmp_path)

    resources = json.loads((tmp_path / "cdk.out" / "Shop.template.json").read_text())["Resources"].values()
    handlers = [
        each["Properties"]["Handler"] for each in resources if each["Type"] == "AWS::Lambda::Function"
    ]
    assert "fanlog_service.lambdas.push.handler" in handlers
    (bundle,) = tmp_path.glob("cdk.out/asset.*")
    assert all(
        (bundle / f"{each.removesuffix('.handler').replace('.', '/')}.py").exists() for each in handlers
    )
    assert (bundle / "fanlog_service" / "console" / "static" / "index.html").exists()
    assert list(bundle.glob("msgspec/*aarch64*.so"))


def test_the_base_install_is_light_and_says_what_it_lacks(wheel, tmp_path):
    commands = install(tmp_path, wheel)
    installed = succeed(UV, "pip", "freeze", "--python", commands / "python").lower()
    assert [name for name in ("cdk", "moto", "ministack", "aiohttp") if name in installed] == []
    succeed(commands / "python", "-c", "from fanlog import Broker, Client, receiver", cwd=tmp_path)
    (sample,) = re.findall(
        r"```python\n(from fanlog import Broker.*?)```", (ROOT / "README.md").read_text(), re.S
    )
    assert "order 84721" in succeed(commands / "python", "-c", sample, cwd=tmp_path)
    succeed(commands / "fanlog", "admin", "accounts", "--help", cwd=tmp_path)
    assert 'pip install ".[cdk]"' in run(commands / "python", "-c", "import fanlog.cdk", cwd=tmp_path).stderr
    demo = run(commands / "fanlog", "demo", cwd=tmp_path)
    assert demo.returncode != 0
    assert "local" in demo.stderr
    assert "Traceback" not in demo.stderr
