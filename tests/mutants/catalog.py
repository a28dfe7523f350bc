"""Each mutant is a plausible mistake, and names the check that must notice it."""

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    commands: tuple[str, ...]
    """Arguments to Python, for one run after another."""
    unmutated: tuple[str, ...] = ()
    """What runs with no mutant, if not `commands`."""


class Edit(NamedTuple):
    path: str
    old: str
    """It must occur exactly once."""
    new: str


class Mutant(NamedTuple):
    name: str
    check: Check
    complaint: str
    """A pattern for what the check must say, so that a mutant which merely crashes does not count."""
    edits: tuple[Edit, ...]


_SIMULATE = "-m tests.simulation --processes=1 --fail-fast"
# Some races show in one seed of fifty, and any change to the service's calls changes in which.
# `make simulate` runs all of these seeds with no mutant.
SIMULATION = Check("simulation", (f"{_SIMULATE} --seeds=200",), unmutated=(f"{_SIMULATE} --seeds=40",))
IAM = Check(
    "IAM check",
    (
        "-m pytest -q -p tests.infra.recorder tests/simulation -k promises_hold",
        "-m pytest -q tests/infra/test_access.py -k no_call_is_denied",
    ),
)
MAPPINGS = Check("test of mappings", ("-m pytest -q tests/integration/test_active.py -k outwaited",))


def in_service(path, old, new):
    return Edit(f"functions/fanlog_service/{path}", old, new)


def simulated(name, promise, *edits):
    return Mutant(name, SIMULATION, rf"broke a promise\. ({promise}):.*", edits)


MUTANTS = (
    simulated(
        "ignore Failed entries",
        "P1|P2|P5",
        in_service(
            "aws/queues.py",
            'for sent in reply.get("Successful", ()):',
            "for sent in entries:",
        ),
    ),
    simulated(
        "ignore UnprocessedItems",
        "P2|P6",
        in_service("aws/table.py", '"UnprocessedItems"', '"Unprocessed"'),
    ),
    simulated(
        "ack a publish before its write",
        "P1",
        in_service(
            "messages/store.py",
            "        self._table.write(self.adding(publication_id, publication, topic))",
            "        earlier = getattr(self, '_buffered', None)\n"
            "        self._buffered = self.adding(publication_id, publication, topic)\n"
            "        if earlier:\n"
            "            self._table.write(earlier)",
        ),
    ),
    simulated(
        "ack a receipt whose write failed",
        "P6",
        in_service(
            "usecases/ingest.py",
            "        self._admissions.admit(route_id, receipts)",
            "        try:\n"
            "            self._admissions.admit(route_id, receipts)\n"
            "        except Exception:\n"
            "            pass",
        ),
    ),
    simulated(
        "drop the fold's conditions",
        "P6",
        in_service("receipts/stores/outbound.py", "values, unchanged(rev))", "values)"),
        in_service("receipts/stores/outbound.py", '{"doc": doc}, ABSENT)', '{"doc": doc})'),
    ),
    simulated(
        "let a terminal state be left",
        "P6",
        in_service("receipts/ledger.py", "_RANK[reported] > _RANK[current]", "_RANK[reported] >= 1"),
    ),
    simulated(
        "cache subscriptions by time",
        "P2|P4|P7|retention",
        in_service(
            "subscriptions/cache.py",
            "if cached and cached.topic.version == topic.version:",
            "if cached and self._now() < cached.at + 30:",
        ),
        in_service(
            "subscriptions/cache.py",
            "        self._keep(subscribers)",
            "        subscribers.at = self._now()\n        self._keep(subscribers)",
        ),
        in_service(
            "subscriptions/cache.py",
            "        self._lock = threading.Lock()",
            "        self._lock = threading.Lock()\n        self._now = platform.clock.now",
        ),
    ),
    simulated(
        "deliver before confirmation",
        "P3",
        in_service(
            "subscriptions/subscribers.py",
            "or subscription.pending:",
            "or subscription.pending and subscription.fifo:",
        ),
        in_service("delivery/rules.py", "subscription.halted or subscription.pending", "subscription.halted"),
    ),
    simulated(
        "move a log's head without a condition",
        "P1|P2|P5",
        in_service("log/store.py", "unchanged(head.end),", "None,"),
        in_service("log/store.py", "partition, segment, ABSENT),", "partition, segment, None),"),
    ),
    simulated(
        "let a FIFO message overtake a failed one",
        "P5",
        in_service("delivery/sender.py", "if self._subscription.fifo else number", "if False else number"),
    ),
    simulated(
        "answer an at-most-once pull newest first",
        "P5",
        in_service(
            "pull/puller.py",
            "if policy.at_most_once:\n",
            "if policy.at_most_once:\n            messages.reverse()\n",
        ),
    ),
    simulated(
        "send at most once without a lock",
        "atMostOnce",
        in_service("delivery/sender.py", "if subscription.policy.at_most_once and (", "if False and ("),
    ),
    simulated(
        "void every partition on a seek",
        "P2",
        in_service(
            "usecases/start_positions.py", "if only in (None, partition) else old", "if True else old"
        ),
    ),
    simulated(
        "drop overflow without counting it",
        "P2",
        in_service("fanout/enqueuer.py", "dropped=self.overflow(", "dropped=0 * self.overflow("),
    ),
    simulated(
        "drop a FIFO overflow without counting it",
        "P2",
        in_service("fanout/cursor_sender.py", " + expired + dropped,", " + expired,"),
    ),
    simulated(
        "keep sending after a revocation",
        "P7",
        in_service("subscriptions/model.py", " if self.guest else True", " if False else True"),
    ),
    simulated(
        "trim bodies",
        "P8",
        in_service("messages/model.py", "draft.body,", "draft.body.strip(),"),
    ),
    simulated(
        "delete a topic but not its subscriptions",
        "deletion|quotas",
        in_service("usecases/cleanup.py", "self._subscriptions.delete(subscription.id)", "pass"),
    ),
    simulated(
        "fail the records of a topic that fails",
        "P4",
        in_service(
            "fanout/dispatcher.py", '"fan-out failed", **ids)', '"fan-out failed", **ids)\n            raise'
        ),
    ),
    simulated(
        "let rival redrives send at once",
        "P9|atMostOnce",
        in_service("deadletters/redrive.py", "if not may_send:", "if False:"),
    ),
    simulated(
        "hide a filter's edit from fan-out",
        "P2|P4",
        in_service("subscriptions/transitions.py", "(*state, s.filter_identity,", "(*state,"),
    ),
    simulated(
        "leave a message's old expiry when retention is raised",
        "retention",
        in_service("fanout/ttl.py", "if has_stale_expiry(item, topic)", "if False"),
    ),
    simulated(
        "loosen retention without applying the old",
        "retention",
        in_service("usecases/topics.py", "self._reader.apply_retention(topic)", "pass"),
    ),
    simulated(
        "retain one message too few",
        "retention",
        in_service("log/retention.py", "head.end - max_messages", "head.end - max_messages + 1"),
    ),
    simulated(
        "retain one message too many",
        "retention",
        in_service("log/retention.py", "head.end - max_messages", "head.end - max_messages - 1"),
    ),
    simulated(
        "take a queue's refusal for a delivery",
        "P2",
        in_service("delivery/sqs.py", "code = error_code(error)", "return SendResult()"),
    ),
    simulated(
        "submit a text again when the carrier's answer is lost",
        "sms",
        in_service("sms/sender.py", '"uncertain" if error.sent else "refused"', '"refused"'),
    ),
    simulated(
        "submit without reading the suppression list",
        "P10",
        in_service("sms/sender.py", "if self._suppressions.get(", "if False and self._suppressions.get("),
    ),
    simulated(
        "let a replayed reply act again",
        "P10",
        in_service("receipts/stores/inbound.py", "values, ABSENT)", "values)"),
    ),
    simulated(
        "judge a waiting message by today's filter",
        "P2",
        in_service("subscriptions/matching.py", "if time < period.since:", "if False:"),
    ),
    simulated(
        "judge a waiting message by today's rights",
        "P2|P7|P9",
        in_service(
            "subscriptions/model.py",
            "topic.could_subscribe(self.account_id, self.start.due_at(message))",
            "self.entitled(topic)",
        ),
    ),
    simulated(
        "call a message dead-lettered when its letter is gone",
        "P9",
        in_service("usecases/tracing.py", "if None in dead or any(", "if dead or any("),
    ),
    simulated(
        "drop a wake-up",
        "P2",
        in_service(
            "queues/backlog.py",
            " and not self.wake(named):",
            " and self._subscription.pending and not self.wake(named):",
        ),
    ),
    simulated(
        "drop a wake-up that finds the lease held",
        "P2|P4",
        in_service("delivery/worker.py", "(called or rounds.out_of_time", "(rounds.out_of_time"),
    ),
    simulated(
        "drop a wake-up that failed",
        "P2",
        in_service(
            "delivery/timers.py",
            "self._waker.set_timer(msgspec.convert(event, WakeUp).subscription_id, LEASE_SECONDS + 1)",
            "True",
        ),
    ),
    simulated(
        "drop the watchdog",
        "P2",
        in_service("delivery/schedule.py", "check_at=now + WATCHDOG_SECONDS", "check_at=0"),
    ),
    simulated(
        "send beside the holder of the lease",
        "limits",
        in_service("delivery/leases.py", '":now": now}', '":now": 2 * now}'),
    ),
    simulated(
        "let a paced subscription keep no pace",
        "limits",
        in_service("delivery/pacing.py", "MARGIN = 1.1", "MARGIN = 0.5"),
    ),
    simulated(
        "let a superseded endpoint's reply confirm the next",
        "P3",
        in_service("usecases/handshake.py", " and subscription.confirmation_round == task.round):", "):"),
    ),
    simulated(
        "send a test to the pending endpoint",
        "P3",
        in_service(
            "delivery/direct.py", "send_once(subscription,", "send_once(subscription.at_pending_endpoint(),"
        ),
    ),
    simulated(
        "remove the dead letter of a resend that was not queued",
        "P2",
        in_service("usecases/resender.py", ".add([delivery])", ".try_add([delivery])"),
    ),
    simulated(
        "give every resend a new webhook-id",
        "P2",
        in_service("usecases/resender.py", "if accepted else None", ""),
    ),
    simulated(
        "let a portal token reach another topic's endpoints",
        "P7",
        in_service("usecases/rights.py", " and reaches(caller, latest.topic_id))", ")"),
    ),
    Mutant(
        "delete a mapping without outwaiting the senders",
        MAPPINGS,
        "the message was left in a queue that nothing reads",
        (in_service("provisioning/reconciler.py", "mapping_since + LEAVING_SECONDS", "mapping_since"),),
    ),
    Mutant(
        "remove a grant",
        IAM,
        r"grant fanout these in sdk/fanlog/cdk/access\.py: .*sqs:SendMessage",
        (
            Edit(
                "sdk/fanlog/cdk/access.py",
                'subscription_queues="SendMessage GetQueueAttributes',
                'subscription_queues="GetQueueAttributes',
            ),
        ),
    ),
)
