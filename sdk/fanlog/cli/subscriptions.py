"""`fanlog subscriptions`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
import typer

import fanlog
from fanlog.cli import deliveries, names, options, values
from fanlog.cli.failures import BadInput, ExitCode
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, SubscriptionName
from fanlog.cli.output import at_least, show, show_list, tell
from fanlog.records import stated

app = typer.Typer(name="subscriptions", help="Subscribe, and see how deliveries went.", no_args_is_help=True)
app.add_typer(deliveries.app)

Policy = Annotated[
    str | None,
    typer.Option(metavar="JSON", help="Any field of it, such as '{\"maxConcurrency\": 5}', or @FILE."),
]
Dlq = Annotated[str | None, typer.Option(metavar="NAME", help="The dead-letter queue to use.")]
Headers = Annotated[
    list[str] | None, typer.Option("--header", metavar="NAME=VALUE", help="Sent with each call. Repeatable.")
]
EventsTopic = Annotated[str | None, typer.Option(metavar="TOPIC", help="Receives its lifecycle events.")]
Routes = Annotated[
    list[str] | None, typer.Option("--route", metavar="ROUTE", help="For a phone number. Repeatable.")
]
Secret = Annotated[str | None, typer.Option(help="A whsec_ secret to sign with; or @FILE; or - for stdin.")]
ConfirmBy = Annotated[
    Literal["link", "reply"] | None,
    typer.Option(help="What confirms a URL: fetching its link (the default), or its 2xx reply."),
]
Portal = Annotated[
    bool | None, typer.Option(help="Let the topic's portal show and change it.", show_default=False)
]

_COLUMNS: dict[str, Callable[["fanlog.Subscription"], object]] = {
    "NAME": lambda each: each.external_id,
    "ID": lambda each: each.id,
    "TOPIC": lambda each: each.topic_name or each.topic_id,
    "STATUS": lambda each: each.status + (" (failing)" if each.failing_since else ""),
    "ENDPOINT": lambda each: each.endpoint or each.protocol,
}


@app.command()
def create(
    ctx: typer.Context,
    topic: options.TopicName,
    endpoint: Annotated[
        str | None, typer.Argument(help="A URL, an SQS queue's ARN or a phone number. Leave it out to pull.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Your own name for it: its externalId.")] = None,
    filter_policy: options.Filter = None,
    filter_scope: options.FilterScope = None,
    start_from: options.StartFrom = None,
    retry_delays: options.RetryDelays = None,
    raw: Annotated[bool, typer.Option("--raw", help="Send the bare body, with no envelope.")] = False,
    delivery_policy: Policy = None,
    dlq: Dlq = None,
    headers: Headers = None,
    secret: Secret = None,
    events_topic: EventsTopic = None,
    routes: Routes = None,
    as_json: AsJson = False,
    event_types: options.EventTypes = None,
    confirm_by: ConfirmBy = None,
    portal: Portal = None,
) -> None:
    """Subscribe an endpoint to a topic, or create a pull subscription."""
    client = connect(ctx)
    subscribed = client.subscribe(
        names.topic(client, topic).id,
        endpoint,
        external_id=name,
        filter_policy=values.json_object(filter_policy, "--filter"),
        filter_scope=filter_scope,
        start_from=values.position(start_from, "--from") if start_from else None,
        delivery_policy=values.delivery_policy(delivery_policy, retry_delays, raw=raw or None),
        redrive_policy={"dlq": dlq} if dlq else None,
        headers=values.pairs(headers, "--header") or None,
        signing_secret=values.secret(secret),
        events_topic_id=names.topic_id(client, events_topic),
        route_ids=[names.route(client, route).id for route in routes] if routes else None,
        event_types=event_types or None,
        confirm_by=confirm_by,
        portal=portal,
    )
    _show_with_warnings(subscribed, as_json)
    if subscribed.created is False:
        tell("This subscription exists already, so nothing was created.")
    if subscribed.status != "PendingConfirmation" or as_json:
        return
    if subscribed.confirmation_requested is False:
        again = f"fanlog subscriptions request-confirmation {subscribed.id}"
        tell(f"It is not confirmed yet, and no new request was sent. To send one: {again}")
    else:
        tell(f"The endpoint {_until_confirmed(confirm_by)}.")


@app.command("list")
def list_(
    ctx: typer.Context,
    topic: Annotated[str | None, typer.Argument(help="Only this topic's, by name or id.")] = None,
    as_json: AsJson = False,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The start of a name, a host or a URL, in any case.")
    ] = None,
    health: Annotated[
        Literal["failing", "disabled", "paused", "pending"] | None,
        typer.Option(case_sensitive=False, help="Only these."),
    ] = None,
    expand: Annotated[bool, typer.Option("--expand", help="Add backlogs and waiting dead letters.")] = False,
    message_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Add what became of this message of the topic's.")
    ] = None,
) -> None:
    """List this account's subscriptions, or a topic's."""
    if message_id and (topic is None or search or health or expand):
        raise BadInput("--message-id takes a TOPIC, and none of --search, --health and --expand")
    client = connect(ctx)
    topic_id = names.topic_id(client, topic)
    columns = dict(_COLUMNS)
    if topic_id and (message_id := values.unquoted(message_id)):
        listed = client.list_deliveries(topic_id, message_id)
        columns["MESSAGE"] = lambda each: each.delivery and deliveries.in_brief(each.delivery)
    else:
        search = values.unquoted(search) or None
        listed = client.list_subscriptions(topic_id, search=search, health=health, expand=expand)
    if expand:
        columns["BACKLOG"] = lambda each: each.progress and each.progress.backlog
        columns["LETTERS WAITING"] = lambda each: each.progress and _letters_waiting(each.progress)
    none_yet = "No subscriptions yet. Create one: fanlog subscriptions create TOPIC URL"
    show_list(listed, columns, as_json, empty="No subscription matches." if search or health else none_yet)


@app.command()
def get(ctx: typer.Context, subscription: SubscriptionName, as_json: AsJson = False) -> None:
    """Show a subscription's settings, health and backlog."""
    client = connect(ctx)
    _show_with_warnings(client.get_subscription(names.subscription(client, subscription).id), as_json)


@app.command()
def update(
    ctx: typer.Context,
    subscription: SubscriptionName,
    filter_policy: options.Filter = None,
    no_filter: Annotated[bool, typer.Option("--no-filter", help="Remove the filter.")] = False,
    filter_scope: options.FilterScope = None,
    retry_delays: options.RetryDelays = None,
    delivery_policy: Policy = None,
    dlq: Dlq = None,
    headers: Headers = None,
    events_topic: EventsTopic = None,
    routes: Routes = None,
    as_json: AsJson = False,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Takes over once it confirms. The present URL cancels.")
    ] = None,
    event_types: options.EventTypes = None,
    all_event_types: Annotated[bool, typer.Option("--all-event-types", help="Take every type.")] = False,
    confirm_by: ConfirmBy = None,
    portal: Portal = None,
    if_revision: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Only if `get` would still show this revision.")
    ] = None,
) -> None:
    """Change a subscription's endpoint or policies. A header with an empty value is removed."""
    if all_event_types and event_types:
        raise BadInput("--event-type and --all-event-types contradict each other")
    if no_filter and filter_policy:
        raise BadInput("--filter and --no-filter contradict each other")
    client = connect(ctx)
    changes: dict[str, Any] = stated(
        filter_policy=values.json_object(filter_policy, "--filter"),
        filter_scope=filter_scope,
        delivery_policy=values.delivery_policy(delivery_policy, retry_delays),
        redrive_policy={"dlq": dlq} if dlq else None,
        headers={name: value or None for name, value in values.pairs(headers, "--header").items()} or None,
        events_topic_id=names.topic_id(client, events_topic),
        route_ids=[names.route(client, route).id for route in routes] if routes else None,
        endpoint=endpoint,
        event_types=event_types or None,
        confirm_by=confirm_by,
        portal=portal,
        if_revision=values.unquoted(if_revision),
    )
    if no_filter:
        changes["filter_policy"] = None
    if all_event_types:
        changes["event_types"] = None
    updated = client.update_subscription(names.subscription(client, subscription).id, **changes)
    _show_with_warnings(updated, as_json)
    if endpoint and updated.pending_endpoint and not as_json:
        tell(f"The new endpoint {_until_confirmed(updated.confirm_by)}.")


@app.command()
def confirm(
    ctx: typer.Context, url: Annotated[str, typer.Argument(help="The confirmUrl, or its token.")]
) -> None:
    """Confirm a subscription by hand."""
    tell(f"{connect(ctx).confirm(url)}.")


@app.command()
def request_confirmation(ctx: typer.Context, subscription: SubscriptionName) -> None:
    """Send a pending endpoint its confirmation request again."""
    client = connect(ctx)
    found = names.subscription(client, subscription)
    client.request_confirmation(found.id)
    tell(f"A confirmation request is on its way to {found.pending_endpoint or found.endpoint}.")


@app.command()
def pause(ctx: typer.Context, subscription: SubscriptionName, as_json: AsJson = False) -> None:
    """Stop delivering, and keep collecting."""
    client = connect(ctx)
    show(client.pause(names.subscription(client, subscription).id), as_json)


@app.command()
def resume(ctx: typer.Context, subscription: SubscriptionName, as_json: AsJson = False) -> None:
    """Deliver again after a pause, or after it was disabled."""
    client = connect(ctx)
    show(client.resume(names.subscription(client, subscription).id), as_json)


@app.command()
def seek(
    ctx: typer.Context,
    subscription: SubscriptionName,
    position: Annotated[str, typer.Argument(help=f"One of: {options.POSITIONS}.")],
) -> None:
    """Move a pull subscription, or a paused FIFO one, within the log."""
    client = connect(ctx)
    client.seek(names.subscription(client, subscription).id, values.position(position, "position"))
    tell(f"Moved to {position}.")


@app.command("secret")
def get_secret(ctx: typer.Context, subscription: SubscriptionName, as_json: AsJson = False) -> None:
    """Show the signing secret."""
    client = connect(ctx)
    show({"signingSecret": client.get_secret(names.subscription(client, subscription).id)}, as_json)


@app.command()
def rotate_secret(
    ctx: typer.Context,
    subscription: SubscriptionName,
    secret: Secret = None,
    as_json: AsJson = False,
    expire_old: Annotated[
        bool, typer.Option("--expire-old", help="Stop signing with the old secrets now, as after a leak.")
    ] = False,
) -> None:
    """Replace the signing secret. The old one also signs for 24 hours."""
    client = connect(ctx)
    subscription_id = names.subscription(client, subscription).id
    rotated = client.rotate_secret(subscription_id, values.secret(secret), expire_old=expire_old)
    show({"signingSecret": rotated}, as_json)


@app.command("test-filter")
def try_filter(
    ctx: typer.Context,
    policy: Annotated[str, typer.Argument(help="A filter policy as JSON, or @FILE.")],
    attributes: options.Attributes = None,
    body: Annotated[str, typer.Option(help="The message's body, for --filter-scope body.")] = "",
    filter_scope: options.FilterScope = None,
    as_json: AsJson = False,
) -> None:
    """Try a filter on a message. If it does not match, says why and exits with 1."""
    verdict = connect(ctx).explain_filter(
        values.json_object(policy, "policy") or {},
        body=body,
        attributes=values.attributes(attributes) or None,
        filter_scope=filter_scope,
    )
    show({"match": True} if verdict.match else verdict, as_json)
    raise typer.Exit(0 if verdict.match else ExitCode.FAILED)


@app.command()
def delete(ctx: typer.Context, subscription: SubscriptionName, yes: options.Yes = False) -> None:
    """Delete a subscription, with its backlog."""
    client = connect(ctx)
    found = names.subscription(client, subscription)
    if not yes:
        typer.confirm(f"Delete {found.id}, with its backlog?", abort=True, err=True)
    client.unsubscribe(found.id)
    tell(f"Deleted {found.id}.")


def _letters_waiting(progress: "fanlog.Progress") -> str:
    return at_least(progress.dead_letters_waiting, progress.dead_letters_waiting_capped)


def _until_confirmed(confirm_by: str | None) -> str:
    if confirm_by == "reply":
        return "is sent a confirmation request, and gets no messages until it answers that with a 2xx"
    return "is sent a confirmUrl, and gets no messages until that is fetched"


def _show_with_warnings(subscription: "fanlog.Subscription | fanlog.Subscribed", as_json: bool) -> None:
    show(subscription if as_json else msgspec.structs.replace(subscription, warnings=()), as_json)
    for warning in subscription.warnings:
        tell(f"Warning: {warning}")
