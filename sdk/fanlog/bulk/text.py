"""A file's bytes as text, however it was saved."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from fanlog.errors import BadFile

MAX_RECORD_CHARACTERS = 2_000_000
"""Room for the largest message even when every character of it is escaped."""

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive. Save or export it as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook. Save or export it as CSV",
    b"\x1f\x8b": "compressed. Pipe it in: zcat FILE | fanlog publish TOPIC --file -",
}
_UNDECODED = re.compile("[\ud800-\udfff]")


class Entry(NamedTuple):
    """One JSON value or CSV row, and the line it starts on."""

    line: int
    value: object


def read_text(file: IO[bytes], encoding: str | None = None) -> Iterator[str]:
    """The file from its start, line by line, with every line end as `\\n`. A huge line comes in pieces."""
    file.seek(0)
    encoding = _encoding_of(file.read(64), encoding)
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
    line, at_start = 1, True
    try:
        while piece := text.readline(MAX_RECORD_CHARACTERS):
            if _UNDECODED.search(piece):
                raise BadFile(line, _not_encoded_as(encoding))
            # Files joined end to end keep each one's byte-order mark, and old DOS tools end with Ctrl-Z.
            if at_start:
                piece = "" if piece == "\x1a" else piece.lstrip("\ufeff")
            yield piece
            at_start = piece.endswith("\n")
            line += at_start
    except UnicodeError as error:
        raise BadFile(line, f"from here on, {_not_encoded_as(encoding)}") from error
    finally:
        if not file.closed:
            text.detach()  # Or collecting the wrapper would close the file.


def _encoding_of(start: bytes, stated: str | None) -> str:
    for magic, advice in _NOT_TEXT.items():
        if start.startswith(magic):
            raise BadFile(1, f"this file is {advice}")
    if (marked := json.detect_encoding(start)) in ("utf-8-sig", "utf-16", "utf-32"):
        return marked.removesuffix("-sig")
    # With no byte-order mark it judges by the first character alone, which in a CSV file need not be Latin.
    even, odd = start[::2].count(0), start[1::2].count(0)
    utf16 = "utf-16-le" if odd > even else "utf-16-be"
    return stated or (utf16 if max(even, odd) > len(start) / 8 else "utf-8")


def _not_encoded_as(encoding: str) -> str:
    return (
        f"the text is not {encoding.upper()}. Name its encoding with --encoding "
        "(cp1252 for Excel in Western languages), or save it as UTF-8"
    )
