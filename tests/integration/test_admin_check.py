"""The check against the strict model of AWS, on a clock whose sleeps let the stack work."""

from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from fanlog.check.account import TemporaryAccount
from fanlog.check.run import Check
from fanlog.check.target import Target
from fanlog.errors import NoReply, Unreachable
from fanlog.transport import Response
from fanlog_service.accounts.store import AccountStore
from fanlog_service.delivery.sqs import SqsTransport
from fanlog_service.delivery.transport import SendResult
from fanlog_service.errors import Conflict
from fanlog_service.operations.wiring import Alarm, Mapping
from fanlog_service.topology import CONTROL_TABLE, OUTBOUND_TABLE

TIMEOUT = 10


class FakeWiring:
    def __init__(self):
        self.mappings = {}
        self.all_alarms = [Alarm("Fanlog-Errors-push", "Errors", False, 0, True)]

    def mapping(self, feed):
        found = self.mappings.get(feed.function, Mapping("1", "Enabled", "OK"))
        if isinstance(found, Exception):
            raise found
        return found

    def alarms(self):
        return self.all_alarms

    def log_group(self, function):
        return f"{function}-logs"


class Operator:
    def __init__(self, stack):
        self.stack, self.wiring, self.transport = stack, FakeWiring(), stack.transport
        self.accounts = AccountStore(stack.platform())
        self.outcomes = {}
        self._queues = set(stack.aws.sqs.queues)

    def start(self, left=None, timeout=TIMEOUT):
        stack = self.stack
        clock = SimpleNamespace(now=stack.clock.now, sleep=stack.advance)
        sqs = stack.platform().clients.sqs
        target = Target(stack.url, stack.region, self.accounts, sqs, self.wiring, clock, self.transport)
        self.account = TemporaryAccount(target, left)
        self.run = Check(target, self.account, lambda each: self.outcomes.update({each.step: each}), timeout)
        return self.run

    def check(self, timeout=TIMEOUT):
        self.start(timeout=timeout).run()
        return {step: each.status for step, each in self.outcomes.items() if each.status != "ok"}

    def leftovers(self):
        """A deleted route's record stays, because a stream may bring its receipt again."""
        self.stack.advance(300)
        keys = {item["pk"]["S"].partition("#")[0] for item in self.stack.items(CONTROL_TABLE)}
        # Of an erased outbound, only a mark with no `doc` stays.
        stored = [item["pk"]["S"] for item in self.stack.items(OUTBOUND_TABLE) if "doc" in item]
        outbounds = {key for key in stored if key.startswith("OUTBOUND#")}
        return (keys - {"ROUTE", "AUDIT"}) | outbounds | (set(self.stack.aws.sqs.queues) - self._queues)


@pytest.fixture
def operator(stack):
    return Operator(stack)


def test_a_sound_stack_passes_every_step_and_is_left_as_it_was(stack, operator):
    assert operator.check() == {}
    assert len(operator.outcomes) == 10
    assert operator.leftovers() == set()
    assert stack.errors_logged() == []


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        ("fanout", ["pull", "wake-up"]),
        ("consume", ["pull", "FIFO order"]),
        ("ingest", ["receipt"]),
        ("fold", ["receipt"]),
        ("provision", ["wake-up"]),
        ("push", ["wake-up"]),
    ],
)
def test_a_function_that_is_down_fails_its_own_steps_which_name_its_log(stack, operator, function, steps):
    stack.allow_failures()
    stack.stop(function)
    assert operator.check() == dict.fromkeys(steps, "failed")
    assert {operator.outcomes[step].logs[function] for step in steps} == {f"{function}-logs"}
    stack.start(function)
    assert operator.leftovers() == set()
    assert stack.errors_logged() == []


def test_a_slow_tag_is_waited_for_although_the_mappings_cannot_be_read(stack, operator, monkeypatch):
    send, refused_at = SqsTransport.request_confirmation, []

    async def refuse_for_a_minute(*arguments):
        if refused_at and stack.clock.now() >= refused_at[0] + 59:
            return await send(*arguments)
        refused_at.append(stack.clock.now())
        return SendResult("AccessDenied")

    monkeypatch.setattr(SqsTransport, "request_confirmation", refuse_for_a_minute)
    operator.wiring.mappings["provision"] = KeyError("Variables")
    assert operator.check(timeout=120) == {"mappings": "failed"}
    assert operator.outcomes["wake-up"].seconds > 59


def test_a_disabled_mapping_is_named_without_waiting_for_the_timeout(stack, operator):
    stack.stop("fold")
    operator.wiring.mappings["fold"] = Mapping("uuid-7", "Disabled", "OK")
    assert operator.check() == {"receipt": "failed", "mappings": "failed"}
    receipt = operator.outcomes["receipt"]
    assert (receipt.seconds < TIMEOUT, "--uuid uuid-7" in receipt.cause) == (True, True)


@pytest.mark.parametrize(
    ("mapping", "said"),
    [
        (None, "there is no mapping from the jobs stream to jobs"),
        (Mapping("1", "Enabled", "PROBLEM: Function call failed"), "PROBLEM: Function call failed"),
        (ClientError({"Error": {"Code": "AccessDeniedException"}}, "List"), "credentials lack a right"),
    ],
)
def test_a_mapping_that_no_other_step_needs_is_still_judged(operator, mapping, said):
    operator.wiring.mappings["jobs"] = mapping
    assert operator.check() == {"mappings": "failed"}
    assert said in repr(operator.outcomes["mappings"])


@pytest.mark.parametrize(
    ("kind", "age", "fails"), [("NoPolls", 60, False), ("NoPolls", 3600, True), ("Errors", 60, True)]
)
def test_an_alarm_fails_the_check_unless_it_only_lacks_a_new_stacks_data(stack, operator, kind, age, fails):
    operator.wiring.all_alarms = [
        Alarm(f"Fanlog-{kind}-fold_receipts", kind, True, stack.clock.now() - age, True)
    ]
    assert operator.check() == ({"alarms": "failed"} if fails else {})
    assert operator.outcomes["alarms"].logs == ({"fold": "fold-logs"} if fails else {})


def test_an_api_that_is_out_of_reach_skips_what_needs_it_and_the_account_still_goes(operator):
    def refuse(*_):
        raise Unreachable("Cannot connect")

    operator.transport = refuse
    skipped = dict.fromkeys(["publish", "pull", "FIFO order", "receipt", "wake-up"], "skipped")
    assert operator.check() == {"signed request": "failed", **skipped}
    assert "DNS" in operator.outcomes["signed request"].cause
    assert operator.leftovers() == set()


def test_what_a_lost_reply_made_is_removed_and_an_error_quotes_no_secret(stack, operator):
    def lose(method, url, headers, body, timeout):
        reply = stack.transport(method, url, headers, body, timeout)
        if (method == "POST" and url.endswith("/routes")) or "/confirm?" in url:
            raise NoReply(f"No reply to {url} {body.decode()}")
        return reply

    operator.transport = lose
    assert operator.check() == {"receipt": "failed", "wake-up": "failed"}
    assert '"secret":"[secret]"' in operator.outcomes["receipt"].detail
    assert operator.outcomes["wake-up"].detail.endswith("token=[secret] ")
    assert operator.leftovers() == set()


@pytest.mark.parametrize("at", ["/messages", "/outbound", "/confirm?"])
def test_an_interrupted_check_removes_what_it_had_made(stack, operator, at):
    def interrupt(method, url, *rest):
        operator.run.stopping |= at in url
        return stack.transport(method, url, *rest)

    operator.transport = interrupt
    with pytest.raises(KeyboardInterrupt):
        operator.check()
    assert "alarms" not in operator.outcomes
    assert operator.leftovers() == set()


def test_a_stack_too_old_to_erase_outbounds_is_still_cleaned_up(stack, operator):
    def earlier_release(method, url, *rest):
        if method == "GET" and "/outbound?" in url:
            return Response(
                400, {}, b'{"error": {"code": "Invalid", "message": "clientRef: it is required"}}'
            )
        return stack.transport(method, url, *rest)

    operator.transport = earlier_release
    assert operator.check() == {}
    assert list(operator.accounts.accounts()) == []


def test_a_clean_up_that_fails_says_so_and_a_later_one_finishes_it(stack, operator):
    def refuse_deletions(method, *rest):
        if method == "DELETE":
            raise Unreachable("Cannot connect")
        return stack.transport(method, *rest)

    operator.transport = refuse_deletions
    assert operator.check() == {"clean-up": "failed"}
    (left,) = operator.accounts.accounts()

    operator.transport = stack.transport
    operator.accounts.update_account(left.id, disabled=True)
    operator.start(left).clean_up()
    assert f"accounts enable {left.name}" in operator.outcomes["clean-up"].cause
    assert len(operator.accounts.keys(left.id)) == 1

    operator.accounts.update_account(left.id, disabled=False)
    operator.start(left).clean_up()
    assert operator.leftovers() == set()


@pytest.mark.parametrize(
    "make",
    [
        lambda client: client.create_topic("orders"),
        lambda client: client.create_route("r", "generic", url_token=True),
    ],
)
def test_an_account_that_holds_anything_is_not_deleted(stack, operator, make):
    make(stack.client)
    before = stack.items(CONTROL_TABLE)
    with pytest.raises(Conflict, match="not empty"):
        operator.accounts.delete_account(stack.client.account_id)
    assert stack.items(CONTROL_TABLE) == before
