"""The real CDK CLI and the real bundle, against a ministack of our own on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import boto3

from fanlog import Client
from fanlog_service.delivery.schedule import BACKLOG_DELIVERIES
from fanlog_service.subscriptions.model import topic_of
from tests.support.endpoint import Endpoint
from tests.support.publishing import publish_all

ROOT = Path(__file__).parents[2]
REGION = "us-east-1"
OPTIONS = {"emulator": "true", "allowHttp": "true", "extraRanges": '["127.0.0.0/8"]'}

# The command line as the base install has it: importing any of these fails.
BASE_INSTALL = """
import socket, sys
# The API's host is under `.localhost`, which not every resolver knows.
resolve = socket.getaddrinfo
socket.getaddrinfo = lambda host, *rest, **named: resolve("127.0.0.1", *rest, **named)
absent = ["aiohttp", "aws_cdk", "aws_lambda_powertools", "cryptography", "ministack"]
sys.modules.update(dict.fromkeys(absent))
from fanlog.cli import main
main()
"""


def eventually(look, seconds=90):
    """Return the first true value of `look()`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"it did not happen within {seconds} s"
        time.sleep(0.25)
    return found


class Deployment:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "ministack.log"
        self.outputs = {}
        self.as_last_synthesized = f"--app={folder / 'cdk.out'}"
        """Spares a command from running the app again, which is most of its time."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._endpoint = f"http://127.0.0.1:{self._port}"
        self._environ = os.environ | {
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": self._endpoint,
            "AWS_ENDPOINT_URL_S3": self._endpoint,
            "CDK_DISABLE_CLI_TELEMETRY": "true",
            "CDK_DISABLE_VERSION_CHECK": "true",
            "CDK_HOME": str(folder / "cdk"),
            "NO_PROXY": "*",
        }
        self._emulator = self._start_emulator()

    def cdk(self, *arguments, **options):
        context = [f"--context={name}={value}" for name, value in (OPTIONS | options).items()]
        output = f"--output={self.folder / 'cdk.out'}"
        return self._run(ROOT / "node_modules" / ".bin" / "cdk", *arguments, *context, output, "--no-notices")

    def deploy(self, *arguments, **options):
        file = self.folder / "outputs.json"
        self.cdk("deploy", "--require-approval=never", f"--outputs-file={file}", *arguments, **options)
        self.outputs = json.loads(file.read_text())["Fanlog"]

    def admin(self, *arguments, exit_code=0):
        """Run `fanlog admin`. The result has `stdout` and `stderr`."""
        return self._run(sys.executable, "-c", BASE_INSTALL, "admin", *arguments, exit_code=exit_code)

    def admin_json(self, *arguments):
        return json.loads(self.admin(*arguments, "--json").stdout)

    def client_for(self, key):
        """A client from what `accounts create` or `keys create` printed."""
        return Client(key["url"], key["accessKeyId"], key["secretAccessKey"], key["region"])

    def aws(self, service):
        return boto3.client(service, region_name=REGION, endpoint_url=self._endpoint)

    def is_mapped(self, subscription_id):
        mappings = self.aws("lambda").list_event_source_mappings()["EventSourceMappings"]
        return any(mapping["EventSourceArn"].endswith(subscription_id) for mapping in mappings)

    def mapping_state(self, subscription):
        key = {"pk": {"S": f"TOPIC#{topic_of(subscription.id)}"}, "sk": {"S": f"SUB#{subscription.id}"}}
        item = self.aws("dynamodb").get_item(TableName=self.outputs["ControlTable"], Key=key)["Item"]
        return json.loads(item["doc"]["B"]).get("mapping", "enabled")

    def earn_mapping(self, client, subscription):
        """With a backlog, and then messages until one has come through the mapping."""
        publish_all(client, topic_of(subscription.id), range(BACKLOG_DELIVERIES))
        eventually(lambda: self.is_mapped(subscription.id))

        def is_enabled():
            client.publish(topic_of(subscription.id), "more")
            # Long enough for the worker to stop polling, or it would take every message first.
            time.sleep(3)
            return self.mapping_state(subscription) == "enabled"

        eventually(is_enabled)

    def close(self):
        # The group holds the emulator and the functions that it started, and nothing else.
        os.killpg(self._emulator.pid, signal.SIGKILL)
        self._emulator.wait()

    def _run(self, *command, exit_code=0):
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == exit_code, done.stdout + done.stderr
        return done

    def _start_emulator(self):
        # Left to itself, ministack listens on every interface and talks to Docker.
        confined = {
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(self._port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            "LAMBDA_EXECUTOR": "local",
            "DOCKER_HOST": f"unix://{self.folder}/no-docker.sock",
            "STATE_DIR": str(self.folder / "state"),
            "S3_DATA_DIR": str(self.folder / "s3"),
            "TMPDIR": str(self.folder),
        }
        with self.log.open("w") as log:
            command = [Path(sys.executable).with_name("ministack")]
            environ = self._environ | confined
            return subprocess.Popen(
                command, cwd=self.folder, env=environ, stdout=log, stderr=log, start_new_session=True
            )

    def is_listening(self):
        assert self._emulator.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


def subscribe(client, topic_id, endpoint: Endpoint, **options):
    """Subscribe the endpoint, wait for its confirmation request, and confirm."""
    subscription = client.subscribe(topic_id, endpoint.url, **options)
    asked = eventually(
        lambda: [c for c in endpoint.confirmations if c.json["subscriptionId"] == subscription.id]
    )
    assert client.confirm(asked[0].json["confirmUrl"]) == "Confirmed"
    return subscription
