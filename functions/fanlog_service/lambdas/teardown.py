"""The custom resource behind `cdk destroy`. CloudFormation calls it, and waits for a reply at a URL."""

import json
import os
import re
from typing import Any

import urllib3
from aws_lambda_powertools import Logger

from fanlog_service.aws.clients import ClientFactory, boto3_factory
from fanlog_service.clock import Clock, SystemClock
from fanlog_service.operations.teardown import Teardown
from fanlog_service.settings import Settings

# Of Lambda's 900 seconds, enough is left for the calls in hand and for the reply.
WORKING_SECONDS = 840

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
        if event["RequestType"] == "Delete" and _is_being_removed(event, client):
            wanted = event["ResourceProperties"]
            teardown = Teardown(client, clock, deadline=clock.now() + WORKING_SECONDS)
            teardown.remove_queues(
                wanted["PushFunction"], wanted["QueuePrefix"], float(wanted["SettleSeconds"])
            )
            if wanted["Bucket"]:
                teardown.empty_bucket(wanted["Bucket"])
    except Exception as error:
        log.exception("teardown failed", request_id=event["RequestId"], stack_id=event["StackId"])
        return {**reply, "Status": "FAILED", "Reason": str(error)[:1000]}
    return {**reply, "Status": "SUCCESS"}


def _is_being_removed(event: dict[str, Any], client: ClientFactory) -> bool:
    """An upgrade that renamed this resource would also send `Delete`, and must not cost anyone a backlog."""
    cloudformation = client("cloudformation", None)
    (stack,) = cloudformation.describe_stacks(StackName=event["StackId"])["Stacks"]
    if stack["StackStatus"] == "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS":
        # The stack stays. The construct has been taken out of it if nothing in it claims these queues.
        template = cloudformation.get_template(StackName=event["StackId"], TemplateStage="Processed")
        claim = rf"(?<![\w-]){re.escape(event['ResourceProperties']['QueuePrefix'])}"
        return not re.search(claim, str(template["TemplateBody"]))
    return bool(stack["StackStatus"] == "DELETE_IN_PROGRESS")
