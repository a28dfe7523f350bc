"""`fanlog admin receipts`."""

from typing import Annotated

import typer

from fanlog.cli import values
from fanlog.cli.admin import GapEnd, GapStart
from fanlog.cli.admin_target import deployed
from fanlog.cli.failures import Missing
from fanlog.cli.output import counted, tell

app = typer.Typer(name="receipts", help="Repair the receipts chain.", no_args_is_help=True)


@app.command()
def rebuild(
    ctx: typer.Context,
    outbound_ids: Annotated[list[str] | None, typer.Argument(help="Without any, all: a scan.")] = None,
) -> None:
    """Make outbounds' states equal to the fold of their ledgers. It is safe beside live traffic."""
    checked = repaired = 0
    with deployed(ctx) as stack:
        store = stack.outbound
        for outbound_id in outbound_ids or store.all_ids():
            differed = store.rebuild(outbound_id)
            if differed is None:
                raise Missing(f"there is no outbound {outbound_id}")
            checked += 1
            repaired += differed
    tell(f"Checked {counted(checked, 'outbound')}, and rebuilt {repaired:,}.")


@app.command()
def refold(ctx: typer.Context, start: GapStart, end: GapEnd) -> None:
    """Fold the receipts that were admitted while the stream went unread. A repeat changes nothing."""
    first, last = values.window(start, end)
    with deployed(ctx) as stack:
        sent = stack.admissions.resend(first, last)
    tell(f"Sent {counted(sent, 'receipt')} to be folded.")
