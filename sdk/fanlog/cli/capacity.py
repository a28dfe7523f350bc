"""`fanlog capacity`."""

import json
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Column, Table

from fanlog.cli.options import AsJson
from fanlog.cli.output import counted, print_json

if TYPE_CHECKING:
    from fanlog.capacity.model import Capacity, Limit

MAX_RATE = 10_000_000
CAVEAT = (
    "This is a model, not a result: arithmetic on measured calls, bytes and CPU, with assumed AWS latencies "
    "and list prices. Messages are 700 bytes, spread evenly over standard topics; endpoints take 100 ms."
)


def capacity(
    publishes: Annotated[int, typer.Option(min=1, max=MAX_RATE, help="Messages a second.")] = 150_000,
    deliveries: Annotated[int, typer.Option(min=0, max=MAX_RATE, help="Webhooks a second.")] = 600_000,
    receipts: Annotated[int, typer.Option(min=0, max=MAX_RATE, help="Receipts a second.")] = 25_000,
    receipt_burst: Annotated[
        int | None, typer.Option(min=0, max=MAX_RATE, help="Their peak; four times the rate by default.")
    ] = None,
    topics: Annotated[int, typer.Option(min=1, max=1_000_000, help="Topics that share the load.")] = 10,
    batch: Annotated[int, typer.Option(min=1, max=10, help="Messages in a publish call.")] = 1,
    as_json: AsJson = False,
    idle_subscriptions: Annotated[
        int, typer.Option(min=0, max=10_000_000, help="Further, mostly idle subscriptions, two to a topic.")
    ] = 0,
    idle_messages: Annotated[
        int, typer.Option(min=0, max=250_000, help="Messages a month for each of those.")
    ] = 500,
    texts: Annotated[
        int, typer.Option(min=0, max=MAX_RATE, help="Texts a second that the busiest route sends.")
    ] = 100,
) -> None:
    """Model what a load needs and costs on AWS."""
    from fanlog.capacity.flows import Load
    from fanlog.capacity.model import plan

    burst = 4 * receipts if receipt_burst is None else receipt_burst
    planned = plan(
        Load(publishes, deliveries, receipts, burst, topics, batch, idle_subscriptions, idle_messages, texts)
    )
    if as_json:
        return print_json({"note": CAVEAT, "capacity": planned})
    print(CAVEAT)
    _show_sizes(planned)
    _show_settings(planned)
    _show_ack_budget(planned)
    return _show_cost(planned)


def _show_sizes(planned: "Capacity") -> None:
    _section(("Function", "Concurrency"), (row for row in planned.concurrency.items() if row[1]))
    _section(("Function", "Messages of a topic in a batch"), planned.batches.items())
    units = ((name, table["reads"], table["writes"]) for name, table in planned.tables.items())
    _section(("Table", "Read units/s", "Write units/s"), units)
    used = (key for key in planned.hot_keys if key.needed)
    _section(("Hottest keys", "Load", "Ceiling", "Unit", "Used"), map(_hot_key, used))


def _show_settings(planned: "Capacity") -> None:
    quotas = [(quota.name, quota.needed, quota.ceiling, quota.unit) for quota in planned.quotas_to_raise]
    _section(("Quotas to raise", "To", "From", "Unit"), quotas or [("none",)])
    print("\nStack options to set")
    if not planned.stack_options:
        print("none")
    for name, value in planned.stack_options.items():
        print(f"-c '{name}={json.dumps(value, separators=(',', ':'))}'")
    print(
        f"Give each topic {counted(planned.topic_partitions, 'partition')}, "
        f"and each subscription a maxConcurrency of {planned.max_concurrency:,}."
    )


def _show_ack_budget(planned: "Capacity") -> None:
    from fanlog.capacity.model import ACK_TARGET_MS

    budget = planned.ack_budget_ms
    _section(
        ("Receipt ack", "ms"), [*budget.items(), (f"in all, against {ACK_TARGET_MS}", sum(budget.values()))]
    )
    print(f"A cold start adds {planned.cold_start_ms:,.0f} ms, so a burst needs provisioned concurrency.")


def _show_cost(planned: "Capacity") -> None:
    from fanlog.capacity.sleeping import standing

    whole = sum(planned.monthly_cost.values())
    lines = [(meter.replace("_", " "), dollars) for meter, dollars in planned.monthly_cost.items()]
    sums = [
        ("in all", whole),
        ("without receipts", whole - planned.receipts_monthly_cost),
        ("SNS, which has no log or receipts", planned.sns_monthly_cost),
    ]
    _section(("Cost", "$ a month"), [*sorted(filter(itemgetter(1), lines), key=lambda line: -line[1]), *sums])
    if planned.monthly_cost["idle_subscriptions"]:
        parts = planned.idle_subscriptions_monthly_cost
        alone = ("in a stack of their own", sum(parts.values()) + standing())
        _section(("Of the idle subscriptions", "$ a month"), [*parts.items(), alone])
    print("Left out: data transfer, backups, warm throughput, provisioned concurrency, retries and ledgers.")


def _hot_key(key: "Limit") -> Sequence[str | float]:
    return (
        key.name,
        key.needed,
        key.ceiling,
        key.unit,
        f"{key.share:.0%}" + (" TOO HOT" if key.share > 1 else ""),
    )


def _section(headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    columns = (Column(text, justify="right" if n else "left") for n, text in enumerate(headings))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in row))
    print()
    Console().print(table)
