"""`fanlog portal`."""

from pathlib import Path
from typing import Annotated

import typer

from fanlog.cli import names, values
from fanlog.cli.failures import BadInput
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson, TopicName
from fanlog.cli.output import print_json, show, tell

app = typer.Typer(name="portal", help="Where your customers manage their endpoints.", no_args_is_help=True)


@app.command()
def link(
    ctx: typer.Context,
    topic: TopicName,
    expires_in: Annotated[str, typer.Option(metavar="DURATION", help="How long it works; up to 7d.")] = "1h",
    read_only: Annotated[bool, typer.Option("--read-only", help="No changes, and no secrets.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a link to a topic's portal. Whoever has the link can use it."""
    client, seconds = connect(ctx), values.seconds(expires_in, "--expires-in")
    session = client.create_portal_session(
        names.topic(client, topic).id, expires_in_seconds=seconds, read_only=read_only
    )
    if as_json:
        return print_json(session)
    print(session.url)
    return tell(f"Session {session.id} expires at {session.expires_at:%Y-%m-%dT%H:%M:%SZ}.")


@app.command()
def revoke(
    ctx: typer.Context,
    topic: TopicName,
    session_id: Annotated[str | None, typer.Argument(help="Only this session. Default: all of them.")] = None,
) -> None:
    """Revoke a topic's portal links. They stop working within 30 seconds."""
    client = connect(ctx)
    found = names.topic(client, topic)
    client.revoke_portal_sessions(found.id, session_id)
    tell(f"Revoked {session_id or f'every session of {found.name}'}.")


@app.command()
def get(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show the portal's settings."""
    show(connect(ctx).get_portal(), as_json)


@app.command()
def update(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Option(help="Your product's name; '' removes it.")] = None,
    color: Annotated[str | None, typer.Option(help="Such as '#0a66c2'; '' removes it.")] = None,
    logo: Annotated[
        str | None, typer.Option(metavar="PATH", help="A PNG, JPEG, WebP or SVG file; '' removes it.")
    ] = None,
    frame_origins: Annotated[
        str | None, typer.Option(metavar="ORIGINS", help="Sites that may frame it, with commas; or none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change the portal's name, colour, logo or framing. What is not given stays."""
    client = connect(ctx)
    present = client.get_portal()
    try:
        updated = client.set_portal(
            name=present.name if name is None else name or None,
            color=present.color if color is None else color or None,
            logo=client.get_portal_logo() if logo is None else Path(logo) if logo else None,
            frame_origins=present.frame_origins if frame_origins is None else values.listed(frame_origins),
        )
    except OSError as error:
        raise BadInput(f"Cannot read {logo}: {error.strerror}") from error
    except ValueError as error:
        raise BadInput(f"--logo: {error}") from error
    show(updated, as_json)
