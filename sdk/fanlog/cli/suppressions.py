"""`fanlog suppressions`."""

from collections.abc import Callable
from typing import Annotated

import typer

import fanlog
from fanlog.cli.failures import BadInput, explain
from fanlog.cli.names import connect
from fanlog.cli.options import AsCsv, AsJson, TableLimit
from fanlog.cli.output import TABLE_ROWS, counted, limited, show, show_list, tell
from fanlog.cli.spreadsheet import print_csv, require_one_format
from fanlog.errors import Invalid, NotFound

app = typer.Typer(name="suppressions", help="The numbers that get no texts.", no_args_is_help=True)

Number = Annotated[str, typer.Argument(help="With its country code, and with or without +.")]

_COLUMNS: dict[str, Callable[["fanlog.Suppression"], object]] = {
    "NUMBER": lambda entry: entry.number,
    "SOURCE": lambda entry: entry.source,
    "ROUTE": lambda entry: entry.route_id,
    "SINCE": lambda entry: entry.created_at,
}
_CSV_COLUMNS = dict(zip(("number", "source", "routeId", "createdAt"), _COLUMNS.values(), strict=True))


@app.command("list")
def list_(
    ctx: typer.Context, limit: TableLimit = None, as_csv: AsCsv = False, as_json: AsJson = False
) -> None:
    """List the suppressed numbers, and how each came to be so."""
    require_one_format(as_csv, as_json)
    if limit is None:
        limit = 0 if as_csv or as_json else TABLE_ROWS
    entries = limited(connect(ctx).list_suppressions(), limit)
    if as_csv:
        return print_csv(entries, _CSV_COLUMNS)
    return show_list(entries, _COLUMNS, as_json, empty="No number is suppressed.")


@app.command()
def add(
    ctx: typer.Context,
    numbers: Annotated[list[str], typer.Argument(help="Each with its country code, and with or without +.")],
    as_json: AsJson = False,
) -> None:
    """Suppress numbers. No START from them lifts this."""
    client, added = connect(ctx), []
    for number in numbers:
        try:
            added.append(client.put_suppression(number))
        except (Invalid, NotFound) as error:
            # One mistyped number must not leave those after it open to texts.
            explain(error)
    show_list(added, _COLUMNS, as_json, empty="No number was added.")
    if refused := len(numbers) - len(added):
        raise BadInput(f"{counted(refused, 'number')} of {len(numbers):,} could not be added")


@app.command()
def get(ctx: typer.Context, number: Number, as_json: AsJson = False) -> None:
    """Show a number's entry. Exits with 4 if it is not suppressed."""
    show(connect(ctx).get_suppression(number), as_json)


@app.command()
def remove(ctx: typer.Context, number: Number) -> None:
    """Take a number off the list. A carrier's own block is not lifted."""
    connect(ctx).delete_suppression(number)
    tell(f"{number} is off the list.")
