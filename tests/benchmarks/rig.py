"""Events are recorded on the stepped stack, then replayed to the bundle's handlers against the null AWS."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from base64 import b64encode
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import trustme
import urllib3

from fanlog.cdk.bundle import HOST, build_bundle
from fanlog_service import topology
from fanlog_service.aws.clients import CONFIG
from fanlog_service.settings import Settings
from tests.support.stack import Stack

HERE = Path(__file__).parent
SPECS = {spec.name: spec for spec in topology.FUNCTIONS}
SETTINGS = CONFIG._user_provided_options
NEED_REQUESTS = {"plain_push", "recording_push"}


class Invocation(NamedTuple):
    function: str
    event: dict
    at: float


class Sample(NamedTuple):
    result: Any
    cpu: float
    wall: float
    peak_megabytes: float
    log: str


class RecordingStack(Stack):
    """A stepped stack that keeps what a replay needs."""

    def __init__(self, rig, seed):
        super().__init__(seed, environ={"FANLOG_RECEIPT_SHARDS": str(Settings({}).receipt_shards)})
        self.recorded = []
        self._rig = rig
        self._plaintexts = {}
        self.aws.inject(self._keep_plaintext, "Encrypt", times=None)

    def invoking(self, function, event):
        self.recorded.append(Invocation(function, event, self.clock.now()))
        return super().invoking(function, event)

    def take(self, function):
        return [each for each in self.recorded if each.function == function]

    def subscribe_sink(self, topic_id, name=0, active=True, **options):
        subscription = self.client.subscribe(topic_id, f"{self._rig.url}/hook/{name}", **options)
        self.settle()
        self.client.confirm(self._rig.ask("GET", "/confirmation").json()["confirmUrl"])
        self.settle()
        if active:
            self.activate(subscription.id)
        return subscription

    def snapshot(self):
        """The tables and the subscriptions' queues as they are now."""
        specs = {self.runtime.resources.table_name(spec): spec for spec in topology.TABLES}
        return {
            "names": {name: spec.name for name, spec in specs.items()},
            "tables": {name: list(self.items(spec)) for name, spec in specs.items()},
            "queues": {
                name: [(each.id, each.body, each.sent_at) for each in queue.messages.values()]
                for name, queue in self.aws.sqs.queues.items()
                if "sub_" in name
            },
            "plaintexts": self._plaintexts,
            "environ": self.runtime.environ,
        }

    def _keep_plaintext(self, call, proceed):
        reply = proceed(call)
        self._plaintexts[_base64(reply["CiphertextBlob"])] = _base64(call.params["Plaintext"])
        return reply


class Environment:
    """A process that runs one handler. The first invocation includes the import."""

    def __init__(self, process, name):
        self._process = process
        self._name = name

    def invoke(self, invocation, times=1, status=range(200, 300)):
        """Raises unless the handler did its work: a failure may well be faster."""
        print(json.dumps([invocation.event, invocation.at, times]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self._name} crashed")
        sample = Sample(*json.loads(line))
        result = sample.result or {}
        refused = "statusCode" in result and result["statusCode"] not in status
        if refused or result.get("batchItemFailures") or '"level":"ERROR"' in sample.log:
            raise RuntimeError(f"{self._name} failed: {str(result)[:500]}\n{sample.log[:3000]}")
        return sample


class Rig:
    def __init__(self):
        self._bundle = build_bundle(HOST)
        self._folder = tempfile.TemporaryDirectory()
        self._authorities, certificate = (Path(self._folder.name, name) for name in ("ca.pem", "server.pem"))
        authority = trustme.CA()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
        # Beside botocore's own, so that loading them costs what it does in Lambda.
        usual = (self._bundle / "botocore" / "cacert.pem").read_bytes()
        self._authorities.write_bytes(usual + b"\n" + authority.cert_pem.bytes())
        command = [sys.executable, "-P", HERE / "null_aws.py", certificate]
        self._server = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.url = f"http://127.0.0.1:{int(self._server.stdout.readline())}"
        self._tls_url = f"https://127.0.0.1:{int(self._server.stdout.readline())}"
        self._environ = {}

    def close(self):
        self._server.kill()
        self._server.wait()
        self._folder.cleanup()

    def ask(self, method, path, body=None):
        return urllib3.request(method, self.url + path, body=body, timeout=60)

    def recording_stack(self, seed=0):
        self.load({"names": {}, "tables": {}, "queues": {}, "plaintexts": {}, "environ": {}})
        return closing(RecordingStack(self, seed))

    def load(self, snapshot, slow=False):
        """With `slow`, AWS and the sink take their assumed time to answer."""
        self._environ = snapshot["environ"]
        self.ask("PUT", "/snapshot", json.dumps({**snapshot, "slow": slow}, default=_base64))

    def meter(self):
        """What was used since the last reading."""
        return Counter(self.ask("GET", "/meter").json())

    @contextmanager
    def start(self, name, stock=False, tls=False):
        """A function or a module of `handlers`, on the bundle's botocore and the service's settings for it.

        With `stock`, a baseline gets boto3 as it is installed.
        """
        installed = sysconfig.get_path("purelib")
        paths = [str(self._bundle), *([installed] if name in NEED_REQUESTS else [])]
        environ = {
            **self._environ,
            "PYTHONPATH": installed if stock else os.pathsep.join(paths),
            "BOTOCORE_SETTINGS": json.dumps({} if stock else SETTINGS),
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ENDPOINT_URL": self._tls_url if tls else self.url,
            "AWS_CA_BUNDLE": str(self._authorities),
            "SINK_URL": f"{self.url}/hook/0",
        }
        module = SPECS[name].module if name in SPECS else name
        command = [sys.executable, "-S", HERE / "handlers" / "bootstrap.py", module]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=environ, text=True, **pipes) as process:
            yield Environment(process, name)


class Pairs(NamedTuple):
    """Medians. `ratio` is that of the pairs' own ratios, so a slow moment falls on both sides."""

    ours: float
    baseline: float
    ratio: float

    @classmethod
    def of(cls, ours, baseline):
        ratios = (a / b for a, b in zip(ours, baseline, strict=True))
        return cls(median(ours), median(baseline), median(ratios))


def in_turn(measurements, rounds):
    """Each measurement's results, by its name. The order reverses every round, and the first only warms."""
    results = {name: [] for name in measurements}
    for number in range(rounds + 1):
        for name in list(measurements)[:: -1 if number % 2 else 1]:
            results[name].append(measurements[name]())
    return {name: each[1:] for name, each in results.items()}


def interleave(ours, baseline, pairs):
    return Pairs.of(**in_turn({"ours": ours, "baseline": baseline}, pairs))


def _base64(value):
    return b64encode(value).decode()
