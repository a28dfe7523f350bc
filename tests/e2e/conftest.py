"""One deployment serves every test in this folder. `test_lifecycle.py` runs last, and destroys it."""

import shutil
import socket

import pytest

from tests.e2e.deployment import Deployment, eventually

SHOWN_LOG_CHARACTERS = 10_000


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name == "test_lifecycle.py" and item.path.parent.name == "e2e")


@pytest.fixture(scope="session")
def _loopback_names():
    """The API's host is under `.localhost`, which not every resolver knows. Nothing else may be reached."""
    resolve = socket.getaddrinfo

    def loopback(host, *rest, **named):
        assert host in ("127.0.0.1", "localhost") or host.endswith(".localhost"), f"{host} is not loopback"
        return resolve("127.0.0.1", *rest, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", loopback)
        yield


@pytest.fixture(scope="session")
def deployment(tmp_path_factory, _loopback_names):
    deployment = Deployment(tmp_path_factory.mktemp("deployment"))
    try:
        eventually(deployment.is_listening)
        deployment.cdk("bootstrap")
        deployment.deploy(deployment.as_last_synthesized)
        yield deployment
    finally:
        deployment.close()
        for unpacked in deployment.folder.glob("*/"):
            shutil.rmtree(unpacked, ignore_errors=True)


@pytest.fixture(scope="session")
def client(deployment):
    """A client of an account that `fanlog admin` created."""
    return deployment.client_for(deployment.admin_json("accounts", "create", "shop"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (deployment := item.funcargs.get("deployment")):
        report.sections.append(("ministack's log", deployment.log.read_text()[-SHOWN_LOG_CHARACTERS:]))
    return report
