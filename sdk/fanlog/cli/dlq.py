"""`fanlog dlq`."""

import itertools
from typing import Annotated

import typer

from fanlog.cli import jobs, names, values
from fanlog.cli.failures import Missing
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, Limit, MessageId, Order, Wait
from fanlog.cli.output import at_least, counted, print_json, shortened, show_list, tell

app = typer.Typer(name="dlq", help="Inspect, redrive and delete dead letters.", no_args_is_help=True)

Dlq = Annotated[
    str | None, typer.Argument(help="A dead-letter queue. Default: the subscription's own, or `default`.")
]
Subscription = Annotated[
    str | None, typer.Option("--subscription", "-s", help="Only this subscription's, by name or id.")
]
Moment = Annotated[str | None, typer.Option(metavar="TIME", help="A time, or an age such as 2h.")]


@app.command()
def queues(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the dead-letter queues, and how many letters wait in each."""
    show_list(
        connect(ctx).list_dlqs(),
        {
            "NAME": lambda dlq: dlq.name,
            "EMPTY": lambda dlq: dlq.empty,
            "WAITING": lambda dlq: at_least(dlq.waiting, dlq.waiting_capped),
        },
        as_json,
        empty="No queues yet.",
    )


@app.command("list")
def list_(
    ctx: typer.Context,
    dlq: Dlq = None,
    subscription: Subscription = None,
    limit: Limit = 100,
    as_json: AsJson = False,
    message_id: MessageId = None,
    order: Order = None,
    expand: Annotated[
        bool, typer.Option("--expand", help="With --json, add each letter's topic name and subscription.")
    ] = False,
    search: Annotated[
        str | None,
        typer.Option(help="The start of a client reference, external id or host, or a topic's name."),
    ] = None,
) -> None:
    """List dead letters, and why each is one."""
    dlq, subscription_id = _select(ctx, dlq, subscription)
    client = connect(ctx)
    waiting = client.list_dead_letters(
        dlq,
        subscription_id=subscription_id,
        message_id=message_id,
        search=search,
        order=order,
        expand=expand or not as_json,
    )
    show_list(
        itertools.islice(waiting, limit or None),
        {
            "ID": lambda letter: letter.id,
            "FILED": lambda letter: letter.dead_lettered_at,
            "SUBSCRIPTION": lambda letter: (
                (letter.subscription and letter.subscription.external_id) or letter.subscription_id
            ),
            "REASON": lambda letter: letter.reason,
            "TRIES": lambda letter: letter.attempts,
            "LAST ERROR": lambda letter: shortened(letter.last_error),
            "BODY": lambda letter: shortened(letter.body, 40),
            "TOPIC": lambda letter: letter.topic_name or letter.topic_id,
            "MESSAGE": lambda letter: letter.message_id,
        },
        as_json,
        empty=f"No dead letter of {message_id} in {dlq}." if message_id else f"No dead letters in {dlq}.",
    )
    if next(waiting, None):
        tell(f"There are more than these {limit}. --limit 0 shows all.")


@app.command()
def count(
    ctx: typer.Context, dlq: Dlq = None, subscription: Subscription = None, as_json: AsJson = False
) -> None:
    """Count the dead letters that wait, however many there are."""
    dlq, subscription_id = _select(ctx, dlq, subscription)
    waiting = connect(ctx).count_dead_letters(dlq, subscription_id=subscription_id)
    print_json({"count": waiting} if as_json else waiting)


@app.command()
def redrive(
    ctx: typer.Context,
    dlq: Dlq = None,
    subscription: Subscription = None,
    ids: Annotated[list[str] | None, typer.Option("--id", help="Only this dead letter. Repeatable.")] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="A time, or an age such as 2h.")
    ] = None,
    until: Moment = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Deliver dead letters again: all of the queue's, unless narrowed."""
    client = connect(ctx)
    dlq, subscription_id = _select(ctx, dlq, subscription)
    job = client.redrive(
        dlq,
        dead_letter_ids=ids or None,
        subscription_id=subscription_id,
        since=values.moment(since, "--from") if since else None,
        until=values.moment(until, "--until") if until else None,
    )
    jobs.follow(client, job.id, wait=wait, as_json=as_json)


@app.command()
def delete(
    ctx: typer.Context,
    ids: Annotated[list[str], typer.Argument(help="The dead letters' ids.")],
    dlq: Annotated[str, typer.Option(help="The queue that holds them.")] = "default",
) -> None:
    """Delete dead letters for good."""
    for dead_letter_id in ids:
        connect(ctx).delete_dead_letter(dead_letter_id, dlq=dlq)
    tell(f"Deleted {counted(len(ids), 'dead letter')}.")


def _select(ctx: typer.Context, dlq: str | None, subscription: str | None) -> tuple[str, str | None]:
    if subscription is None:
        if dlq and _names_only_a_subscription(ctx, dlq):
            raise Missing(f"There is no dead-letter queue {dlq!r}. Did you mean --subscription {dlq}?")
        return dlq or "default", None
    if dlq and subscription.startswith("sub_"):
        # Dead letters outlive their subscription, so this one need not exist.
        return dlq, subscription
    found = names.subscription(connect(ctx), subscription)
    return dlq or (found.redrive_policy.dlq if found.redrive_policy else "default"), found.id


def _names_only_a_subscription(ctx: typer.Context, name: str) -> bool:
    client = connect(ctx)
    return any(client.list_subscriptions(external_id=name)) and all(
        dlq.name != name for dlq in client.list_dlqs()
    )
