"""Arguments and options that several commands share."""

from typing import Annotated, Literal

import typer

from fanlog.cli.names import completing, route_names, subscription_names, topic_names
from fanlog.cli.values import unquoted

POSITIONS = "earliest, latest, PARTITION:OFFSET, a time (2026-01-31T09:00Z) or an age (15m)"

_topics = completing(topic_names)
_subscriptions = completing(subscription_names)
_routes = completing(route_names)

TopicName = Annotated[str, typer.Argument(help="A topic's name or id.", autocompletion=_topics)]
SubscriptionName = Annotated[
    str,
    typer.Argument(help="A subscription's name, TOPIC/NAME, endpoint or id.", autocompletion=_subscriptions),
]
RouteName = Annotated[str, typer.Argument(help="A route's name or id.", autocompletion=_routes)]
OnlyRoute = Annotated[
    str | None,
    typer.Option("--route", metavar="ROUTE", help="Only this route's.", autocompletion=_routes),
]
RouteNames = Annotated[
    list[str],
    typer.Option(
        "--route",
        metavar="ROUTE",
        help="A route's name or id. Repeat for routes to fail over to.",
        autocompletion=_routes,
    ),
]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Wait = Annotated[bool, typer.Option(help="Wait for the job to finish.")]
Limit = Annotated[int, typer.Option(min=0, help="Show at most this many; 0 shows all.")]
TableLimit = Annotated[
    int | None,
    typer.Option(min=0, help="Show at most this many; 0 shows all. Default: 100 in a table, otherwise all."),
]
Order = Annotated[Literal["oldest", "newest"] | None, typer.Option(help="Which come first. Default: oldest.")]
MessageId = Annotated[
    str | None, typer.Option(metavar="ID", callback=unquoted, help="Only the message with this id.")
]

Attributes = Annotated[
    list[str] | None,
    typer.Option(
        "--attribute",
        "-a",
        metavar="NAME=VALUE",
        help="A text attribute, or NAME:=JSON for a number, boolean or list. Repeatable.",
    ),
]
EventType = Annotated[
    str | None, typer.Option(metavar="TYPE", help="The event's type, such as invoice.paid.")
]
EventTypes = Annotated[
    list[str] | None,
    typer.Option("--event-type", metavar="TYPE", help="Only this type, or all of 'invoice.*'. Repeatable."),
]
Filter = Annotated[
    str | None,
    typer.Option(
        "--filter", metavar="JSON", help='A filter policy, such as \'{"region": ["eu"]}\', or @FILE.'
    ),
]
FilterScope = Annotated[
    Literal["attributes", "body"] | None,
    typer.Option(help="What the filter looks at: attributes (the default), or a JSON body."),
]
RetryDelays = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="The wait before each retry, such as 5s,1m,1h; or none."),
]
StartFrom = Annotated[
    str | None, typer.Option("--from", metavar="POSITION", help=f"Where to start: {POSITIONS}.")
]
