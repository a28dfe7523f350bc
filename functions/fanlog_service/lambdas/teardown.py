"""The custom resource behind `cdk destroy`. CloudFormation calls it, and waits for a reply at a URL."""

import json
import os
import re
from typing import Any, Literal

import urllib3
from aws_lambda_powertools import Logger

from fanlog_service.aws.clients import ClientFactory, boto3_factory
from fanlog_service.clock import Clock, SystemClock
from fanlog_service.operations.teardown import OutOfTime, Teardown
from fanlog_service.settings import Settings

# Of Lambda's 900 seconds, enough is left for the calls in hand and for the reply.
WORKING_SECONDS = 840

_ADVICE = {
    "stack": "run `cdk destroy` again to carry on",
    "construct": "the stack stays, so once its update has ended, delete by hand any queues whose names start "
    "with {prefix}, and their event source mappings",
}

log = Logger("teardown")


def handler(event: dict[str, Any], context: object) -> None:
    log.append_keys(function_request_id=getattr(context, "aws_request_id", None))
    reply = answer(event, boto3_factory(Settings(os.environ).region), SystemClock())
    retries = urllib3.Retry(4, backoff_factor=1, status_forcelist=[500, 502, 503, 504])
    # The URL is signed for an empty content type.
    headers = {"Content-Type": ""}
    urllib3.request(
        "PUT", event["ResponseURL"], body=json.dumps(reply), headers=headers, retries=retries, timeout=5
    )


def answer(event: dict[str, Any], client: ClientFactory, clock: Clock) -> dict[str, str]:
    reply = {name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    reply["PhysicalResourceId"] = event.get("PhysicalResourceId", "run-time-resources")
    try:
        if event["RequestType"] == "Delete" and (removed := _being_removed(event, client)):
            wanted = event["ResourceProperties"]
            teardown = Teardown(client, clock, deadline=clock.now() + WORKING_SECONDS)
            prefix = wanted["QueuePrefix"]
            try:
                teardown.remove_queues(wanted["PushFunction"], prefix, float(wanted["SettleSeconds"]))
            except OutOfTime as error:
                raise OutOfTime(f"{error}; {_ADVICE[removed].format(prefix=prefix)}") from None
            if wanted["Bucket"]:
                teardown.empty_bucket(wanted["Bucket"])
    except Exception as error:
        log.exception("teardown failed", request_id=event["RequestId"], stack_id=event["StackId"])
        return {**reply, "Status": "FAILED", "Reason": str(error)[:1000]}
    return {**reply, "Status": "SUCCESS"}


def _being_removed(event: dict[str, Any], client: ClientFactory) -> Literal["stack", "construct"] | None:
    """An upgrade that renamed this resource would also send `Delete`, and must not cost anyone a backlog."""
    cloudformation = client("cloudformation", None)
    (stack,) = cloudformation.describe_stacks(StackName=event["StackId"])["Stacks"]
    if stack["StackStatus"] == "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS":
        # The stack stays. The construct has been taken out of it if nothing in it claims these queues.
        template = cloudformation.get_template(StackName=event["StackId"], TemplateStage="Processed")
        claim = rf"(?<![\w-]){re.escape(event['ResourceProperties']['QueuePrefix'])}"
        return None if re.search(claim, str(template["TemplateBody"])) else "construct"
    return "stack" if stack["StackStatus"] == "DELETE_IN_PROGRESS" else None
