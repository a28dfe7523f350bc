import inspect
import os
import re
import subprocess
import sys

import pytest

from fanlog.cdk.bundle import HOST, LAMBDA, SOURCE, Target, _cached, build_bundle, find_interpreter
from fanlog_service.aws.clients import Clients

HANDLERS = sorted(path.stem for path in (SOURCE / "lambdas").glob("[!_]*.py"))
AARCH64 = 183
LARGEST_UNZIPPED_BYTES = 250 * 1024 * 1024


@pytest.fixture(scope="module")
def run():
    """Runs code with the standard library and a bundle on its path, on Lambda's Python if that is here."""
    interpreter = find_interpreter(LAMBDA.python)
    bundle = build_bundle(Target(LAMBDA.python) if interpreter else HOST)

    def run(code):
        program = f"import sys; sys.path.insert(0, {str(bundle)!r}); {code}"
        command = [interpreter or sys.executable, "-I", "-S", "-B", "-c", program]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


@pytest.mark.parametrize("function", HANDLERS)
def test_handler_imports_from_the_bundle_alone(run, function):
    assert run(f"from fanlog_service.lambdas.{function} import handler; print(callable(handler))") == ["True"]


def test_modules_that_are_imported_late_are_whole_too(run):
    walk = "pkgutil.walk_packages(fanlog_service.__path__, 'fanlog_service.')"
    names = run(f"import pkgutil, fanlog_service; [print(m.name) or __import__(m.name) for m in {walk}]")
    assert "fanlog_service.filtering.index" in names


def test_trimmed_botocore_still_makes_every_client(run):
    of_clients = re.findall(r'_client\("([\w-]+)"', inspect.getsource(Clients))
    assert "dynamodb" in of_clients
    services = sorted({"cloudformation", "dynamodb", "kms", "lambda", "s3", "sqs", *of_clients})
    code = f"import boto3; [print(boto3.client(s).meta.service_model.service_name) for s in {services}]"
    assert run(code) == services


def test_lambda_can_read_a_bundle_built_under_a_private_umask(tmp_path):
    def build(folder):
        (folder / "package").mkdir()
        (folder / "package" / "module.py").touch()

    previous = os.umask(0o077)
    try:
        bundle = _cached(tmp_path / "shelf", [], build)
    finally:
        os.umask(previous)
    assert [path.stat().st_mode & 0o777 for path in sorted(bundle.rglob("*"))] == [0o755, 0o644]


def test_deployed_bundle_is_for_arm_and_fits_lambda(template):
    (bundle,) = template.path.parent.glob("asset.*")
    machines = {int.from_bytes(path.read_bytes()[18:20], "little") for path in bundle.rglob("*.so")}
    assert machines == {AARCH64}
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < LARGEST_UNZIPPED_BYTES
    for name in template.functions:
        function = template.function(name)
        assert (function["Runtime"], function["Architectures"]) == (f"python{LAMBDA.python}", ["arm64"])
        assert name in HANDLERS


@pytest.mark.skipif(not find_interpreter(LAMBDA.python), reason="Lambda's Python is not on this machine")
def test_deployed_bytecode_is_not_checked_against_timestamps(template):
    (bundle,) = template.path.parent.glob("asset.*")
    for module in ("fanlog_service/__pycache__/topology", "botocore/__pycache__/client"):
        assert (bundle / f"{module}.cpython-313.pyc").read_bytes()[4] == 0b01
