"""Fixtures for every test. The service is imported only by those that need it."""

import os
from contextlib import closing
from pathlib import Path

import pytest

# Before anything imports boto3: no test may find a real account.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)

pytest.register_assert_rewrite("tests.support")

SHOWN_LOG_CHARACTERS = 20_000


@pytest.fixture
def stacks():
    """Makes stepped stacks: `stacks(seed=1, environ={...}, builders={...})`."""
    from tests.support.stack import Stack

    made = []

    def make(**options):
        made.append(Stack(**options))
        return made[-1]

    yield make
    for stack in made:
        stack.close()
    for stack in made:
        stack.check()


@pytest.fixture
def stack(stacks):
    return stacks()


@pytest.fixture
def moto_stack():
    """A stepped stack on moto. `mock_aws` is active until the test ends."""
    from tests.support.moto_stack import MotoStack

    with closing(MotoStack()) as stack:
        yield stack
    stack.check()


@pytest.fixture
def endpoints():
    """Makes subscribers: `endpoints()`."""
    from tests.support.endpoint import Endpoint

    made = []

    def make():
        made.append(Endpoint())
        return made[-1]

    yield make
    for endpoint in made:
        endpoint.close()
    for endpoint in made:
        if endpoint.errors:
            raise endpoint.errors[0]


@pytest.fixture
def endpoint(endpoints):
    return endpoints()


@pytest.fixture(scope="session")
def vectors():
    """The folder of test vectors."""
    if not os.environ.get("FANLOG_VECTORS"):
        pytest.skip("FANLOG_VECTORS is not set")
    return Path(os.environ["FANLOG_VECTORS"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    fixtures = getattr(item, "funcargs", {})
    stack = fixtures.get("stack") or fixtures.get("moto_stack")
    if report.failed and (logs := getattr(stack, "logs", "")):
        report.sections.append(("The functions' logs", logs[-SHOWN_LOG_CHARACTERS:]))
    return report
