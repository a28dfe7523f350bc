"""The steps in order. One that fails stops only those that need it, and the clean-up always runs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from fanlog.check.account import TemporaryAccount
from fanlog.check.findings import Failure, likely_cause, mapping_fault
from fanlog.check.inspections import inspect_alarms, inspect_mappings
from fanlog.check.target import Target
from fanlog.check.trials import Trials
from fanlog_service import topology
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.operations.outputs import NotDeployed
from fanlog_service.operations.wiring import Feed

T = TypeVar("T")

CLEAN_UP = "clean-up"
_POLL_SECONDS = 0.25
# A wait that lasts this long looks at its mappings, to spare the operator a timeout that is certain.
_SUSPICIOUS_SECONDS = 3

_FANOUT = Feed(topology.FANOUT.name, topology.MESSAGES_TABLE)
_SEQUENCE = Feed(topology.SEQUENCE.name, topology.SEQUENCE_QUEUE)
_FOLD = Feed(topology.FOLD.name, topology.RECEIPTS_TABLE)
_PROVISION = Feed(topology.PROVISION.name, topology.CONTROL_TABLE)


class Outcome(Struct, frozen=True):
    step: str
    status: Literal["ok", "failed", "skipped"]
    seconds: float
    detail: str
    cause: str | None = None
    logs: dict[str, str] = {}
    """The log group to read, by function."""


class _Step(NamedTuple):
    name: str
    action: Callable[[], str] | None
    """None if it does not apply to the local stack."""
    needs: str | None = None
    functions: str = ""
    feeds: tuple[Feed, ...] = ()


class Check:
    def __init__(
        self, target: Target, account: TemporaryAccount, report: Callable[[Outcome], None], timeout: float
    ) -> None:
        self._target = target
        self._account = account
        self._report = report
        self._timeout = timeout
        self._feeds: tuple[Feed, ...] = ()
        self.stopping = False
        """Set it to interrupt between two calls, so that none is still under way during the clean-up."""

    def run(self) -> None:
        passed: set[str | None] = {None}
        try:
            for step in self._steps():
                self._stop_if_asked()
                if step.needs not in passed:
                    outcome = Outcome(step.name, "skipped", 0, f"it needs the step {step.needs}")
                else:
                    outcome = self._attempt(step)
                if outcome.status == "ok":
                    passed.add(step.name)
                self._report(outcome)
        finally:
            self.clean_up()

    def clean_up(self) -> None:
        def remove() -> str:
            self._account.remove()
            return f"removed {self._account.name}"

        self._report(self._attempt(_Step(CLEAN_UP, remove, functions="control")))

    def _steps(self) -> list[_Step]:
        trials, wiring = Trials(self._target, self._account, self._wait), self._target.wiring
        signed = "signed request"
        return [
            _Step("account", self._account.create),
            _Step(signed, trials.signed_request, "account", "control"),
            _Step("publish", trials.publish, signed, "publish control"),
            _Step("pull", trials.pull, "publish", "fanout sequence consume", (_FANOUT, _SEQUENCE)),
            _Step("FIFO order", trials.fifo_order, "publish", "publish consume"),
            _Step("receipt", trials.receipt, signed, "ingest fold control", (_FOLD,)),
            _Step("wake-up", trials.wake_up, "publish", "provision fanout push", (_PROVISION, _FANOUT)),
            _Step("mappings", (lambda: inspect_mappings(wiring)) if wiring else None),
            _Step("alarms", (lambda: inspect_alarms(wiring, self._target.clock.now())) if wiring else None),
        ]

    def _attempt(self, step: _Step) -> Outcome:
        if step.action is None:
            return Outcome(step.name, "skipped", 0, "the local stack has none")
        self._feeds, started = step.feeds, self._target.clock.now()
        try:
            detail = step.action()
        except Exception as error:
            seconds = self._seconds_since(started)
            what = self._account.without_secrets(str(error) or type(error).__name__)
            functions = error.functions if isinstance(error, Failure) else ()
            # No function's log says why AWS refused this command's own call.
            usual = () if isinstance(error, AWS_FAILURES) else tuple(step.functions.split())
            return Outcome(
                step.name, "failed", seconds, what, likely_cause(error), self._logs(functions or usual)
            )
        return Outcome(step.name, "ok", self._seconds_since(started), detail)

    def _wait(self, look: Callable[[], T | None], missing: str, cause: str) -> T:
        started, suspected = self._target.clock.now(), False
        while not (found := look()):
            self._stop_if_asked()
            waited = self._seconds_since(started)
            late = waited >= self._timeout
            if late or (waited >= _SUSPICIOUS_SECONDS and not suspected):
                suspected = True
                if fault := self._mapping_fault(lasting=not late):
                    raise Failure(f"{missing}: {fault}", fault.cause, fault.functions)
            if late:
                raise Failure(f"{missing} within {self._timeout:g} s", cause)
            self._target.clock.sleep(_POLL_SECONDS)
        return found

    def _mapping_fault(self, lasting: bool) -> Failure | None:
        """With `lasting`, only one that waiting cannot mend. The step `mappings` reports what fails here."""
        if wiring := self._target.wiring:
            # This only explains a wait, so no error of its own may fail the step.
            with suppress(Exception):
                for feed in self._feeds:
                    mapping = wiring.mapping(feed)
                    counts = not lasting or mapping is None or mapping.state == "Disabled"
                    if counts and (fault := mapping_fault(feed, mapping)):
                        return fault
        return None

    def _logs(self, functions: tuple[str, ...]) -> dict[str, str]:
        wiring = self._target.wiring
        if wiring is None:
            return dict.fromkeys(functions, "the output of `fanlog dev`")
        try:
            return {name: wiring.log_group(name) for name in functions}
        except (NotDeployed, *AWS_FAILURES):
            return dict.fromkeys(functions, "its log group, from its page in the Lambda console")

    def _seconds_since(self, moment: float) -> float:
        return round(self._target.clock.now() - moment, 3)

    def _stop_if_asked(self) -> None:
        if self.stopping:
            raise KeyboardInterrupt
