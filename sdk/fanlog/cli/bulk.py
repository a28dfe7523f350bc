"""`fanlog publish --file`: check the whole file, send it, and account for every message."""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import typer

from fanlog.bulk.drafts import Layout, Located, read_drafts
from fanlog.bulk.upload import Upload
from fanlog.cli import names
from fanlog.cli.failures import BadInput, exit_code, explain, termination_as_interrupt
from fanlog.cli.output import counted, print_json, progress_bar, tell
from fanlog.client import Client
from fanlog.errors import BadFile, FanlogError


def preview(path: str, layout: Layout, skip: int) -> None:
    with _opened(path) as file:
        _checked_count(read_drafts(file, layout, tell), None, skip)
        for message in itertools.islice(read_drafts(file, layout), skip, None):
            print_json(message.draft.to_json())


def publish(client: Client, topic_name: str, path: str, layout: Layout, skip: int, as_json: bool) -> None:
    topic = names.topic(client, topic_name)
    upload = Upload(client, topic.id)
    with _opened(path) as file:
        total = _checked_count(read_drafts(file, layout, tell), topic.type, skip)
        try:
            with progress_bar("Publishing") as update, termination_as_interrupt():
                messages = itertools.islice(read_drafts(file, layout), skip, None)
                upload.run(messages, lambda published: update(skip + published, total))
        except (FanlogError, OSError, KeyboardInterrupt) as error:
            explain(error)
            _account_for(upload, error, skip, total, as_json)
            raise typer.Exit(exit_code(error)) from error
    if as_json:
        duplicates = {"duplicates": upload.duplicates} if upload.duplicates else {}
        print_json({"published": upload.published, "skipped": skip, "total": total, **duplicates})
    elif upload.duplicates:
        # How many are new is not known: an attempt whose reply was lost may have stored them.
        print(f"Sent {counted(upload.published, 'message')} to {topic.name}.")
        tell(
            f"{upload.duplicates:,} of them repeated a deduplication id, and each id is stored once. "
            "The first sending may have been this command's own, if it had to retry."
        )
    else:
        print(f"Published {counted(upload.published, 'message')} to {topic.name}.")


def _checked_count(messages: Iterator[Located], topic_type: str | None, skip: int) -> int:
    """A first pass, so that a bad line near the end stops the file before any of it is published."""
    count = 0
    try:
        for line, draft in messages:
            if topic_type == "fifo" and not draft.group_id:
                raise BadFile(line, "a FIFO topic needs a group. Use --group or --group-from")
            if topic_type == "standard" and (draft.group_id or draft.deduplication_id):
                raise BadFile(line, "only a FIFO topic takes a group or a deduplication id")
            count += 1
    except BadFile as error:
        raise BadInput(f"{error}. Nothing was published.") from error
    if not count:
        raise BadInput("The file holds no messages. In a CSV file, the first row names the columns.")
    if skip > count:
        raise BadInput(f"--skip is {skip:,}, but the file holds {counted(count, 'message')}")
    return count


def _account_for(upload: Upload, error: BaseException, skip: int, total: int, as_json: bool) -> None:
    done = skip + upload.published
    in_doubt = upload.in_flight if getattr(error, "may_have_applied", True) else []
    through = f", through line {upload.last_line}" if upload.last_line else ""
    tell(f"Published {upload.published:,} of {counted(total - skip, 'message')}{through}.")
    if upload.in_flight:
        batch = (
            f"The next {len(upload.in_flight)} (lines {upload.in_flight[0].line}-{upload.in_flight[-1].line})"
        )
        tell(f"{batch} {'were either all published or none was' if in_doubt else 'were not published'}.")
    tell(f"To resume, repeat the command with --skip {done}")
    if in_doubt:
        tell(f"That may send them twice. If `fanlog tail` shows them, use --skip {done + len(in_doubt)}")
    if as_json:
        counts = {"published": upload.published, "skipped": skip, "total": total}
        print_json({**counts, "uncertain": len(in_doubt), "resumeWithSkip": done, "error": str(error)})


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    """A pipe is copied to a temporary file, because the input is read twice."""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror}") from error
        if path == "-" or not file.seekable():
            source, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, file)
        yield file
