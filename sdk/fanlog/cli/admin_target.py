"""Which stack `fanlog admin` acts on: one on AWS, or the local one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer
from typer.core import TyperGroup

from fanlog.cli.failures import BadInput, Missing
from fanlog.errors import FanlogError, NotConfigured
from fanlog.extras import require_local_extra
from fanlog.profiles import dev_file

if TYPE_CHECKING:
    import boto3

    from fanlog.local.deployment import LocalDeployment
    from fanlog_service.operations.deployment import Deployment

_OR_LOCAL = "To act on the stack of `fanlog dev`, add --local."


class OnAws(NamedTuple):
    stack: str
    region: str | None
    instance_role: bool
    construct: str | None


class Local(NamedTuple):
    data: Path | None


class LocalAnywhere(TyperGroup):
    """Takes `--local` after the subcommand too, where someone who is told to add it will put it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if "--local" in args[:end]:
            args = ["--local", *(each for each in args[:end] if each != "--local"), *args[end:]]
        return super().parse_args(ctx, args)


@contextmanager
def deployed(ctx: typer.Context) -> Iterator["Deployment | LocalDeployment"]:
    with _explained():
        yield _local(ctx.obj) if isinstance(ctx.obj, Local) else _on_aws(ctx.obj)


@contextmanager
def deployed_on_aws(ctx: typer.Context, why_not_local: str) -> Iterator["Deployment"]:
    if isinstance(ctx.obj, Local):
        raise BadInput(f"this command is for a stack on AWS. {why_not_local}")
    with _explained():
        yield _on_aws(ctx.obj)


@contextmanager
def _explained() -> Iterator[None]:
    # Imported here, so that help is quick.
    from botocore.exceptions import NoCredentialsError, NoRegionError, ProfileNotFound

    from fanlog_service.aws.clients import AWS_FAILURES
    from fanlog_service.errors import NotFound
    from fanlog_service.operations.outputs import NotDeployed, SeveralConstructs

    try:
        yield
    except (NoCredentialsError, NoRegionError, ProfileNotFound) as error:
        cause = str(error).removesuffix(".")
        raise NotConfigured(
            f"`fanlog admin` needs AWS credentials and a region: {cause}. {_OR_LOCAL}"
        ) from error
    except (NotFound, NotDeployed) as error:
        raise Missing(str(error)) from error
    except SeveralConstructs as error:
        raise BadInput(str(error)) from error
    except AWS_FAILURES as error:
        raise FanlogError(str(error)) from error


def _on_aws(target: OnAws) -> "Deployment":
    from fanlog_service.operations.deployment import Deployment

    return Deployment(_aws_session(target), target.stack, target.construct)


def _aws_session(target: OnAws) -> "boto3.Session":
    import boto3
    import botocore.session

    core = botocore.session.get_session()
    session = boto3.Session(botocore_session=core, region_name=target.region)
    # Every other source of credentials is used only where it is configured. This one is tried blindly,
    # over the network. A profile's `credential_source = Ec2InstanceMetadata` does not go through it.
    if not (target.instance_role or os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "false"):
        core.get_component("credential_provider").remove("iam-role")
        if session.get_credentials() is None:
            raise NotConfigured(
                f"`fanlog admin` found no AWS credentials. {_OR_LOCAL} "
                "For a stack on AWS, set AWS_PROFILE, or on EC2 use `fanlog admin --instance-role`."
            )
    return session


def _local(target: Local) -> "LocalDeployment":
    require_local_extra("`fanlog admin --local`")
    from fanlog.local import LocalStackError
    from fanlog.local.deployment import LocalDeployment

    found = dev_file()
    try:
        return LocalDeployment(target.data or (found.parent if found else Path(".fanlog")))
    except LocalStackError as error:
        raise NotConfigured(
            f"{error} Start `fanlog dev`, or name its data folder with `fanlog admin --local --data FOLDER`."
        ) from error
