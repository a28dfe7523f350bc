"""`fanlog admin sns`."""

from datetime import UTC, datetime
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

import typer

from fanlog.cli.admin import AccountId, find_account
from fanlog.cli.admin_target import deployed
from fanlog.cli.failures import BadInput, Missing
from fanlog.cli.options import AsJson
from fanlog.cli.output import print_json, show_list, tell

if TYPE_CHECKING:
    from fanlog_service.accounts.model import Account
    from fanlog_service.sns.keys import KeyRing

app = typer.Typer(name="sns", help="Queues and signing keys, for SNS's protocol.", no_args_is_help=True)

Queues = Annotated[list[str], typer.Argument(metavar="ARN...", help="A queue's ARN. Its name may end in *.")]


@app.command()
def queues(ctx: typer.Context, account_id: AccountId, as_json: AsJson = False) -> None:
    """List the SQS queues that an account may subscribe with no handshake, or send dead letters to."""
    with deployed(ctx) as stack:
        _show_queues(find_account(stack, account_id), as_json)


@app.command()
def allow_queue(ctx: typer.Context, account_id: AccountId, arns: Queues, as_json: AsJson = False) -> None:
    """Say that queues are an account's own. Be sure of it, since nothing else will ask them."""
    from fanlog_service.accounts.model import MAX_QUEUES
    from fanlog_service.subscriptions.endpoints import QUEUE_ARN

    for arn in (added := [arn.strip() for arn in arns]):
        if not QUEUE_ARN.fullmatch(f"{arn[:-1]}x" if arn.endswith("*") else arn):
            raise BadInput(f"{arn!r} is not a queue's ARN, like arn:aws:sqs:us-east-1:123456789012:orders")

    def with_added(listed: tuple[str, ...]) -> tuple[str, ...]:
        if len(merged := {*listed, *added}) > MAX_QUEUES:
            raise BadInput(f"an account's list may hold {MAX_QUEUES} queues; end a name in * to cover many")
        return tuple(sorted(merged))

    with deployed(ctx) as stack:
        _show_queues(
            stack.accounts.update_account(find_account(stack, account_id).id, queues=with_added), as_json
        )


@app.command()
def remove_queue(ctx: typer.Context, account_id: AccountId, arns: Queues, as_json: AsJson = False) -> None:
    """Take queues off an account's list. Sending to them stops within 30 seconds."""
    removed = {arn.strip() for arn in arns}

    def without(listed: tuple[str, ...]) -> tuple[str, ...]:
        if absent := removed - set(listed):
            raise Missing(f"{min(absent)} is not on the account's list")
        return tuple(arn for arn in listed if arn not in removed)

    with deployed(ctx) as stack:
        _show_queues(
            stack.accounts.update_account(find_account(stack, account_id).id, queues=without), as_json
        )


@app.command()
def keys(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the key that signs envelopes, and the earlier ones whose certificates are still served."""
    from fanlog_service.sns.keys import SigningKeys

    with deployed(ctx) as stack:
        _show_keys(SigningKeys(stack.platform()).current(), stack.outputs.api_url, as_json)


@app.command()
def rotate_key(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Sign with a new key, within 30 seconds. Receivers fetch its certificate by themselves."""
    from fanlog_service.sns.keys import SigningKeys

    with deployed(ctx) as stack:
        _show_keys(SigningKeys(stack.platform()).rotate(), stack.outputs.api_url, as_json)


@app.command()
def withdraw_key(ctx: typer.Context, key_id: str) -> None:
    """Stop serving the certificate of an earlier key, such as one that has leaked."""
    from fanlog_service.errors import Conflict
    from fanlog_service.sns.keys import SigningKeys

    with deployed(ctx) as stack:
        try:
            SigningKeys(stack.platform()).withdraw(key_id)
        except Conflict as error:
            raise BadInput(str(error)) from error
    tell(f"Withdrew {key_id}. A receiver that has cached its certificate still trusts it.")


def _show_queues(account: "Account", as_json: bool) -> None:
    if as_json:
        return print_json(account.queues)
    return show_list(account.queues, {"QUEUE": str}, as_json, empty="No queue is listed for this account.")


def _show_keys(ring: "KeyRing | None", api_url: str, as_json: bool) -> None:
    from fanlog_service.sns.keys import certificate_url

    rows = [
        {
            "keyId": each.key_id,
            "status": "earlier" if number else "signing",
            "createdAt": datetime.fromtimestamp(each.created_at, UTC),
            "certificateUrl": certificate_url(api_url.rstrip("/"), each.key_id),
        }
        for number, each in enumerate(ring.certificates if ring else ())
    ]
    columns = {"ID": itemgetter("keyId"), "STATUS": itemgetter("status"), "CREATED": itemgetter("createdAt")}
    show_list(rows, columns, as_json, empty="There is no key yet. The first subscription makes one.")
