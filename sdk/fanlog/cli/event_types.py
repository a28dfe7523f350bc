"""`fanlog event-types`."""

from typing import Annotated

import typer

from fanlog.cli import values
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson
from fanlog.cli.output import shortened, show, show_list, tell

app = typer.Typer(name="event-types", help="The catalogue that customers choose from.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="An event type, such as invoice.paid.")]


@app.command()
def put(
    ctx: typer.Context,
    name: Name,
    description: Annotated[str, typer.Argument(help="What it means, for your customers to read.")],
    example: Annotated[str | None, typer.Option(metavar="JSON", help="What a test sends; or @FILE.")] = None,
    schema: Annotated[str | None, typer.Option(metavar="JSON", help="A JSON Schema; or @FILE.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add an event type, or replace it whole."""
    event_type = connect(ctx).put_event_type(
        name,
        description,
        example=None if example is None else values.json_value(example, "--example"),
        schema=values.json_object(schema, "--schema"),
    )
    show(event_type, as_json)


@app.command("list")
def list_(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the catalogue."""
    show_list(
        connect(ctx).list_event_types(),
        {"NAME": lambda each: each.name, "DESCRIPTION": lambda each: shortened(each.description)},
        as_json,
        empty="No event types yet. Add one: fanlog event-types put NAME DESCRIPTION",
    )


@app.command()
def get(ctx: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Show an event type, with its example and schema."""
    show(connect(ctx).get_event_type(name), as_json)


@app.command()
def delete(ctx: typer.Context, name: Name) -> None:
    """Remove an event type from the catalogue. Messages and subscriptions are not affected."""
    connect(ctx).delete_event_type(name)
    tell(f"Deleted {name}.")
