"""The `fanlog` command. Its modules reach the client through `fanlog`'s lazy names, so that help is quick."""

from typing import Annotated

import typer

from fanlog.cli import (
    account,
    admin,
    admin_check,
    admin_receipts,
    admin_sns,
    capacity,
    dlq,
    event_types,
    jobs,
    listen,
    local,
    log,
    outbound,
    portal,
    publish,
    routes,
    sms,
    subscriptions,
    suppressions,
    topics,
)
from fanlog.cli.failures import ExplainingGroup

app = typer.Typer(
    name="fanlog",
    cls=ExplainingGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with `fanlog dev`. In another terminal: `fanlog topics create orders`, then "
    "`fanlog listen orders`. In a third: `fanlog publish orders hello`.",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fanlog {version('fanlog')}")
        raise typer.Exit


@app.callback()
def fanlog(
    profile: Annotated[
        str | None, typer.Option(help="A profile in ~/.config/fanlog/profiles.toml.", metavar="NAME")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Topics with a replayable log, signed webhooks and carrier receipts.

    Finds a running `fanlog dev`; or set FANLOG_URL, FANLOG_ACCESS_KEY_ID and FANLOG_SECRET_ACCESS_KEY.
    """


for command in (publish.publish, listen.listen, log.tail, log.find, log.pull, log.replay):
    app.command(rich_help_panel="Messages")(command)
for group in (topics, subscriptions, event_types, portal, dlq, jobs, routes, sms, suppressions, outbound):
    app.add_typer(group.app, rich_help_panel="Resources")
for stack_command in (local.dev, local.demo, account.whoami, capacity.capacity):
    app.command(rich_help_panel="The stack")(stack_command)
admin.app.command()(admin_check.check)
admin.app.add_typer(admin_receipts.app)
admin.app.add_typer(admin_sns.app)
app.add_typer(admin.app, rich_help_panel="The stack")


def main() -> None:
    app()
