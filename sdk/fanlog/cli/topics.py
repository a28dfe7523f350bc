"""`fanlog topics`."""

from typing import Annotated

import typer

from fanlog.cli import jobs, names, values
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, TopicName, Wait, Yes
from fanlog.cli.output import show, show_list, tell
from fanlog.records import Json, stated

app = typer.Typer(name="topics", help="Create, inspect and delete topics.", no_args_is_help=True)

MaxAge = Annotated[str | None, typer.Option(metavar="DURATION", help="Keep messages this long, such as 30d.")]
MaxMessages = Annotated[int | None, typer.Option(min=0, help="Keep this many per partition; 0 is no limit.")]
MaxBytes = Annotated[int | None, typer.Option(min=0, help="Keep this many per partition; 0 is no limit.")]
UntilAcked = Annotated[
    bool | None, typer.Option(help="Evict what every pull subscription has acknowledged.", show_default=False)
]
Allowed = Annotated[
    str | None, typer.Option(metavar="ACCOUNTS", help="Other accounts' ids, with commas; or '*'; or none.")
]


@app.command()
def create(
    ctx: typer.Context,
    name: str,
    fifo: Annotated[bool, typer.Option("--fifo", help="Keep order within each group.")] = False,
    partitions: Annotated[int | None, typer.Option(help="1 to 256. Default: 1, or 8 for FIFO.")] = None,
    max_age: MaxAge = None,
    max_messages: MaxMessages = None,
    max_bytes: MaxBytes = None,
    until_acked: UntilAcked = None,
    allow_publish: Allowed = None,
    allow_subscribe: Allowed = None,
    as_json: AsJson = False,
) -> None:
    """Create a topic. Repeating the command is harmless."""
    topic = connect(ctx).create_topic(
        name,
        type="fifo" if fifo else None,
        partitions=partitions,
        retention=_retention(max_age, max_messages, max_bytes, until_acked),
        access_policy=_access_policy(allow_publish, allow_subscribe),
    )
    show(topic, as_json)
    if topic.created is False:
        tell(f"{topic.name} exists already, so nothing was created.")


@app.command("list")
def list_(
    ctx: typer.Context,
    as_json: AsJson = False,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Any part of a name, in any case.")
    ] = None,
) -> None:
    """List this account's topics."""
    show_list(
        connect(ctx).list_topics(search=values.unquoted(search)),
        {
            "NAME": lambda topic: topic.name,
            "ID": lambda topic: topic.id,
            "TYPE": lambda topic: topic.type,
            "PARTITIONS": lambda topic: topic.partitions,
            "CREATED": lambda topic: topic.created_at,
        },
        as_json,
        empty="No topic matches." if search else "No topics yet. Create one: fanlog topics create NAME",
    )


@app.command()
def get(ctx: typer.Context, topic: TopicName, as_json: AsJson = False) -> None:
    """Show a topic's settings."""
    show(names.topic(connect(ctx), topic), as_json)


@app.command()
def update(
    ctx: typer.Context,
    topic: TopicName,
    max_age: MaxAge = None,
    max_messages: MaxMessages = None,
    max_bytes: MaxBytes = None,
    until_acked: UntilAcked = None,
    allow_publish: Allowed = None,
    allow_subscribe: Allowed = None,
    as_json: AsJson = False,
) -> None:
    """Change a topic's retention, or who may use it."""
    client = connect(ctx)
    updated = client.update_topic(
        names.topic(client, topic).id,
        retention=_retention(max_age, max_messages, max_bytes, until_acked),
        access_policy=_access_policy(allow_publish, allow_subscribe),
    )
    show(updated, as_json)


@app.command()
def delete(ctx: typer.Context, topic: TopicName, yes: Yes = False) -> None:
    """Delete a topic, with its messages and subscriptions."""
    client = connect(ctx)
    found = names.topic(client, topic)
    if not yes:
        typer.confirm(f"Delete {found.name}, with its messages and subscriptions?", abort=True, err=True)
    client.delete_topic(found.id)
    tell(f"Deleted {found.name}.")


@app.command()
def purge(
    ctx: typer.Context, topic: TopicName, yes: Yes = False, wait: Wait = True, as_json: AsJson = False
) -> None:
    """Delete a topic, and erase its messages, attempts and dead letters. A deleted one goes by its id."""
    from fanlog.client.topics import is_topic_id

    client = connect(ctx)
    topic_id = topic if is_topic_id(topic) else names.topic(client, topic).id
    if not yes:
        typer.confirm(f"Erase {topic}, with its messages, attempts and dead letters?", abort=True, err=True)
    jobs.follow(client, client.purge_topic(topic_id).id, wait=wait, as_json=as_json)


def _retention(
    max_age: str | None, max_messages: int | None, max_bytes: int | None, until_acked: bool | None
) -> Json | None:
    age = None if max_age is None else values.seconds(max_age, "--max-age")
    sizes = stated(maxMessages=max_messages, maxBytes=max_bytes)
    limits = {name: size or None for name, size in sizes.items()}
    return {**stated(maxAgeSeconds=age, untilAcked=until_acked), **limits} or None


def _access_policy(publish: str | None, subscribe: str | None) -> Json | None:
    rights = {"publish": publish, "subscribe": subscribe}
    return {
        right: values.listed(accounts) for right, accounts in rights.items() if accounts is not None
    } or None
