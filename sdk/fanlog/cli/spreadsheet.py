"""`--csv`: rows that a spreadsheet shows as they are, whoever wrote their text."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import TypeVar

from fanlog.cli.failures import BadInput
from fanlog.cli.output import printable, timestamp

T = TypeVar("T")

# Some spreadsheets trim a cell first, and in East Asian locales take the full-width signs for these too.
_FORMULA = re.compile(r"\s*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")
_PHONE = re.compile(r"[0-9 ()./-]+")
_TEXT_MARK = "'"


def require_one_format(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise BadInput("Give --csv or --json, not both")


def print_csv(records: Iterable[T], columns: Mapping[str, Callable[[T], object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(value_of(record)) for value_of in columns.values()] for record in records)


def phone_cell(recipient: str | None) -> str | None:
    """A number with no + would lose its leading zeros, or be shown as 1.56E+10."""
    return _TEXT_MARK + recipient if recipient and _PHONE.fullmatch(recipient) else recipient


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return timestamp(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        # Escaped too, since CSV is often printed to a terminal.
        return (_TEXT_MARK if _FORMULA.match(value) else "") + printable(value)
    return value
