"""Results go to standard output, as tables or JSON. Remarks and progress go to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from fanlog.records import Carried

T = TypeVar("T")

# A body is someone else's text, and must not be able to steer the terminal.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 10_000
TABLE_ROWS = 100


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def tell(text: str, *, style: str = "") -> None:
    Console(stderr=True).print(Text(printable(text), style), soft_wrap=True)


def print_json(value: object) -> None:
    """One line, so that a stream of them is JSON Lines."""
    print(json.dumps(msgspec.to_builtins(value), separators=(",", ":")), flush=True)


def show(record: object, as_json: bool) -> None:
    """One record, a field to a line."""
    if as_json:
        return print_json(record)
    return _print(_fields(_flattened(msgspec.to_builtins(record, builtin_types=(datetime,)))))


def show_list(
    records: Iterable[T], columns: Mapping[str, Callable[[T], object]], as_json: bool, *, empty: str
) -> None:
    listed = list(records)
    if as_json:
        return print_json(listed)
    if not listed:
        return tell(empty)
    rows = [[value_of(record) for value_of in columns.values()] for record in listed]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    console = _console()
    if console.measure(table, options=console.options.update_width(_PIPE_WIDTH)).maximum <= console.width:
        return _print(table)
    # Squeezed columns are hard to read, and an id that is cut or folded cannot be copied.
    for row in rows:
        _print(_fields(zip(columns, row, strict=True)))
        print()
    return None


def limited(records: Iterable[T], limit: int) -> list[T]:
    """The first `limit`, with a remark if there are more. 0 takes all."""
    first = list(islice(records, min(limit + 1, sys.maxsize) if limit else None))
    if 0 < limit < len(first):
        tell(f"There are more than these {limit:,}. --limit 0 shows all.", style="yellow")
        return first[:limit]
    return first


def show_message(message: "Carried", at: datetime, place: str, as_json: bool) -> None:
    """One line of a stream of messages."""
    if as_json:
        return print_json(message)
    line = Text.assemble((f"{_cell(at)}  {message.message_id}  {place}  ", "dim"))
    if labels := " ".join(filter(None, (message.event_type, message.client_ref))):
        line.append(printable(labels) + "  ", "green")
    if message.subject:
        line.append(printable(message.subject) + "  ", "bold")
    line.append(printable(("base64:" if message.body_encoding else "") + message.body))
    if message.attributes:
        line.append(f"  {_cell(message.attributes)}", "cyan")
    return Console().print(line, soft_wrap=True)


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def shortened(text: str | None, length: int = 60) -> str | None:
    return text if text is None or len(text) <= length else text[: length - 1] + "…"


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields `update(done, total)`. The bar is drawn only on a terminal."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_least(count: int, capped: bool) -> str:
    return f"{count}{'+' if capped else ''}"


def _console() -> Console:
    # In a pipe, a row stays one line, for grep and awk.
    return Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def _print(table: Table) -> None:
    console = _console()
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _fields(fields: Iterable[tuple[str, object]]) -> Table:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in fields:
        table.add_row(_cell(name), _cell(value))
    return table


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if isinstance(value, dict) and name not in ("filterPolicy", "attributes", "example", "schema"):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value not in (None, [], ()):
            yield prefix + name, value


def _cell(value: object) -> Text:
    if isinstance(value, datetime):
        return Text(timestamp(value))
    if value is None:
        return Text("-", "dim")
    if not isinstance(value, str):
        value = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
    return Text(printable(value))
