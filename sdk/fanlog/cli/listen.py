"""`fanlog listen`: a webhook receiver on this machine."""

from contextlib import ExitStack, suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from fanlog.cli import names, options, values
from fanlog.cli.failures import BadInput, termination_as_interrupt
from fanlog.cli.names import connect
from fanlog.cli.output import tell
from fanlog.errors import NotFound


def listen(
    ctx: typer.Context,
    topic: options.TopicName,
    name: Annotated[
        str | None, typer.Option(help="Keep the subscription under this name, to come back to it.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: the one that --name had, or a free one.")
    ] = None,
    filter_policy: options.Filter = None,
    filter_scope: options.FilterScope = None,
    start_from: options.StartFrom = None,
    retry_delays: options.RetryDelays = None,
    reply: Annotated[
        int, typer.Option(min=200, max=599, help="The status to answer; 500 plays broken.")
    ] = 204,
    count: Annotated[int | None, typer.Option("--count", "-n", min=1, help="Exit after this many.")] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For a deployed stack: a tunnel that leads to --port.")
    ] = None,
    as_json: options.AsJson = False,
    event_types: options.EventTypes = None,
) -> None:
    """Receive a topic's webhooks here: subscribe, confirm, verify and print.

    The subscription is deleted on exit, unless it has a --name or was there before.
    """
    from fanlog.cli.listener import Listener

    client = connect(ctx)
    found = names.topic(client, topic)
    account_id = client.get_account().id
    own = [
        each
        for each in client.list_subscriptions(found.id)
        if each.account_id == account_id and each.endpoint
    ]
    named = next((each for each in own if name and each.external_id == name), None)
    if port is None and public_url:
        raise BadInput("--public-url needs --port, the local port that the tunnel leads to")
    if port is None:
        port = (named and _local_port(named.endpoint)) or 0

    with termination_as_interrupt(), suppress(KeyboardInterrupt), ExitStack() as cleanup:
        listener = cleanup.enter_context(Listener(port, reply=reply, count=count, as_json=as_json))
        existing = next(
            (
                each
                for each in own
                if name in (None, each.external_id)
                and (
                    each.endpoint == public_url if public_url else _local_port(each.endpoint) == listener.port
                )
            ),
            None,
        )
        endpoint = existing.endpoint if existing else public_url or f"http://127.0.0.1:{listener.port}/"
        # Subscribing again returns the same secret, and sends a pending confirmation anew.
        subscribed = client.subscribe(
            found.id,
            endpoint,
            external_id=existing.external_id if existing else name,
            filter_policy=values.json_object(filter_policy, "--filter"),
            filter_scope=filter_scope,
            start_from=values.position(start_from, "--from") if start_from and not existing else None,
            delivery_policy=values.delivery_policy(None, retry_delays),
            event_types=event_types or None,
        )
        if not (name or existing):
            cleanup.enter_context(suppress(NotFound))
            cleanup.callback(client.unsubscribe, subscribed.id)
        tell(f"Listening to {found.name} at {endpoint} as {subscribed.id} ({subscribed.status}).")
        listener.run(secret=subscribed.signing_secret or "", topic_id=found.id, stack_url=client.url)


def _local_port(endpoint: str | None) -> int | None:
    url = urlsplit(endpoint or "")
    return url.port if url.scheme == "http" and url.hostname in ("127.0.0.1", "localhost") else None
