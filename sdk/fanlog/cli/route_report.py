"""`fanlog routes report`."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Annotated

import typer

import fanlog
from fanlog.cli import names, values
from fanlog.cli.failures import BadInput
from fanlog.cli.names import connect
from fanlog.cli.options import AsCsv, AsJson, RouteName
from fanlog.cli.output import print_json, show_list, tell
from fanlog.cli.spreadsheet import print_csv, require_one_format

DEFAULT_DAYS = 30

_COLUMNS: dict[str, Callable[["fanlog.ReportDay"], object]] = {
    "date": lambda day: day.date.isoformat(),
    "country": lambda day: day.country,
    "total": lambda day: day.total,
    "delivered": lambda day: day.delivered,
    "failed": lambda day: day.failed,
    "unknown": lambda day: day.unknown,
    "pending": lambda day: day.pending,
}


def report(
    ctx: typer.Context,
    route: RouteName,
    since: Annotated[
        str | None,
        typer.Option("--from", metavar="DATE", help="The first day, or an age such as 7d. Default: 30 days."),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day. Default: today.")] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Count a route's outbounds by UTC day and by country."""
    require_one_format(as_csv, as_json)
    first, last = _period(since, until)
    client = connect(ctx)
    found = client.get_route_report(names.route_id(client, route), first, last)
    if not found.complete:
        tell("This report is incomplete: the stack is still counting earlier outbounds.", style="yellow")
    if as_json:
        return print_json(found)
    if as_csv:
        # So that the reports of several routes can go in one sheet.
        return print_csv(found.days, {"route": lambda _: route, **_COLUMNS})
    columns = {name.upper(): value_of for name, value_of in _COLUMNS.items()}
    return show_list(found.days, columns, as_json, empty=f"No outbounds from {first} to {last}.")


def _period(since: str | None, until: str | None) -> tuple[date, date]:
    last = datetime.now(UTC).date() if until is None else values.day(until, "--until")
    if since is None:
        return date.fromordinal(max(1, last.toordinal() - DEFAULT_DAYS + 1)), last
    if (first := values.day(since, "--from")) > last:
        raise BadInput(f"--from must not be later than the last day, {last}")
    return first, last
