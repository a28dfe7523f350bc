"""Which stack `fanlog admin` goes to. AWS and its metadata service are both a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

ROLE = {"AccessKeyId": "ROLEKEY", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}
NO_STACK = "<ErrorResponse><Error><Code>ValidationError</Code><Message>none</Message></Error></ErrorResponse>"


class FakeAws(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append(f"{self.command} {self.path} {self.headers.get('Authorization', '')}")
        if self.command == "POST":
            status, body = 400, NO_STACK
        else:
            status, body = 200, json.dumps(ROLE) if self.path.endswith("/role") else "role"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_PUT = do_POST = answer  # noqa: N815

    def log_message(self, *args):
        pass


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """A machine with an instance role, and no other credentials."""
    with HTTPServer(("127.0.0.1", 0), FakeAws) as server:
        server.calls = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "none"))
        monkeypatch.setenv("no_proxy", "*")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
        yield server
        server.shutdown()


@pytest.mark.parametrize("command", ["accounts list", "backfill --from 2h --until 1h", "receipts rebuild"])
@pytest.mark.parametrize("variables", [{}, {"AWS_PROFILE": "missing"}])
def test_without_credentials_it_mentions_local_before_any_call(cli, aws, monkeypatch, command, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = cli("admin", *command.split())
    assert (result.exit_code, aws.calls) == (3, [])
    assert "AWS credentials" in result.stderr
    assert "--local" in result.stderr


@pytest.mark.parametrize(
    ("flags", "variables"),
    [
        (["--instance-role"], {}),
        ([], {"FANLOG_INSTANCE_ROLE": "1"}),
        ([], {"AWS_EC2_METADATA_DISABLED": "false"}),
        ([], {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "{url}/role"}),
    ],
)
def test_a_role_is_used_when_it_is_asked_for(cli, aws, monkeypatch, flags, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(url=aws.url))
    cli("admin", *flags, "accounts", "list")
    assert "Credential=ROLEKEY/" in aws.calls[-1]


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("--local accounts list", 3, "No local stack is running"),
        ("--local parked list", 2, "backlog.json"),
        ("parked replay --local", 2, "backlog.json"),
        ("--local backfill --from 2h --until 1h", 2, "is for a stack on AWS"),
        ("--local --stack Other accounts list", 2, "--stack is for a stack on AWS"),
        ("--data somewhere accounts list", 2, "needs --local"),
    ],
)
def test_what_cannot_be_done_locally_says_why(cli, aws, monkeypatch, tmp_path, command, code, cause):
    monkeypatch.setenv("FANLOG_DATA", str(tmp_path))
    result = cli("admin", *command.split())
    assert (result.exit_code, aws.calls) == (code, [])
    assert cause in result.stderr
