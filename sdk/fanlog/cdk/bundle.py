"""The code that Lambda runs, built without Docker. Functions share it, and each imports only its part."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from uv import find_uv_bin

import fanlog_service

SOURCE = Path(fanlog_service.__file__).parent
REQUIREMENTS = Path(__file__).with_name("lambda.txt")

# botocore describes some 400 services, which would be most of the bundle.
AWS_SERVICES = {"cloudformation", "dynamodb", "kms", "lambda", "s3", "sqs", "sts"}
KEPT_BUILDS = 4


class BundleFailed(RuntimeError):
    """The dependencies could not be installed."""


class Target(NamedTuple):
    python: str
    platform: str | None = None
    """As uv names it. None is this machine."""

    @property
    def name(self) -> str:
        return f"{self.platform or 'host'}-{self.python}"


LAMBDA = Target("3.13", "aarch64-manylinux_2_28")
HOST = Target(f"{sys.version_info.major}.{sys.version_info.minor}")


def build_bundle(target: Target) -> Path:
    """Return a folder whose name changes whenever its contents do."""
    interpreter = find_interpreter(target.python)
    if interpreter is None:
        print(
            f"No Python {target.python} found: bundling no bytecode, which slows cold starts.",
            file=sys.stderr,
        )

    def install(folder: Path) -> None:
        _install_dependencies(folder, target)
        _compile(folder, folder, interpreter)

    shelves = _cache_folder() / target.name
    recipe = [target.name.encode(), b"pyc" if interpreter else b"", Path(__file__).read_bytes()]
    dependencies = _cached(shelves / "dependencies", [*recipe, REQUIREMENTS.read_bytes()], install)
    sources = {
        path.relative_to(SOURCE.parent): path.read_bytes()
        for path in sorted(SOURCE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }

    def assemble(folder: Path) -> None:
        shutil.copytree(dependencies, folder, dirs_exist_ok=True)
        for path, content in sources.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        _compile(folder / SOURCE.name, folder, interpreter)

    inputs = [dependencies.name.encode(), *map(bytes, sources), *sources.values()]
    return _cached(shelves / "code", inputs, assemble)


@cache
def find_interpreter(version: str) -> Path | None:
    for candidate in _interpreters(version):
        # A version manager's shim may be on the path and yet refuse to run.
        reply = subprocess.run([candidate, "--version"], capture_output=True, text=True, check=False)
        if reply.stdout.startswith(f"Python {version}."):
            return candidate
    return None


def _interpreters(version: str) -> Iterator[Path]:
    yield Path(sys.executable)
    if on_path := shutil.which(f"python{version}"):
        yield Path(on_path)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    command = [find_uv_bin(), "python", "find", "--no-project", "--managed-python", version]
    if managed := subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip():
        yield Path(managed)


def _cache_folder() -> Path:
    if chosen := os.environ.get("FANLOG_BUNDLE_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fanlog" / "bundles"


def _cached(shelf: Path, inputs: list[bytes], build: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in inputs))
    folder = shelf / digest.hexdigest()[:32]
    if not folder.exists():
        shelf.mkdir(parents=True, exist_ok=True)
        # Built aside and then moved, so that an interrupted build is never taken for a finished one.
        with tempfile.TemporaryDirectory(dir=shelf.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            build(draft)
            _make_readable(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another process has built the same meanwhile.
                    raise
    os.utime(folder)
    for stale in sorted(shelf.iterdir(), key=lambda each: each.stat().st_mtime)[:-KEPT_BUILDS]:
        shutil.rmtree(stale, ignore_errors=True)
    return folder


def _make_readable(folder: Path) -> None:
    """The zip keeps the modes that the operator's umask gave, and Lambda runs as another user."""
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _install_dependencies(folder: Path, target: Target) -> None:
    command = [find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]
    command += ["--link-mode=copy", f"--python={sys.executable}", f"--python-version={target.python}"]
    command += [f"--python-platform={target.platform}"] if target.platform else []
    command += [f"--target={folder}", f"--requirements={REQUIREMENTS}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BundleFailed(
            "Fanlog could not download its functions' dependencies. If you use a mirror of PyPI, name it in "
            f"UV_DEFAULT_INDEX.\n{done.stderr}"
        )
    shutil.rmtree(folder / "bin", ignore_errors=True)
    for service in [*folder.glob("botocore/data/*/"), *folder.glob("boto3/data/*/")]:
        if service.name not in AWS_SERVICES:
            shutil.rmtree(service)
    _slim_botocore(folder / "botocore" / "data")


def _slim_botocore(data: Path) -> None:
    """Every cold start parses these files, which are mostly prose and other services' endpoints."""
    endpoints = json.loads((data / "endpoints.json").read_bytes())
    for partition in endpoints["partitions"]:
        partition["services"] = {
            name: each for name, each in partition["services"].items() if name in AWS_SERVICES
        }
    (data / "endpoints.json").write_text(json.dumps(endpoints))

    def without_prose(node: dict[str, Any]) -> dict[str, Any]:
        return node | {"documentation": ""} if isinstance(node.get("documentation"), str) else node

    for path in data.glob("*/*/service-2.json.gz"):
        model = json.loads(gzip.decompress(path.read_bytes()), object_hook=without_prose)
        path.write_bytes(gzip.compress(json.dumps(model).encode(), mtime=0))


def _compile(folder: Path, bundle: Path, interpreter: Path | None) -> None:
    """Lambda cannot write bytecode, and a zip loses the timestamps that the usual kind is checked against."""
    if interpreter:
        options = ["-q", "-j0", "--invalidation-mode=unchecked-hash", f"-s{bundle}", "-p/var/task"]
        subprocess.run([interpreter, "-I", "-m", "compileall", *options, folder], check=True)
