"""`fanlog sms`."""

import uuid
from typing import Annotated, Literal

import typer

from fanlog.cli import names, values
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, Limit, OnlyRoute, RouteNames, Yes
from fanlog.cli.output import TABLE_ROWS, counted, limited, print_json, show_list, tell
from fanlog.errors import FanlogError

app = typer.Typer(name="sms", help="Send texts, and read the replies.", no_args_is_help=True)


@app.command()
def send(
    ctx: typer.Context,
    to: Annotated[str, typer.Argument(help="A number with + and its country code.")],
    body: Annotated[str, typer.Argument(help="The text; or @FILE; or - for stdin.")],
    routes: RouteNames,
    ttl: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Do not send it later than this: 20s to 10h.")
    ] = None,
    failover_on: Annotated[
        Literal["uncertain"] | None,
        typer.Option(help="Also try the next route after a timeout or a 5xx, at the risk of a second text."),
    ] = None,
    client_ref: Annotated[str | None, typer.Option(help="Your own name, to find it by.")] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="A repeat with this key within 24 hours sends nothing.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a text, and print its outbound's id."""
    text = values.text_body(body)
    ttl_seconds = None if ttl is None else values.seconds(ttl, "--ttl")
    client = connect(ctx)
    route_ids = [names.route_id(client, name) for name in routes]
    # Made up here and not by the client, so that it can be told to the user.
    key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
    try:
        accepted = client.send_sms(
            to,
            text,
            route_ids,
            client_ref=client_ref,
            idempotency_key=key,
            ttl_seconds=ttl_seconds,
            failover_on=failover_on,
        )
    except (FanlogError, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt) or error.may_have_applied:
            tell(f"To repeat this with no risk of a second text, give --idempotency-key {key}")
        raise
    if as_json:
        return print_json(accepted)
    print(accepted.id, flush=True)
    size = counted(accepted.segments, "segment")
    return tell(f"It is {accepted.state}, and has {size}. Follow it: fanlog outbound get {accepted.id}")


@app.command()
def inbound(
    ctx: typer.Context, route: OnlyRoute = None, limit: Limit = TABLE_ROWS, as_json: AsJson = False
) -> None:
    """List the texts that people have sent to your routes, newest first."""
    client = connect(ctx)
    route_id = None if route is None else names.route_id(client, route)
    show_list(
        limited(client.list_inbound(route_id=route_id), limit),
        {
            "RECEIVED": lambda text: text.received_at,
            "ID": lambda text: text.id,
            "FROM": lambda text: text.sender,
            "TO": lambda text: text.to,
            "KEYWORD": lambda text: text.keyword,
            "BODY": lambda text: (f"({text.part}/{text.parts}) " if text.part else "") + text.body,
        },
        as_json,
        empty="No inbound texts.",
    )


@app.command()
def delete_inbound(
    ctx: typer.Context,
    inbound_id: Annotated[str, typer.Argument(help="An id from `fanlog sms inbound`.")],
    yes: Yes = False,
) -> None:
    """Erase an inbound text. A number that it suppressed stays suppressed."""
    client = connect(ctx)
    if not yes:
        typer.confirm(f"Erase {inbound_id}?", abort=True, err=True)
    client.delete_inbound(inbound_id)
    tell(f"Erased {inbound_id}.")
