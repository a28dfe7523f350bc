"""`fanlog routes`."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import fanlog
from fanlog.cli import jobs, names, route_report, values
from fanlog.cli.failures import BadInput
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, Limit, Order, RouteName, Wait, Yes
from fanlog.cli.output import print_json, shortened, show, show_list, tell, timestamp
from fanlog.records import stated

if TYPE_CHECKING:
    from fanlog.client.receipt_records import Breaker, QualityWindow

app = typer.Typer(name="routes", help="Take in a carrier's delivery receipts.", no_args_is_help=True)

Provider = Literal["twilio", "vonage", "whatsapp", "sendgrid", "smpp", "generic"]
Secret = Annotated[
    str | None, typer.Option(help="What verifies the provider's signature; or @FILE; or - for stdin.")
]
Allowlist = Annotated[
    str | None, typer.Option(metavar="CIDRS", help="Admit only these address ranges, with commas; or none.")
]
UrlToken = Annotated[bool | None, typer.Option(help="Put a secret in the receipt URL.", show_default=False)]
StatusTopic = Annotated[str | None, typer.Option(metavar="TOPIC", help="Receives each change of state.")]
Deadline = Annotated[
    str | None, typer.Option(metavar="DURATION", help="With no conclusive receipt by then: `unknown`.")
]
Send = Annotated[
    str | None, typer.Option(metavar="JSON", help="Credentials and sender, to send texts; or @FILE.")
]
Settings = Annotated[str | None, typer.Option(metavar="JSON", help="The provider's own fields; or @FILE.")]
InboundTopic = Annotated[str | None, typer.Option(metavar="TOPIC", help="Receives each inbound text.")]
RetentionDays = Annotated[
    int | None, typer.Option(min=1, metavar="DAYS", help="Erase its outbounds when they are this old.")
]


@app.command()
def create(
    ctx: typer.Context,
    name: str,
    provider: Annotated[Provider, typer.Option(help="Whose format the receipts are in.")],
    secret: Secret = None,
    allowlist: Allowlist = None,
    url_token: UrlToken = None,
    status_topic: StatusTopic = None,
    deadline: Deadline = None,
    send: Send = None,
    settings: Settings = None,
    inbound_topic: InboundTopic = None,
    retention_days: RetentionDays = None,
    as_json: AsJson = False,
) -> None:
    """Create a route, and print the URL to give the provider."""
    fields = _fields(ctx, secret, allowlist, url_token, status_topic, deadline, send, settings)
    fields |= _inbound_and_retention(ctx, inbound_topic, retention_days)
    show(connect(ctx).create_route(name, provider, **fields), as_json)
    if not (secret or fields.get("allowlist") or url_token):
        tell("It admits nothing until it has a --secret, an --allowlist or a --url-token.", style="yellow")


@app.command("list")
def list_(
    ctx: typer.Context,
    as_json: AsJson = False,
    expand: Annotated[bool, typer.Option("--expand", help="Add the last day's quality.")] = False,
) -> None:
    """List this account's routes."""
    columns: dict[str, Callable[[fanlog.Route], object]] = {
        "NAME": lambda route: route.name,
        "ID": lambda route: route.id,
        "PROVIDER": lambda route: route.provider,
        "STATUS TOPIC": lambda route: route.status_topic_id,
    }
    if expand:
        columns["DELIVERED"] = lambda route: route.quality and _delivered(route.quality)
        columns["QUARANTINED"] = lambda route: route.quality and _quarantined(route.quality)
    show_list(
        connect(ctx).list_routes(expand=expand),
        columns,
        as_json,
        empty="No routes yet. Create one: fanlog routes create NAME --provider twilio",
    )


@app.command()
def get(ctx: typer.Context, route: RouteName, as_json: AsJson = False) -> None:
    """Show a route's settings."""
    show(names.route(connect(ctx), route), as_json)


@app.command()
def update(
    ctx: typer.Context,
    route: RouteName,
    secret: Secret = None,
    allowlist: Allowlist = None,
    url_token: UrlToken = None,
    status_topic: StatusTopic = None,
    deadline: Deadline = None,
    send: Send = None,
    settings: Settings = None,
    inbound_topic: InboundTopic = None,
    no_inbound_topic: Annotated[
        bool, typer.Option("--no-inbound-topic", help="Publish inbound texts to no topic.")
    ] = False,
    retention_days: RetentionDays = None,
    no_retention_limit: Annotated[
        bool, typer.Option("--no-retention-limit", help="Keep its outbounds, however old.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Change a route's settings."""
    if no_inbound_topic and inbound_topic is not None:
        raise BadInput("Give --inbound-topic or --no-inbound-topic, not both")
    if no_retention_limit and retention_days is not None:
        raise BadInput("Give --retention-days or --no-retention-limit, not both")
    client = connect(ctx)
    fields = _fields(ctx, secret, allowlist, url_token, status_topic, deadline, send, settings)
    fields |= _inbound_and_retention(ctx, inbound_topic, retention_days)
    if no_inbound_topic:
        fields["inbound_topic_id"] = None
    if no_retention_limit:
        fields["outbound_retention_days"] = None
    show(client.update_route(names.route(client, route).id, **fields), as_json)


@app.command()
def quality(ctx: typer.Context, route: RouteName, as_json: AsJson = False) -> None:
    """Show how well a route has been delivering."""
    client = connect(ctx)
    found = client.get_route_quality(names.route(client, route).id)
    if as_json:
        return print_json(found)
    show_list(
        found.windows,
        {
            "LAST": lambda window: f"{window.seconds // 60} min",
            "RECEIPTS": lambda window: window.receipts,
            "DELIVERED": _delivered,
            "UNKNOWN": lambda window: _share(window.unknown, window.concluded),
            "QUARANTINED": _quarantined,
            "P50 (S)": lambda window: window.time_to_delivery_seconds.p50,
            "P95 (S)": lambda window: window.time_to_delivery_seconds.p95,
            "REFUSED": lambda window: window.refused,
            "UNCERTAIN": lambda window: window.uncertain,
            "THROTTLED": lambda window: window.throttled,
        },
        as_json,
        empty="No figures yet.",
    )
    if found.breaker:
        print(f"\nBreaker: {_breaker_state(found.breaker)}")
    return None


app.command()(route_report.report)


@app.command()
def quarantine(
    ctx: typer.Context,
    route: RouteName,
    limit: Limit = 100,
    as_json: AsJson = False,
    order: Order = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Any part of the provider's reference, in any case.")
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Print only how many there are.")] = False,
) -> None:
    """List the receipts that could not be applied, and why."""
    if count and search:
        raise BadInput("--count counts the whole quarantine, so it does not go with --search")
    client = connect(ctx)
    route_id = names.route(client, route).id
    if count:
        held = client.count_quarantine(route_id)
        return print_json({"count": held} if as_json else held)
    listed = client.list_quarantine(route_id, order=order, search=values.unquoted(search))
    return show_list(
        itertools.islice(listed, limit or None),
        {
            "RECEIVED": lambda receipt: receipt.received_at,
            "REASON": lambda receipt: receipt.reason,
            "REFERENCE": lambda receipt: receipt.provider_ref,
            "RAW": lambda receipt: shortened(receipt.raw),
        },
        as_json,
        empty="No receipt matches." if search else "Nothing is in quarantine.",
    )


@app.command()
def retry(ctx: typer.Context, route: RouteName, wait: Wait = True, as_json: AsJson = False) -> None:
    """Try a route's quarantined receipts again."""
    client = connect(ctx)
    jobs.follow(client, client.retry_quarantine(names.route(client, route).id).id, wait=wait, as_json=as_json)


@app.command()
def delete(ctx: typer.Context, route: RouteName, yes: Yes = False) -> None:
    """Delete a route. Its receipt URL stops working."""
    client = connect(ctx)
    found = names.route(client, route)
    if not yes:
        typer.confirm(f"Delete {found.id}? Its receipt URL stops working.", abort=True, err=True)
    client.delete_route(found.id)
    tell(f"Deleted {found.name}.")


def _breaker_state(breaker: "Breaker") -> str:
    if breaker.next_probe_at is None:
        return breaker.state
    return f"{breaker.state}. The next text from {timestamp(breaker.next_probe_at)} probes the route."


def _delivered(window: "QualityWindow") -> str | None:
    return _share(window.delivered, window.concluded)


def _quarantined(window: "QualityWindow") -> str | None:
    return _share(window.quarantined, window.receipts)


def _share(part: int, whole: int) -> str | None:
    return f"{part / whole:.1%} ({part} of {whole})" if whole else None


def _inbound_and_retention(ctx: typer.Context, topic: str | None, days: int | None) -> dict[str, Any]:
    return stated(inbound_topic_id=names.topic_id(connect(ctx), topic), outbound_retention_days=days)


def _fields(
    ctx: typer.Context,
    secret: str | None,
    allowlist: str | None,
    url_token: bool | None,
    status_topic: str | None,
    deadline: str | None,
    send: str | None,
    settings: str | None,
) -> dict[str, Any]:
    return stated(
        secret=values.secret(secret),
        allowlist=None if allowlist is None else values.listed(allowlist),
        url_token=url_token,
        status_topic_id=names.topic_id(connect(ctx), status_topic),
        receipt_deadline_seconds=None if deadline is None else values.seconds(deadline, "--deadline"),
        send=values.json_object(send, "--send"),
        settings=values.json_object(settings, "--settings"),
    )
