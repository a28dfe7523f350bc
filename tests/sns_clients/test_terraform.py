"""OpenTofu with the AWS provider, from the folder in `FANLOG_TOFU`, against the local stack."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import urllib3
from typer.testing import CliRunner

from fanlog.cli import app
from fanlog.local import LocalStack

TOOLS = Path(os.environ.get("FANLOG_TOFU", "build/tofu")).resolve()
QUEUE = "arn:aws:sqs:us-east-1:222222222222:archive"


@pytest.mark.skipif(not (TOOLS / "bin" / "tofu").exists(), reason=f"OpenTofu is not in {TOOLS}")
def test_it_applies_plans_nothing_more_changes_and_destroys(tmp_path, endpoint, profile_of):
    shutil.copy(Path(__file__).with_name("main.tf"), tmp_path)
    endpoint.respond = lambda call: urllib3.request("GET", call.json["SubscribeURL"]).status
    with LocalStack(data=tmp_path / "stack") as stack:
        client = stack.client()
        allowing = [
            "--data",
            str(stack.folder),
            "sns",
            "allow-queue",
            stack.accounts[0].account_id,
            f"{QUEUE}*",
        ]
        assert CliRunner().invoke(app, ["admin", "--local", *allowing]).exit_code == 0
        environ = profile_of(stack) | {
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": os.devnull,
            "TF_VAR_fanlog_url": stack.url,
            "TF_VAR_webhook_url": endpoint.url,
            "TF_VAR_queue_arn": QUEUE,
        }

        def tofu(*arguments):
            command = [TOOLS / "bin" / "tofu", *arguments, "-no-color", "-input=false"]
            done = subprocess.run(
                command, cwd=tmp_path, env=environ, capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        # With a folder of plugins, it asks no registry.
        tofu("init", f"-plugin-dir={TOOLS / 'plugins'}")
        assert "5 added" in tofu("apply", "-auto-approve")
        assert {each.status for each in client.list_subscriptions()} == {"Confirmed"}
        assert "No changes" in tofu("plan", "-detailed-exitcode")
        assert "1 changed" in tofu("apply", "-auto-approve", "-var=least_total=7")
        assert {"total": [{"numeric": [">", 7]}]} in [
            each.filter_policy for each in client.list_subscriptions()
        ]
        assert "5 destroyed" in tofu("destroy", "-auto-approve")
        assert (list(client.list_topics()), list(client.list_subscriptions())) == ([], [])
