"""The local runtime, stepped: nothing runs until a test asks, and time moves only when it is moved."""

import io
import json as jsonlib
import threading
import traceback
from functools import cached_property
from random import Random
from urllib.parse import urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from fanlog.local.functions import Killed, Observer
from fanlog.local.gateway import Request
from fanlog.local.polling import NEVER
from fanlog.local.runtime import Options, Runtime
from fanlog.local.server import Server
from fanlog.local.session import REGION
from fanlog_service import topology
from fanlog_service.clock import DAY, as_datetime
from tests.support.clock import FakeClock
from tests.support.strict import StrictAws

URL = "https://fanlog.test"
MAPPING_SECONDS = 1
MAX_ROUNDS = 20_000
MAX_TICKS = 120
TTL_LINGER_SECONDS = 2 * DAY


class Stack(Observer):
    """`options` are the runtime's: `environ`, `builders`, `functions` and so on."""

    def __init__(self, seed=0, start=None, **options):
        self.url = URL
        self.region = REGION
        self.clock = FakeClock(start)
        self.rng = Random(seed)
        self.aws = self._new_aws()
        self.failures = []
        """Each (function, error) so far, allowed or not."""
        self.invocations = []
        """Each (function, event) so far."""
        self._unexpected = []
        self._failures_allowed = False
        self._log = _Log(self._push_failed)
        self._server = None
        self._settling = threading.RLock()
        defaults = {"new_rng": self._new_rng, "threads": 1, "mapping_seconds": MAPPING_SECONDS}
        self.runtime = Runtime(
            self.aws.client, self.clock, self._log, Options(URL, REGION, observer=self, **defaults | options)
        )

    # Callers

    @cached_property
    def client(self):
        return self.new_client()

    def new_client(self, name="test", *, read_only=False, account_id=None, quotas=None, **quota_values):
        """A client of a new account, or with a new key of `account_id`. Quotas may be given by name."""
        from fanlog_service.accounts.model import Quotas
        from fanlog_service.accounts.store import AccountStore

        accounts = AccountStore(self.platform())
        account_id = account_id or accounts.create_account(name, quotas=quotas or Quotas(**quota_values)).id
        key = accounts.create_key(account_id, read_only=read_only)
        client = self.client_for(key.access_key_id, key.secret_access_key)
        client.account_id = account_id
        return client

    def client_for(self, access_key_id, secret_access_key, **options):
        from fanlog import Client

        stepped = {"transport": self.transport, "clock": self.clock.now, "sleep": self.clock.sleep}
        client = Client(self.url, access_key_id, secret_access_key, REGION, **stepped | options)
        client.credentials = Credentials(access_key_id, secret_access_key)
        return client

    def transport(self, method, url, headers, body, timeout):
        from fanlog.transport import Response

        return Response(*self.request(method, url, body, headers))

    def request(self, method, path_or_url, body=b"", headers=None):
        """An unsigned request. The reply has `status`, `headers`, `body` and `json()`."""
        url = urlsplit(self._absolute(path_or_url))
        headers = list((headers or {}).items())
        if not any(name.lower() == "host" for name, _ in headers):
            headers.append(("host", url.netloc))
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        body = body.encode() if isinstance(body, str) else body or b""
        return self.runtime.gateway.handle(Request(method, target, headers, body))

    def signed(self, method, path, json=None, body=None, client=None, headers=None):
        """A request signed by botocore with the client's key."""
        if json is not None:
            body = jsonlib.dumps(json)
        body = body.encode() if isinstance(body, str) else body or b""
        return self.request(method, path, body, self.sign(method, path, body, client, headers))

    def sign(self, method, path, body=b"", client=None, headers=None, service="fanlog"):
        """The headers of a signed request, for a test that goes on to tamper with it."""
        stamp = as_datetime(self.clock.now()).strftime("%Y%m%dT%H%M%SZ")
        request = AWSRequest(method, self._absolute(path), headers, body)
        if body and "content-type" not in request.headers:
            request.headers["content-type"] = "application/json"
        request.headers["x-amz-date"] = request.context["timestamp"] = stamp
        # The steps of `add_auth`, which would read the real clock.
        auth = SigV4Auth((client or self.client).credentials, service, REGION)
        signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        auth._inject_signature_to_request(request, signature)
        return {name.lower(): value for name, value in request.headers.items()}

    def subscribe(self, topic_id, endpoint, client=None, active=False, **options):
        """Subscribe the endpoint and confirm it. Returns what `Client.subscribe` did, with its secret."""
        seen = len(endpoint.confirmations)
        subscription = (client or self.client).subscribe(topic_id, endpoint.url, **options)
        self.settle()
        asked = [c for c in endpoint.confirmations[seen:] if c.json["subscriptionId"] == subscription.id]
        assert asked, "the endpoint was not asked to confirm"
        reply = self.request("GET", asked[-1].json["confirmUrl"])
        assert reply.status == 200, reply.body
        self.settle()
        if active:
            self.activate(subscription.id)
        return subscription

    def activate(self, subscription_id):
        """Give it the mapping that steady traffic would earn. With none, it loses that in six minutes."""
        from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS, enabled
        from fanlog_service.subscriptions.store import SubscriptionStore

        subscriptions = SubscriptionStore(self.platform())
        subscriptions.ask_for_mapping(subscription_id)
        self.settle()
        subscriptions.change(subscription_id, lambda s, _: enabled(s, self.clock.now() - 2 * LEASE_SECONDS))
        self.settle()

    def pushed_batches(self):
        """The records of each batch so far that a subscription's mapping brought."""
        batches = [event.get("Records") for function, event in self.invocations if function == "push"]
        return [records for records in batches if records and "sub_" in records[0]["eventSourceARN"]]

    def serve(self, settle=False):
        """Serve the stack over real HTTP and return its URL. With `settle`, it settles after each request."""

        def answer(request):
            reply = self.runtime.gateway.handle(request)
            # A subscriber may be calling from inside a delivery, and must not wait for that to end.
            if settle and self._settling.acquire(blocking=False):
                try:
                    self._run_until_quiet()
                finally:
                    self._settling.release()
            return reply

        if self._server is None:
            self._server = Server()
            self._server.start(answer)
            self.url = self._server.url
            self.configure(FANLOG_PUBLIC_URL=self.url)
        return self.url

    # Time

    def settle(self):
        """Run the pollers until nothing is ready. Time moves only for a mapping to change its state."""
        self._run_until_quiet()
        self.check()

    def advance(self, seconds, max_ticks=MAX_TICKS):
        """Move time from one event to the next. A long jump spreads `max_ticks` of each schedule over it."""
        end = self.clock.now() + seconds
        schedules = self.runtime.schedules
        usual = [schedule.every_seconds for schedule in schedules]
        for schedule in schedules:
            schedule.every_seconds = max(schedule.every_seconds, seconds / max_ticks)
        try:
            while True:
                with self._settling:
                    self._run_due(schedules)
                self.check()
                following = self.runtime.next_due([*self.runtime.pollers(), *schedules])
                if following > end:
                    break
                self.clock.move_to(following)
        finally:
            for schedule, every in zip(schedules, usual, strict=True):
                # A schedule that was thinned ticks once more, at the end.
                if schedule.every_seconds != every:
                    schedule.every_seconds, schedule.next_tick = every, min(schedule.next_tick, end)
        self.clock.move_to(end)
        self.expire_items(TTL_LINGER_SECONDS)
        self._run_due(schedules)
        self.settle()

    def sweep(self):
        """Run every schedule now, and settle."""
        for schedule in self.runtime.schedules:
            schedule.next_tick = self.clock.now()
        self._run_due(self.runtime.schedules)
        self.settle()

    def expire_items(self, linger=0):
        """Let DynamoDB's TTL delete what has expired. `advance` does so two days late, as AWS may."""
        with self.aws.lock:
            tables = self.aws.dynamodb.expire(linger)
        for table in sorted(tables):
            self.runtime.wake_table(table)

    # Functions

    def stop(self, function):
        """Take a function down, by name or spec: its routes answer 503 and its triggers wait."""
        self.runtime.functions.stopped.add(_name(function))

    def start(self, function):
        self.runtime.functions.stopped.remove(_name(function))

    def replace(self, function, build):
        """Run `build(platform)`'s handler in place of a function's own."""
        self.runtime.functions.replace(_name(function), build)

    def configure(self, **environ):
        """Change settings. Every function starts cold."""
        self.runtime.environ.update(environ)
        self.recycle()

    def limit_queues(self, messages):
        """Scale SQS's two limits of 120,000 messages down, and tell the functions."""
        self.aws.sqs.max_in_flight = self.aws.sqs.look_ahead = messages
        self.configure(FANLOG_SQS_MESSAGE_LIMIT=str(messages))

    def recycle(self):
        """Make every function start cold, with empty caches."""
        self.runtime.functions.recycle()

    def platform(self, name="test"):
        return self.runtime.platform(name)

    def items(self, table):
        """Every item of a table, given by its spec, in wire format."""
        return self.aws.dynamodb.tables[self.runtime.resources.table_name(table)].items()

    @property
    def logs(self):
        return self._log.getvalue()

    def errors_logged(self):
        """Each line that a function logged as an error."""
        return [jsonlib.loads(line) for line in self.logs.splitlines() if line.startswith('{"level":"ERROR"')]

    def allow_failures(self, allowed=True):
        """Let handlers raise and answer 500 from now on. They are still listed in `failures`."""
        self._failures_allowed = allowed

    def check(self):
        """Raise if a function failed and the test did not allow it."""
        if self._unexpected:
            (function, error), self._unexpected = self._unexpected[0], []
            raise AssertionError(f"{function} failed: {error!r}") from error

    def close(self):
        if self._server:
            self._server.stop()
        self.runtime.close()

    def invoking(self, function, event):
        self.invocations.append((function, event))
        return self.aws.invoking(function, event)

    def failed(self, function, error):
        self.failures.append((function, error))
        self._log.write(f"{function} failed:\n{''.join(traceback.format_exception(error))}")
        if not self._failures_allowed and not isinstance(error, Killed):
            self._unexpected.append((function, error))

    def _push_failed(self, line):
        if not self._failures_allowed:
            self._unexpected.append(("push", RuntimeError(jsonlib.loads(line)["exception"])))

    def _new_aws(self):
        return StrictAws(self.clock, self._new_rng())

    def _redriven_queues(self):
        """The names of the queues that SQS's redrive has written to, and that are not yet woken."""
        return self.aws.sqs.redriven

    def _new_rng(self):
        return Random(self.rng.getrandbits(64))

    def _absolute(self, path_or_url):
        return self.url + path_or_url if path_or_url.startswith("/") else path_or_url

    def _run_until_quiet(self):
        with self._settling:
            for _ in range(MAX_ROUNDS):
                self._run_due()
                transition = self.runtime.mappings.next_transition()
                if transition == NEVER:
                    return
                self.clock.move_to(transition)
        raise AssertionError("the stack does not settle: mappings keep changing")

    def _run_due(self, schedules=()):
        for work in self.runtime.due_work(schedules):
            work()
        for _ in range(MAX_ROUNDS):
            while redriven := self._redriven_queues():
                name = min(redriven)
                redriven.remove(name)
                self.runtime.wake_queue(name)
            idle = True
            for work in self.runtime.due_work(self.runtime.pollers()):
                idle = False
                work()
            if idle:
                return
        raise AssertionError(f"the stack does not settle: {self.invocations[-1][0]} keeps being invoked")


class _Log(io.StringIO):
    """`push` logs what it cannot handle for a subscription instead of raising, and a test must still fail."""

    def __init__(self, on_push_failure):
        super().__init__()
        self._on_push_failure = on_push_failure

    def write(self, text):
        if '"message":"push failed"' in text:
            self._on_push_failure(text)
        return super().write(text)


def _name(function):
    return function.name if isinstance(function, topology.FunctionSpec) else function
