"""`fanlog tail`, `find`, `pull` and `replay`."""

import heapq
import itertools
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Annotated

import typer

import fanlog
from fanlog.cli import jobs, names, values
from fanlog.cli.failures import BadInput
from fanlog.cli.names import connect
from fanlog.cli.options import POSITIONS, AsJson, Limit, MessageId, SubscriptionName, TopicName, Wait
from fanlog.cli.output import counted, shortened, show_list, show_message, tell

Since = Annotated[str | None, typer.Option("--from", metavar="TIME", help="A time, or an age such as 2h.")]

_IDLE_SECONDS = 0.5
_LONGEST_PULL = 100


def tail(
    ctx: typer.Context,
    topic: TopicName,
    last: Annotated[
        int, typer.Option("--last", "-n", min=0, help="Start this far back in a partition.")
    ] = 10,
    everything: Annotated[bool, typer.Option("--all", help="Start at the earliest message.")] = False,
    partition: Annotated[int | None, typer.Option(min=0, help="Only this partition.")] = None,
    follow: Annotated[bool, typer.Option(help="Keep printing new messages.")] = True,
    as_json: AsJson = False,
    since: Since = None,
) -> None:
    """Print a topic's messages as they arrive, without consuming them."""
    if everything and since:
        raise BadInput("--all and --from contradict each other")
    start = values.moment(since, "--from") if since else None
    client = connect(ctx)
    found = names.topic(client, topic)
    readers = [
        _PartitionReader(client, found.id, each, start, None if everything or start else last)
        for each in (range(found.partitions) if partition is None else [partition])
    ]
    while True:
        unread = (reader.unread() for reader in readers)
        for message in heapq.merge(*unread, key=lambda message: message.published_at):
            # A partition that has nothing as late as `start` is followed from its end, which is earlier.
            if start is None or message.published_at >= start:
                _show(message, as_json)
        if not follow:
            return
        if not any(reader.behind for reader in readers):
            time.sleep(_IDLE_SECONDS)


class _PartitionReader:
    def __init__(
        self, client: "fanlog.Client", topic_id: str, partition: int, since: datetime | None, last: int | None
    ) -> None:
        self._read = partial(client.read_log, topic_id, partition=partition)
        self._since = since
        self._offset = None if last is None else max(0, self._read(limit=1).end_offset - last)
        self._started = False
        self.behind = False

    def unread(self) -> Iterator["fanlog.LogMessage"]:
        """Up to the end as it was at first, so that a busy partition cannot keep the others waiting."""
        end = None
        while True:
            page = self._read(offset=self._offset, since=None if self._started else self._since)
            if page.skipped and self._started:
                tell(f"Retention took {counted(page.skipped, 'message')} first.", style="yellow")
            self._offset, self._started = page.next_offset, True
            self.behind = page.next_offset < page.end_offset
            yield from page.messages
            end = page.end_offset if end is None else end
            if page.next_offset >= end:
                return


def find(
    ctx: typer.Context,
    topic: Annotated[
        str | None,
        typer.Argument(
            help="A topic's name or id. Default: all your own.",
            autocompletion=names.completing(names.topic_names),
        ),
    ] = None,
    client_ref: Annotated[str | None, typer.Option(help="The label that it was published with.")] = None,
    event_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="A type, or all of 'invoice.*'.")
    ] = None,
    since: Since = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="A time, or an age.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    message_id: MessageId = None,
) -> None:
    """Search a topic by reference, type and time, newest first; or all topics by reference or id."""
    if topic is None and (bool(client_ref) == bool(message_id) or event_type or since or until):
        raise BadInput("without a TOPIC, give either --client-ref or --message-id, and no other filter")
    if topic is not None and message_id:
        raise BadInput("--message-id searches all your topics, so leave out the TOPIC")
    client = connect(ctx)
    if topic is None:
        found = client.locate_messages(client_ref=client_ref, message_id=message_id)
    else:
        found = client.find_messages(
            names.topic(client, topic).id,
            client_ref=client_ref,
            event_type=event_type,
            since=values.moment(since, "--from") if since else None,
            until=values.moment(until, "--until") if until else None,
        )
    show_list(
        itertools.islice(found, limit or None),
        {
            **({} if topic else {"TOPIC": lambda message: message.topic_name}),
            "PUBLISHED": lambda message: message.published_at,
            "ID": lambda message: message.message_id,
            "TYPE": lambda message: message.event_type,
            "REFERENCE": lambda message: shortened(message.client_ref),
            "BODY": lambda message: shortened(message.body, 40),
        },
        as_json,
        empty="No message matches.",
    )
    if next(found, None):
        tell(f"There are more than these {limit}. --limit 0 shows all.")


def pull(
    ctx: typer.Context,
    subscription: SubscriptionName,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after this many. Default: all waiting.")
    ] = None,
    wait: Annotated[int, typer.Option(min=0, max=20, help="Seconds to wait for a message.")] = 1,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep waiting for more.")] = False,
    ack: Annotated[bool, typer.Option(help="Acknowledge; --no-ack shows one pull and gives it back.")] = True,
    as_json: AsJson = False,
) -> None:
    """Consume a pull subscription: print each message, then acknowledge it."""
    client = connect(ctx)
    subscription_id = names.subscription(client, subscription).id
    printed = 0
    while count is None or printed < count:
        wanted = _LONGEST_PULL if count is None else min(count - printed, _LONGEST_PULL)
        pulled = client.pull(subscription_id, max_messages=wanted, wait_seconds=20 if follow else wait)
        if pulled.skipped and pulled.messages:
            tell(f"Retention or overflow took {counted(pulled.skipped, 'message')}.", style="yellow")
        for message in pulled.messages:
            _show(message, as_json)
        printed += len(pulled.messages)
        if pulled.ack_token:
            (client.ack if ack else client.nack)(subscription_id, pulled.ack_token)
        if (not ack) if pulled.messages else (not follow):
            break
    if not printed:
        tell("No messages are waiting.")


def replay(
    ctx: typer.Context,
    subscription: SubscriptionName,
    since: Annotated[str, typer.Option("--from", metavar="POSITION", help=f"One of: {POSITIONS}.")],
    until: Annotated[
        str | None, typer.Option(metavar="POSITION", help="Where to stop. Default: now.")
    ] = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Push a stretch of the log to a subscriber again."""
    client = connect(ctx)
    job = client.replay(
        names.subscription(client, subscription).id,
        values.position(since, "--from"),
        values.position(until, "--until") if until else None,
    )
    jobs.follow(client, job.id, wait=wait, as_json=as_json)


def _show(message: "fanlog.LogMessage", as_json: bool) -> None:
    show_message(message, message.published_at, f"{message.partition}:{message.offset}", as_json)
