"""The real functions on the strict AWS, with Lambda's pollers and the users all running at once."""

import hashlib
import json
from contextlib import contextmanager
from functools import partial
from random import Random

from fanlog_service import topology
from fanlog_service.accounts.store import AccountStore
from fanlog_service.clock import HOUR
from fanlog_service.lambdas import push
from tests.simulation.endpoints import Endpoints
from tests.simulation.faults import Storm
from tests.simulation.history import History, PortalToken, require
from tests.simulation.promises.waking import check_nothing_is_stranded, stored_state
from tests.simulation.scheduler import Scheduler
from tests.simulation.users.texters import Texting
from tests.support.stack import Stack

START = 1_800_000_000.0
POLL_SECONDS = 0.25
MAX_TRIES = 200
SETTLING_SECONDS = 2 * HOUR


class World(Stack):
    def __init__(self, seed):
        super().__init__(seed, START)
        self.allow_failures()
        self.dice = Random(f"users {seed}")
        self.history = History()
        self.scheduler = Scheduler(self.clock)
        self.clock.sleep = self.scheduler.sleep
        self.endpoints = Endpoints(self)
        # Before the storm, so that its faults lie between `push` and the subscribers' queues.
        self.aws.intercept(self.endpoints.around_aws_call)
        self.storm = Storm(self, Random(f"faults {seed}"))
        self.replace("push", partial(push.build, poster=self.endpoints))
        self.accounts = [self.new_client(name) for name in ("north", "south", "east")]
        for account in self.accounts:
            AccountStore(self.platform()).update_account(account.account_id, confirm_by_reply=True)
        self.stranger = self.new_client("stranger")
        self.texting = Texting(self)
        self._invoked = []
        self._next_poll = None
        self.runtime.changed.notify_all = self.look_again

    @contextmanager
    def invoking(self, function, event):
        with self.aws.invoking(function, event), self.storm.around_invocation(function, event):
            yield

    def failed(self, function, error):
        self.failures.append((function, error))

    def close(self):
        self.scheduler.halt()
        super().close()

    def run(self, *users):
        """Run these side by side, with all that they set off in AWS, until each has returned."""
        tasks = [self.scheduler.spawn(user) for user in users]
        while not all(task.done for task in tasks):
            if self._next_poll is None:
                self._next_poll = self.runtime.next_due(self._pollers())
            if self._next_poll > self.scheduler.next_wake:
                self.scheduler.step()
                continue
            self.clock.move_to(self._next_poll)
            self.look_again()
            self._invoked = [task for task in self._invoked if not task.done]
            for work in self.runtime.due_work(self._pollers()):
                self._invoked.append(self.scheduler.spawn(work, self.dice.uniform(0, POLL_SECONDS)))

    def look_again(self):
        """Some poller may have become due. Asking them all at every step would be a tenth of a run."""
        self._next_poll = None

    def start(self, function):
        super().start(function)
        self.look_again()

    def stop(self, function):
        super().stop(function)
        self.look_again()

    def _pollers(self):
        return [*self.runtime.pollers(), *self.runtime.schedules]

    # For users

    def ask(self, account, method, path, body=None):
        """One try. None means a failure, after which the call may or may not have taken effect."""
        if isinstance(account, PortalToken):
            headers = {"authorization": f"Bearer {account.value}", "content-type": "application/json"}
            reply = self.request(method, path, None if body is None else json.dumps(body), headers)
        else:
            reply = self.signed(method, path, body, client=account)
        return None if reply.status == 429 or reply.status >= 500 else reply

    def insist(self, attempt):
        for _ in range(MAX_TRIES):
            if (reply := attempt()) is not None:
                return reply
            self.clock.sleep(self.dice.uniform(0.05, 0.5))
        raise AssertionError(f"a call failed {MAX_TRIES} times in a row")

    def call(self, account, method, path, body=None, refusals=()):
        """Repeat a call until it is answered. Returns its JSON, or None for one of the `refusals`."""
        reply = self.insist(lambda: self.ask(account, method, path, body))
        if reply.status in refusals:
            return None
        assert reply.status < 300, f"{method} {path} {body} was answered {reply.status} {reply.body}"
        return reply.json() if reply.body else {}

    def listed(self, account, path, plural):
        found, query = [], ""
        while True:
            page = self.call(account, "GET", path + query)
            found += page[plural]
            if not page["nextPageToken"]:
                return found
            query = f"?pageToken={page['nextPageToken']}"

    def wait_until_settled(self, but=()):
        """Wait until AWS holds no work, except for the subscriptions in `but`."""
        give_up_at, pause = self.clock.now() + SETTLING_SECONDS, 1
        self.clock.sleep(1)
        while work := next(self._unfinished([subscription.id for subscription in but]), None):
            require(self.clock.now() < give_up_at, "P2", f"hours after the last fault there is still {work}")
            check_nothing_is_stranded(self)
            self.clock.sleep(pause)
            pause = min(2 * pause, 30)

    def wait_for_mappings(self, subscriptions):
        """A reconciler that died half-way leaves drift that only the next audit finds."""
        give_up_at = self.clock.now() + SETTLING_SECONDS
        for subscription in subscriptions:
            while stored_state(self, subscription).mapping == "enabled" and not self._is_polled(subscription):
                require(self.clock.now() < give_up_at, "P2", f"nothing reads the queue of {subscription}")
                self.clock.sleep(5)

    def _is_polled(self, subscription):
        mappings = [m for m in self.runtime.created_mappings() if subscription.id in m.queue_arn]
        return any(m.polls_from(self.clock.now()) <= self.clock.now() for m in mappings)

    def _unfinished(self, excused):
        for poller in self.runtime.streams:
            if poller.backlog() or poller.due() <= self.clock.now():
                yield f"a record in the stream {poller.name}"
        for name, queue in self.aws.sqs.queues.items():
            if queue.messages and not any(each in name for each in (*excused, topology.TIMER_QUEUE.name)):
                yield f"a message in the queue {name}"
        for item in self.items(topology.JOBS_TABLE):
            if "turn" in item and (job := json.loads(item["doc"]["B"]))["kind"] != "watch":
                yield f"the job {job}"
        for item in self.items(topology.CONTROL_TABLE):
            if item["pk"]["S"].startswith("RECONCILE#"):
                yield f"the queue {item['sk']['S']} to reconcile"
        if self.texting.texts and not excused:
            if any(item["pk"]["S"].startswith("OUTBOX#") for item in self.items(topology.OUTBOUND_TABLE)):
                yield "a text in an outbox"
            if not all(task.done for task in self.texting.reports):
                yield "a receipt on its way"
        if not excused and not all(task.done for task in self._invoked):
            yield "an invocation"

    def trace(self):
        """A digest of every AWS call, in order. Binary values count by length, as KMS salts its own."""
        calls = [(call.function, call.operation, call.params) for call in self.aws.calls]
        return hashlib.sha256(json.dumps([self.clock.now(), calls], default=len).encode()).hexdigest()
