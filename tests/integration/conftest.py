import json

import pytest
from typer.testing import CliRunner

from fanlog.cli import app


@pytest.fixture
def client(stack):
    return stack.client


@pytest.fixture
def topic(client):
    return client.create_topic("orders")


@pytest.fixture
def fifo(client):
    return client.create_topic("ledger", type="fifo", partitions=1)


@pytest.fixture
def cli(client):
    """Gives all that is printed, or with --json, the result."""

    def run(*args, code=0):
        result = CliRunner().invoke(app, args, obj=client, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in args else result.output

    return run
