"""From what went wrong to its likely cause."""

from collections.abc import Iterable

from botocore.exceptions import BotoCoreError, ClientError

from fanlog import errors
from fanlog_service.aws.clients import error_code
from fanlog_service.clock import MINUTE
from fanlog_service.operations.outputs import NotDeployed
from fanlog_service.operations.wiring import Alarm, Feed, HiddenSettings, Mapping

# These count missing data as a failure, and judge three periods of five minutes.
_ALARMS_ON_SILENCE = ("NoPolls", "NoRuns")
_NEW_ALARM_SECONDS = 20 * MINUTE

_CAUSES: dict[type[Exception], str] = {
    errors.Unreachable: "The API is out of reach. A custom domain needs a DNS record for DomainTarget.",
    errors.NoReply: "A proxy broke the connection, or a custom domain's certificate is wrong.",
    errors.UnexpectedReply: "Something other than Fanlog answers at the API's URL.",
    errors.Unauthenticated: "This machine's clock is wrong, or a proxy changes requests.",
    errors.Throttled: "Lambda, DynamoDB or API Gateway is throttling. Look at the account's quotas.",
    errors.ServerError: "A function failed or was throttled. Its log names a call that AWS denied.",
    errors.ApiError: "The URL leads to another API, or the stack runs another release than this command.",
    BotoCoreError: "This machine cannot reach AWS, or its credentials have expired.",
    HiddenSettings: "Your AWS credentials lack kms:Decrypt on the functions' key, or that key is disabled.",
    NotDeployed: "It was deleted by hand, or a deployment has not finished.",
}


class Failure(Exception):
    def __init__(self, what: str, cause: str, functions: Iterable[str] = ()) -> None:
        """`functions` are those whose logs to read, if not the step's usual ones."""
        super().__init__(what)
        self.cause = cause
        self.functions = tuple(dict.fromkeys(functions))


def likely_cause(error: Exception) -> str:
    if isinstance(error, Failure):
        return error.cause
    if isinstance(error, ClientError):
        if "AccessDenied" in error_code(error):
            return "Your AWS credentials lack a right: docs/operations.md#check-a-deployment lists them."
        return "AWS refused a call that this command made with your credentials."
    known = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
    return next(known, "This was not foreseen: please report it.")


def mapping_fault(feed: Feed, mapping: Mapping | None) -> Failure | None:
    if mapping is None:
        return Failure(f"there is no mapping from {feed}", "It was deleted by hand.", [feed.function])
    if mapping.state in ("Disabled", "Disabling"):
        cure = f"aws lambda update-event-source-mapping --uuid {mapping.uuid} --enabled"
        cause = f"Someone disabled it, or Lambda did when it could not use the role. Enable it: {cure}"
    elif mapping.state != "Enabled":
        cause = "A deployment is changing it. Check again in a few minutes."
    elif mapping.last_result.startswith("PROBLEM"):
        what = f"the mapping from {feed} reports {mapping.last_result}"
        return Failure(what, "The function fails, or its role may not read the stream.", [feed.function])
    else:
        return None
    return Failure(f"the mapping from {feed} is {mapping.state}", cause, [feed.function])


def is_starting(alarm: Alarm, now: float) -> bool:
    """Whether it may be on only because the stack is too new to have reported anything."""
    return alarm.kind in _ALARMS_ON_SILENCE and now - alarm.configured_at < _NEW_ALARM_SECONDS
