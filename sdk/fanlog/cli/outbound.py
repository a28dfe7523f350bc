"""`fanlog outbound`."""

from collections.abc import Callable
from typing import Annotated

import msgspec
import typer

import fanlog
from fanlog.cli import names, values
from fanlog.cli.failures import BadInput
from fanlog.cli.names import connect
from fanlog.cli.options import AsCsv, AsJson, OnlyRoute, RouteName, TableLimit, Yes
from fanlog.cli.output import TABLE_ROWS, limited, print_json, show, show_list, tell
from fanlog.cli.spreadsheet import phone_cell, print_csv, require_one_format

app = typer.Typer(name="outbound", help="Follow a text or an email to its recipient.", no_args_is_help=True)

OutboundName = Annotated[str, typer.Argument(help="An outbound's id or client reference.")]

_Columns = dict[str, Callable[["fanlog.Outbound"], object]]
_COLUMNS: _Columns = {
    "ID": lambda each: each.id,
    "RECIPIENT": lambda each: each.recipient,
    "STATE": lambda each: each.state + (" (conflict)" if each.conflict else ""),
    "REASON": lambda each: each.reason,
}
_SEARCH_COLUMNS: _Columns = {
    **_COLUMNS,
    "CREATED": lambda each: each.created_at,
    "REFERENCE": lambda each: each.client_ref,
}
_CSV_COLUMNS: _Columns = {
    "outboundId": lambda each: each.id,
    "routeId": lambda each: each.route_id,
    "clientRef": lambda each: each.client_ref,
    "recipient": lambda each: phone_cell(each.recipient),
    "state": lambda each: each.state,
    "reason": lambda each: each.reason,
    "providerCode": lambda each: each.provider_code,
    "conflict": lambda each: each.conflict,
    "createdAt": lambda each: each.created_at,
    "updatedAt": lambda each: each.updated_at,
}


@app.command()
def register(
    ctx: typer.Context,
    route: RouteName,
    refs: Annotated[
        list[str] | None, typer.Option("--ref", help="The provider's id for it. Repeat for each part.")
    ] = None,
    recipient: Annotated[str | None, typer.Option(help="A phone number or an email address.")] = None,
    client_ref: Annotated[str | None, typer.Option(help="Your own name for it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Register a message that you send yourself, so that its receipts find it."""
    client = connect(ctx)
    registered = client.register_outbound(
        names.route(client, route).id, provider_refs=refs or None, recipient=recipient, client_ref=client_ref
    )
    show(registered, as_json)


@app.command()
def set_refs(
    ctx: typer.Context,
    outbound: OutboundName,
    refs: Annotated[list[str], typer.Argument(help="The provider's id for each part.")],
    as_json: AsJson = False,
) -> None:
    """Add the provider's references to an outbound registered before it was sent."""
    client = connect(ctx)
    show(client.set_provider_refs(names.outbound(client, outbound).id, refs), as_json)


@app.command()
def get(ctx: typer.Context, outbound: OutboundName, as_json: AsJson = False) -> None:
    """Show an outbound's state and its ledger."""
    found = names.outbound(connect(ctx), outbound)
    if as_json:
        return print_json(found)
    show(msgspec.structs.replace(found, ledger=()), as_json)
    print()
    return show_list(
        found.ledger,
        {
            "AT": lambda entry: entry.at,
            "STATUS": lambda entry: entry.status,
            "SOURCE": lambda entry: entry.source,
            "CODE": lambda entry: entry.provider_code,
            "REASON": lambda entry: entry.reason,
        },
        as_json,
        empty="The ledger is empty.",
    )


@app.command("list")
def list_(
    ctx: typer.Context,
    client_ref: Annotated[
        str | None, typer.Argument(help="Your own name; for an sms subscription, the message id.")
    ] = None,
    recipient: Annotated[str | None, typer.Option(help="Only to this number or email address.")] = None,
    route: OnlyRoute = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Created since a time, or an age such as 2h.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Created before this.")] = None,
    limit: TableLimit = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List outbounds by client reference, recipient or route.

    With a client reference, all are shown. Without one, the newest come first.
    """
    require_one_format(as_csv, as_json)
    if not (client_ref or recipient or route):
        raise BadInput("Give a client reference, --recipient or --route")
    start = None if since is None else values.moment(since, "--from")
    end = None if until is None else values.moment(until, "--until")
    if start and end and start >= end:
        raise BadInput("--from must be earlier than --until")
    if limit is None:
        limit = 0 if client_ref or as_csv or as_json else TABLE_ROWS
    client = connect(ctx)
    route_id = None if route is None else names.route_id(client, route)
    listing = client.list_outbound(client_ref, recipient=recipient, route_id=route_id, since=start, until=end)
    found = limited(listing, limit)
    if not listing.complete:
        tell("This list is incomplete: the stack is still indexing earlier outbounds.", style="yellow")
    if as_csv:
        return print_csv(found, _CSV_COLUMNS)
    narrowed = recipient or route or start or end
    empty = "No outbound matches." if narrowed else f"No outbound has the reference {client_ref!r}."
    return show_list(found, _COLUMNS if client_ref else _SEARCH_COLUMNS, as_json, empty=empty)


@app.command()
def delete(ctx: typer.Context, outbound: OutboundName, yes: Yes = False) -> None:
    """Erase an outbound and its ledger. A text that is still queued is not sent."""
    client = connect(ctx)
    found = names.outbound(client, outbound)
    if not yes:
        typer.confirm(f"Erase {found.id} and its ledger?", abort=True, err=True)
    client.delete_outbound(found.id)
    tell(f"Erased {found.id}.")
