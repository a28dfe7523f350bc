import json
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from fanlog.cli import admin_target, app
from fanlog_service.accounts.store import AccountStore

QUEUE = "arn:aws:sqs:us-east-1:222222222222:orders"


@pytest.fixture
def admin(stack, monkeypatch):
    """`fanlog admin sns`, with the stepped stack as the local one."""
    deployment = SimpleNamespace(
        accounts=AccountStore(stack.platform()),
        platform=stack.platform,
        outputs=SimpleNamespace(api_url=stack.url),
    )
    monkeypatch.setattr(admin_target, "_local", lambda target: deployment)
    return lambda *arguments: CliRunner().invoke(app, ["admin", "--local", "sns", *arguments])


def test_the_operator_lists_an_accounts_queues(stack, admin):
    account = stack.client.account_id
    assert admin("allow-queue", account, f" {QUEUE}", f"{QUEUE}-*", QUEUE).exit_code == 0
    for bad in ("*", "arn:aws:sqs:*", "https://sqs.us-east-1.amazonaws.com/222222222222/orders"):
        assert admin("allow-queue", account, bad).exit_code != 0
    assert [admin("remove-queue", account, f"{QUEUE}-*").exit_code == 0 for _ in range(2)] == [True, False]
    assert (
        json.loads(admin("queues", account, "--json").stdout)
        == list(stack.client.get_account().queues)
        == [QUEUE]
    )


def test_the_operator_rotates_the_key_and_withdraws_only_an_earlier_one(stack, admin):
    admin("rotate-key")
    new, old = json.loads(admin("rotate-key", "--json").stdout)
    assert [admin("withdraw-key", each["keyId"]).exit_code == 0 for each in (new, old)] == [False, True]
    assert [stack.request("GET", each["certificateUrl"]).status for each in (new, old)] == [200, 404]
    assert json.loads(admin("keys", "--json").stdout) == [new]
