"""The operator's commands. They go straight to AWS, because the API has no admin route."""

from collections.abc import Iterable
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from msgspec import structs

from fanlog.cli import names, values
from fanlog.cli.admin_target import Local, LocalAnywhere, OnAws, deployed, deployed_on_aws
from fanlog.cli.failures import BadInput
from fanlog.cli.options import AsJson, Yes
from fanlog.cli.output import counted, show, show_list, tell
from fanlog.errors import FanlogError
from fanlog.records import stated

if TYPE_CHECKING:
    from fanlog.local.deployment import LocalDeployment
    from fanlog_service.accounts.model import Account, NewKey, Quotas
    from fanlog_service.operations.deployment import Deployment
    from fanlog_service.operations.streams import BatchReport

app = typer.Typer(name="admin", cls=LocalAnywhere, no_args_is_help=True)
accounts = typer.Typer(name="accounts", help="Tenants and their quotas.", no_args_is_help=True)
keys = typer.Typer(name="keys", help="Tenants' access keys.", no_args_is_help=True)
parked = typer.Typer(name="parked", help="Stream batches that a function gave up on.", no_args_is_help=True)
for group in (accounts, keys, parked):
    app.add_typer(group)

AccountId = Annotated[str, typer.Argument(help="An account's name or id.")]
Quota = Annotated[int | None, typer.Option(min=0, help="The account's quota of this.")]
Workers = Annotated[
    int | None, typer.Option(min=2, help="How many of its sleeping subscriptions may be sending at once.")
]
RequestsPerSecond = Annotated[
    int | None, typer.Option(min=1, help="About how many signed requests it may make in a second.")
]

_PARKED_LOCALLY = "The local stack keeps parked batches in backlog.json, and retries them at each start."
_TIME = "a time (2026-01-31T09:00Z) or an age (30h)"
GapStart = Annotated[str, typer.Option("--from", metavar="TIME", help=f"The start of the gap: {_TIME}.")]
GapEnd = Annotated[str, typer.Option("--until", metavar="TIME", help=f"The end of the gap: {_TIME}.")]


@app.callback()
def admin(
    ctx: typer.Context,
    stack: Annotated[str, typer.Option(envvar="FANLOG_STACK", help="The CloudFormation stack.")] = "Fanlog",
    construct: Annotated[
        str | None, typer.Option(envvar="FANLOG_CONSTRUCT", help="The construct's id, if it has several.")
    ] = None,
    region: Annotated[str | None, typer.Option(envvar="AWS_REGION", help="Its AWS region.")] = None,
    instance_role: Annotated[
        bool,
        typer.Option(
            "--instance-role", envvar="FANLOG_INSTANCE_ROLE", help="Use this EC2 instance's role if need be."
        ),
    ] = False,
    local: Annotated[bool, typer.Option("--local", help="Act on the running `fanlog dev`.")] = False,
    data: Annotated[
        Path | None, typer.Option(file_okay=False, help="With --local, that stack's data folder.")
    ] = None,
) -> None:
    """Operate a deployed stack, with your AWS credentials, or the local one, with --local."""
    if ctx.find_root().params.get("profile"):
        # Ignoring it would run the command against whichever AWS account is the default.
        raise BadInput("--profile names a tenant's key. `fanlog admin` goes by AWS_PROFILE, or --local")
    if data and not local:
        raise BadInput("--data names the local stack's folder, so it needs --local")
    for name in OnAws._fields if local else ():
        # One that comes from the environment was not meant for this command, and is ignored.
        if (source := ctx.get_parameter_source(name)) and source.name == "COMMANDLINE":
            raise BadInput(f"--{name.replace('_', '-')} is for a stack on AWS, so it contradicts --local")
    ctx.obj = Local(data) if local else OnAws(stack, region, instance_role, construct)


@accounts.command("create")
def create_account(
    ctx: typer.Context,
    name: str,
    topics: Quota = None,
    subscriptions: Quota = None,
    concurrency: Quota = None,
    workers: Workers = None,
    requests_per_second: RequestsPerSecond = None,
    as_json: AsJson = False,
) -> None:
    """Create an account and its first key."""
    from fanlog_service.accounts.model import Quotas

    if not (1 <= len(name) <= 128 and name.isprintable()):
        raise BadInput("an account's name is 1 to 128 printable characters")
    with deployed(ctx) as stack:
        quotas = _changed(
            Quotas(),
            topics=topics,
            subscriptions=subscriptions,
            concurrency=concurrency,
            workers=workers,
            requests_per_second=requests_per_second,
        )
        account = stack.accounts.create_account(name, quotas)
        _show_new_key(stack, stack.accounts.create_key(account.id), as_json)


@accounts.command("list")
def list_accounts(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the accounts."""
    with deployed(ctx) as stack:
        rows = map(_account_view, stack.accounts.accounts())
        columns = _columns(
            ID="accountId",
            NUMBER="accountNumber",
            NAME="name",
            STATUS="status",
            CREATED="createdAt",
            QUOTAS="quotas",
        )
        show_list(rows, columns, as_json, empty="No accounts yet: `fanlog admin accounts create NAME`.")


@accounts.command("disable")
def disable_account(ctx: typer.Context, account_id: AccountId, as_json: AsJson = False) -> None:
    """Refuse all of an account's keys, within 30 seconds. Its data stays."""
    with deployed(ctx) as stack:
        account = find_account(stack, account_id)
        show(_account_view(stack.accounts.update_account(account.id, disabled=True)), as_json)


@accounts.command("enable")
def enable_account(ctx: typer.Context, account_id: AccountId, as_json: AsJson = False) -> None:
    """Undo `disable`."""
    with deployed(ctx) as stack:
        account = find_account(stack, account_id)
        show(_account_view(stack.accounts.update_account(account.id, disabled=False)), as_json)


@accounts.command()
def confirm_by_reply(
    ctx: typer.Context, account_id: AccountId, setting: Literal["allow", "deny"], as_json: AsJson = False
) -> None:
    """Say whether an account's URLs may confirm with a 2xx reply, which proves less consent than a link."""
    with deployed(ctx) as stack:
        account = find_account(stack, account_id)
        changed = stack.accounts.update_account(account.id, confirm_by_reply=setting == "allow")
        show(_account_view(changed), as_json)


@accounts.command("quotas")
def account_quotas(
    ctx: typer.Context,
    account_id: AccountId,
    topics: Quota = None,
    subscriptions: Quota = None,
    concurrency: Quota = None,
    workers: Workers = None,
    requests_per_second: RequestsPerSecond = None,
    no_request_limit: Annotated[
        bool, typer.Option("--no-request-limit", help="Remove its quota of requests a second.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show an account's quotas and usage, after changing those that are given."""
    if no_request_limit and requests_per_second is not None:
        raise BadInput("give --requests-per-second or --no-request-limit, not both")
    with deployed(ctx) as stack:
        account = find_account(stack, account_id)
        quotas = _changed(
            account.quotas,
            topics=topics,
            subscriptions=subscriptions,
            concurrency=concurrency,
            workers=workers,
            requests_per_second=requests_per_second,
        )
        if no_request_limit:
            quotas = structs.replace(quotas, requests_per_second=None)
        if quotas != account.quotas:
            account = stack.accounts.update_account(account.id, quotas=quotas)
        show({**_account_view(account), "usage": stack.accounts.usage(account.id)}, as_json)


@keys.command("create")
def create_key(
    ctx: typer.Context,
    account_id: AccountId,
    read_only: Annotated[bool, typer.Option("--read-only", help="The key may change nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a key. The account's other keys go on working."""
    with deployed(ctx) as stack:
        _show_new_key(
            stack, stack.accounts.create_key(find_account(stack, account_id).id, read_only), as_json
        )


@keys.command("list")
def list_keys(ctx: typer.Context, account_id: AccountId, as_json: AsJson = False) -> None:
    """List an account's keys, without their secrets."""
    with deployed(ctx) as stack:
        rows = [
            {
                "accessKeyId": key.id,
                "status": "revoked" if key.revoked else "active",
                "readOnly": key.read_only,
                "createdAt": datetime.fromtimestamp(key.created_at, UTC),
            }
            for key in stack.accounts.keys(find_account(stack, account_id).id)
        ]
        columns = _columns(ID="accessKeyId", STATUS="status", READ_ONLY="readOnly", CREATED="createdAt")
        show_list(rows, columns, as_json, empty="This account has no keys.")


@keys.command("revoke")
def revoke_key(ctx: typer.Context, access_key_id: str) -> None:
    """Revoke a key for good. It stops working within 30 seconds."""
    with deployed(ctx) as stack:
        tell(f"Revoked {stack.accounts.revoke_key(access_key_id).id}.")
    if isinstance(ctx.obj, Local):
        tell("If that key is in dev.json, the next start of `fanlog dev` replaces it.")


@parked.command("list")
def list_parked(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the parked batches."""
    with deployed_on_aws(ctx, _PARKED_LOCALLY) as stack:
        rows = (
            {"key": b["Key"], "parkedAt": b["LastModified"], "bytes": b["Size"]}
            for b in stack.parked_batches()
        )
        show_list(
            rows, _columns(ID="key", PARKED="parkedAt", BYTES="bytes"), as_json, empty="Nothing is parked."
        )


@parked.command("replay")
def replay_parked(ctx: typer.Context) -> None:
    """Give each parked batch to its function again, and delete those that succeed."""
    with deployed_on_aws(ctx, _PARKED_LOCALLY) as stack:
        _report(stack.replay_parked(), "Replayed")


@app.command()
def backfill(ctx: typer.Context, start: GapStart, end: GapEnd, yes: Yes = False) -> None:
    """Fan out from the table what was published while the stream went unread."""
    first, last = values.window(start, end)
    question = "This scans the Messages table, and delivers again whatever in that time was delivered. Go on?"
    with deployed_on_aws(ctx, "The local stack's streams wait while it is stopped.") as stack:
        if not yes:
            typer.confirm(question, abort=True, err=True)
        _report(stack.backfill(first, last), "Backfilled")


@app.command()
def resequence(ctx: typer.Context) -> None:
    """Send what is in the `unsequenced` queue back to be appended to the log."""
    with deployed(ctx) as stack:
        tell(f"Sent back {counted(stack.redrive_unsequenced(), 'message')}.")


def find_account(stack: "Deployment | LocalDeployment", id_or_name: str) -> "Account":
    if account := stack.accounts.account(id_or_name):
        return account
    named = [account for account in stack.accounts.accounts() if account.name == id_or_name]
    return names.only(named, "account", id_or_name)


def _account_view(account: "Account") -> dict[str, Any]:
    return {
        "accountId": account.id,
        "accountNumber": account.number,
        "name": account.name,
        "status": "disabled" if account.disabled else "active",
        "createdAt": datetime.fromtimestamp(account.created_at, UTC),
        "quotas": account.quotas,
        "confirmByReply": bool(account.confirm_by_reply),
    }


def _changed(quotas: "Quotas", **given: int | None) -> "Quotas":
    return structs.replace(quotas, **stated(**given))


def _columns(**fields: str) -> dict[str, Any]:
    return {header.replace("_", " "): itemgetter(field) for header, field in fields.items()}


def _show_new_key(stack: "Deployment | LocalDeployment", key: "NewKey", as_json: bool) -> None:
    credentials = {
        "url": stack.outputs.api_url,
        "region": stack.region,
        "accountId": key.account_id,
        "accessKeyId": key.access_key_id,
        "secretAccessKey": key.secret_access_key,
    }
    show(credentials, as_json)
    tell("Keep the secret now: it cannot be shown again.")


def _report(outcomes: Iterable["BatchReport"], verb: str) -> None:
    done = failed = 0
    for outcome in outcomes:
        if outcome.failure:
            failed += 1
            tell(f"{outcome.batch}: {outcome.failure}", style="red")
        else:
            done += outcome.records
    tell(f"{verb} {counted(done, 'record')}.")
    if failed:
        raise FanlogError(f"{failed} of the batches failed; remove the cause and run this again")
