"""The part of `fanlog subscriptions` that shows how deliveries went, and sends again."""

import itertools
import re
from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import typer

import fanlog
from fanlog.cli import jobs, names, options, values
from fanlog.cli.failures import ExitCode
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, SubscriptionName
from fanlog.cli.output import print_json, shortened, show, show_list, tell

app = typer.Typer()

Since = Annotated[str, typer.Option("--from", metavar="TIME", help="A time, or an age such as 2h.")]

_ATTEMPT_COLUMNS: dict[str, Callable[["fanlog.Attempt"], object]] = {
    "AT": lambda attempt: attempt.at,
    "ID": lambda attempt: attempt.message_id,
    "TRY": lambda attempt: attempt.attempt,
    "OUTCOME": lambda attempt: attempt.outcome + (" (test)" if attempt.test else ""),
    "STATUS": lambda attempt: attempt.status_code,
    "MS": lambda attempt: attempt.duration_ms,
    "ERROR": lambda attempt: shortened(attempt.error),
}


@app.command()
def attempts(
    ctx: typer.Context,
    subscription: SubscriptionName,
    outcome: Annotated[Literal["delivered", "failed"] | None, typer.Option(help="Only these.")] = None,
    limit: options.Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List recent delivery attempts."""
    client = connect(ctx)
    listed = client.list_attempts(names.subscription(client, subscription).id, outcome=outcome)
    show_list(itertools.islice(listed, limit or None), _ATTEMPT_COLUMNS, as_json, empty="No attempts.")


@app.command()
def trace(
    ctx: typer.Context, subscription: SubscriptionName, message_id: str, as_json: AsJson = False
) -> None:
    """Did this subscriber get this message?"""
    client = connect(ctx)
    state = client.get_message_state(names.subscription(client, subscription).id, message_id)
    if as_json:
        return print_json(state)
    show(msgspec.structs.replace(state, attempts=()), as_json)
    columns = {**_ATTEMPT_COLUMNS, "RUN": lambda attempt: attempt.run}
    return show_list(state.attempts, columns, as_json, empty="No attempts.")


@app.command()
def states(
    ctx: typer.Context, subscription: SubscriptionName, message_ids: list[str], as_json: AsJson = False
) -> None:
    """Did this subscriber get these messages? A line for each."""
    client = connect(ctx)
    ids = [each for text in message_ids for each in re.findall(r"[^\s,\"'\[\]]+", text)]
    show_list(
        client.list_message_states(names.subscription(client, subscription).id, ids),
        {
            "ID": lambda each: each.message_id,
            "TYPE": lambda each: each.event_type,
            "REFERENCE": lambda each: shortened(each.client_ref),
            "STATE": in_brief,
        },
        as_json,
        empty="No id was given.",
    )


def in_brief(state: "fanlog.MessageState | fanlog.MessageSummary") -> str:
    return (state.detail or state.state) + (f" (held: {state.held_by})" if state.held_by else "")


@app.command("test")
def send_test(
    ctx: typer.Context,
    subscription: SubscriptionName,
    event_type: options.EventType = None,
    body: Annotated[str | None, typer.Option(help="Default: the type's example, or {}.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the endpoint's answer.")] = True,
    as_json: AsJson = False,
) -> None:
    """Send a test to this subscriber alone. Exits with 1 if it is not delivered."""
    client = connect(ctx)
    subscription_id = names.subscription(client, subscription).id
    sent = client.send_test(subscription_id, event_type=event_type, body=body)
    if not wait:
        return show(sent, as_json)
    attempt = client.wait_for_test(subscription_id, sent.id)
    show(attempt, as_json)
    raise typer.Exit(0 if attempt.outcome == "delivered" else ExitCode.FAILED)


@app.command()
def resend(ctx: typer.Context, subscription: SubscriptionName, message_id: str) -> None:
    """Send one message again now, whether it was delivered, is retrying or is a dead letter."""
    client = connect(ctx)
    client.resend(names.subscription(client, subscription).id, message_id)
    tell(f"Queued {message_id}.")


@app.command()
def failures(
    ctx: typer.Context, subscription: SubscriptionName, since: Since, as_json: AsJson = False
) -> None:
    """Count the messages that `recover` would send."""
    client, start = connect(ctx), values.moment(since, "--from")
    show(client.count_failures(names.subscription(client, subscription).id, start), as_json)


@app.command()
def recover(
    ctx: typer.Context,
    subscription: SubscriptionName,
    since: Since,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Send now what has failed since a time, and is retrying or is a dead letter."""
    client, start = connect(ctx), values.moment(since, "--from")
    job = client.recover(names.subscription(client, subscription).id, start)
    jobs.follow(client, job.id, wait=wait, as_json=as_json)
