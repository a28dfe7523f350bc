"""The commands that set and show quotas, with the stepped stack in place of a deployment."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import msgspec
import pytest
from typer.testing import CliRunner

from fanlog.cli import admin, app
from fanlog_service.accounts.store import AccountStore
from fanlog_service.aws.items import Key
from fanlog_service.topology import CONTROL_TABLE


@pytest.fixture
def accounts(stack, monkeypatch):
    """Runs `fanlog admin accounts`."""
    deployment = SimpleNamespace(
        accounts=AccountStore(stack.platform()),
        outputs=SimpleNamespace(api_url=stack.url),
        region=stack.region,
    )
    monkeypatch.setattr(admin, "deployed", lambda ctx: nullcontext(deployment))
    return lambda *args: CliRunner().invoke(app, ["admin", "accounts", *args, "--json"])


def limits(result):
    quotas = json.loads(result.stdout)["quotas"]
    return quotas["requestsPerSecond"], quotas["workers"]


def test_the_request_quota_and_workers_are_set_kept_and_removed(accounts):
    accounts("create", "acme", "--requests-per-second", "50", "--workers", "2")
    assert limits(accounts("quotas", "acme", "--topics", "5")) == (50, 2)
    assert limits(accounts("quotas", "acme", "--requests-per-second", "9", "--workers", "30")) == (9, 30)
    accounts("quotas", "acme", "--no-request-limit")
    assert limits(accounts("quotas", "acme")) == (None, 30)


@pytest.mark.parametrize(
    "flags", ["--workers 1", "--requests-per-second 0", "--requests-per-second 5 --no-request-limit"]
)
def test_a_quota_that_makes_no_sense_is_refused(accounts, flags):
    accounts("create", "acme")
    assert accounts("quotas", "acme", *flags.split()).exit_code == 2
    assert limits(accounts("quotas", "acme")) == (None, 200)


def test_whoami_shows_them(stack):
    shown = CliRunner().invoke(app, ["whoami"], obj=stack.new_client(requests_per_second=50)).stdout
    fields = dict(line.split() for line in shown.splitlines())
    assert (fields["quotas.requestsPerSecond"], fields["quotas.workers"]) == ("50", "200")


def test_an_account_of_the_first_release_keeps_its_quotas_and_has_no_request_limit(stack):
    client, table = stack.new_client(), stack.platform().table(CONTROL_TABLE)
    key = Key(f"ACCOUNT#{client.account_id}", "ACCOUNT")
    released = {"topics": 1_000, "subscriptions": 5_000, "concurrency": 500_000}
    doc = msgspec.json.decode(table.get(key)["doc"]) | {"quotas": released}
    table.write(table.put(key, {"doc": msgspec.json.encode(doc), "rev": 1}))
    assert client.get_account().quotas == released | {"workers": 200, "requestsPerSecond": None}
