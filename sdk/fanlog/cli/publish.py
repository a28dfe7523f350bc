"""`fanlog publish`: one message, or a file of them."""

import codecs
import os
import sys
from contextlib import suppress
from typing import Annotated, Any, Literal

import typer

import fanlog
from fanlog.cli import names, values
from fanlog.cli.failures import BadInput
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, Attributes, EventType, TopicName
from fanlog.cli.output import print_json, tell


def _file_option(*flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, rich_help_panel="With --file", **settings)


def publish(
    ctx: typer.Context,
    topic: TopicName,
    body: Annotated[str | None, typer.Argument(help="The message, or - to read it from stdin.")] = None,
    attributes: Attributes = None,
    subject: Annotated[str | None, typer.Option(help="A short title.")] = None,
    group: Annotated[str | None, typer.Option(help="FIFO: the group whose order is kept.")] = None,
    dedup: Annotated[str | None, typer.Option(help="FIFO: repeats within 10 minutes are dropped.")] = None,
    as_json: AsJson = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the messages; publish none.")] = False,
    file: Annotated[
        str | None,
        _file_option("--file", "-f", metavar="PATH", help="JSON Lines, a JSON array or CSV; or -."),
    ] = None,
    shape: Annotated[
        Literal["bodies", "messages"] | None,
        _file_option("--as", help="What entries are. Default: messages if the first has `body`."),
    ] = None,
    attribute_fields: Annotated[
        list[str] | None,
        _file_option("--attribute-from", metavar="FIELD", help="Copy it to an attribute. Repeatable."),
    ] = None,
    number_fields: Annotated[
        list[str] | None, _file_option("--number", metavar="FIELD", help="Read it as a number. Repeatable.")
    ] = None,
    decimal_mark: Annotated[
        Literal[".", ","] | None, _file_option(help="For --number: 1,234.5 or 1.234,5.")
    ] = None,
    group_from: Annotated[str | None, _file_option(metavar="FIELD", help="FIFO: the group.")] = None,
    dedup_from: Annotated[
        str | None, _file_option(metavar="FIELD", help="FIFO: the deduplication id.")
    ] = None,
    skip: Annotated[int, _file_option(min=0, help="Leave out the first messages, to resume.")] = 0,
    file_format: Annotated[
        Literal["csv", "json", "jsonl"] | None, _file_option("--format", help="Default: by content.")
    ] = None,
    encoding: Annotated[str | None, _file_option(help="Such as cp1252. Unicode is recognised.")] = None,
    delimiter: Annotated[str | None, _file_option(help="CSV. Default: whichever of , ; | tab fits.")] = None,
    header_line: Annotated[int | None, _file_option(min=1, help="CSV. Default: below any title.")] = None,
    keep_case: Annotated[bool, _file_option("--keep-case", help="CSV: keep `Region`, not `region`.")] = False,
    event_type: EventType = None,
    client_ref: Annotated[str | None, typer.Option(help="Your own label, to find the message by.")] = None,
    event_type_from: Annotated[str | None, _file_option(metavar="FIELD", help="The event type.")] = None,
    client_ref_from: Annotated[
        str | None, _file_option(metavar="FIELD", help="The label to find it by.")
    ] = None,
) -> None:
    """Publish a message, or a file of them.

    Each row or JSON value of a file becomes one body. To filter on a field, name it with --attribute-from.

    If the entries have a `body` field, that is the body instead, and a CSV's other columns are attributes.
    """
    if (body is None) == (file is None):
        raise BadInput("Give either the message, as in `fanlog publish orders hello`, or --file")
    draft = fanlog.Draft(
        _body(body or ""),
        subject,
        values.attributes(attributes) or None,
        group,
        dedup,
        event_type,
        client_ref,
    )
    if body and os.path.isfile(body):  # noqa: PTH113 - Path.is_file() raises on a long body.
        tell(f"The message is the text {body!r}. For what that file holds, use --file.", style="yellow")
    if file is None:
        return print_json(draft.to_json()) if dry_run else _publish_one(connect(ctx), topic, draft, as_json)
    if dedup:
        raise BadInput("With --file, one --dedup would drop every message but the first. Use --dedup-from")

    from fanlog.bulk.csvfile import CsvOptions
    from fanlog.bulk.drafts import Layout
    from fanlog.cli import bulk

    layout = Layout(
        format=file_format,
        encoding=_encoding(encoding),
        csv=CsvOptions(_delimiter(delimiter), header_line, keep_case),
        shape=shape,
        attribute_fields=attribute_fields or (),
        number_fields=number_fields or (),
        decimal_mark=decimal_mark,
        group_field=group_from,
        deduplication_field=dedup_from,
        defaults=draft,
        event_type_field=event_type_from,
        client_ref_field=client_ref_from,
    )
    if dry_run:
        return bulk.preview(file, layout, skip)
    return bulk.publish(connect(ctx), topic, file, layout, skip, as_json)


def _publish_one(client: "fanlog.Client", topic: str, draft: "fanlog.Draft", as_json: bool) -> None:
    published = client.publish(
        names.topic(client, topic).id,
        draft.body,
        subject=draft.subject,
        attributes=draft.attributes,
        group_id=draft.group_id,
        deduplication_id=draft.deduplication_id,
        event_type=draft.event_type,
        client_ref=draft.client_ref,
    )
    if published.duplicate and not as_json:
        tell(
            "Stored once: this --dedup id was sent before, by another command or by this one before it "
            "retried. This is the first message's id.",
            style="yellow",
        )
    return print_json(published) if as_json else print(published.id)


def _body(argument: str) -> str | bytes:
    if argument != "-":
        return argument
    piped = sys.stdin.buffer.read()
    with suppress(UnicodeDecodeError):
        return piped.decode()
    return piped


def _encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError as error:
        raise BadInput(f"--encoding: {error}") from error
    return name and codecs.lookup(name).name


def _delimiter(text: str | None) -> str | None:
    text = "\t" if text in ("tab", r"\t") else text
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise BadInput("--delimiter takes one character, or the word tab")
    return text
