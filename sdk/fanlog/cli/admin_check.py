"""`fanlog admin check`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from fanlog.cli import values
from fanlog.cli.admin import find_account
from fanlog.cli.admin_target import deployed
from fanlog.cli.failures import BadInput, ExitCode
from fanlog.cli.options import AsJson
from fanlog.cli.output import print_json, printable, tell
from fanlog.errors import FanlogError

if TYPE_CHECKING:
    from fanlog.check.run import Check, Outcome

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check(
    ctx: typer.Context,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a step waits for a message to come through.")
    ] = "2m",
    remove: Annotated[
        str | None, typer.Option(metavar="ACCOUNT", help="Only remove what an earlier check left behind.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try a deployment with a temporary account, and say what does not work and why."""
    from fanlog.check.account import TemporaryAccount, is_temporary
    from fanlog.check.run import CLEAN_UP, Check
    from fanlog.check.target import Target
    from fanlog.transport import Urllib3Transport
    from fanlog_service.clock import SystemClock

    seconds = values.seconds(timeout, "--timeout")
    outcomes: list[Outcome] = []

    def report(outcome: "Outcome") -> None:
        outcomes.append(outcome)
        if not as_json:
            _print(outcome)

    with deployed(ctx) as stack:
        url, accounts = stack.outputs.api_url, stack.accounts
        target = Target(
            url, stack.region, accounts, stack.sqs, stack.wiring, SystemClock(), Urllib3Transport()
        )
        left = None if remove is None else find_account(stack, remove.strip())
    if left and not is_temporary(left):
        raise BadInput(f"--remove: {left.name} is not an account that `fanlog admin check` made")
    account = TemporaryAccount(target, left)
    run = Check(target, account, report, seconds)
    try:
        with _stopping_on_signals(run):
            run.clean_up() if left else run.run()
    except KeyboardInterrupt:
        tell("Interrupted.", style="red")
        raise typer.Exit(ExitCode.INTERRUPTED) from None
    finally:
        if not any(each.step == CLEAN_UP and each.status == "ok" for each in outcomes):
            tell(f"If the account remains, run this again with --remove {account.name}", style="red")
        if as_json:
            print_json(outcomes)
    if failed := [each.step for each in outcomes if each.status == "failed"]:
        raise FanlogError(f"the check failed at: {', '.join(failed)}")
    if not left:
        tell(f"Fanlog works at {url}")


@contextmanager
def _stopping_on_signals(run: "Check") -> Iterator[None]:
    """The first signal lets the call in hand finish. Another interrupts it."""

    def stop(*_: object) -> None:
        if run.stopping:
            raise KeyboardInterrupt
        run.stopping = True

    previous = {number: signal.signal(number, stop) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _print(outcome: "Outcome") -> None:
    status = "FAILED" if outcome.status == "failed" else outcome.status
    took = "" if outcome.status == "skipped" else f"{outcome.seconds:.2f} s"
    lines = [f"{status:<8} {outcome.step:<14} {took:>8}  {outcome.detail}"]
    lines += [f"{'':8} Likely cause: {outcome.cause}"] if outcome.cause else []
    lines += [f"{'':8} Log of {function}: {log}" for function, log in outcome.logs.items()]
    print("\n".join(map(printable, lines)), flush=True)
