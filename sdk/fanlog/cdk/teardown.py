"""Removes, when the construct is deleted, the queues and mappings that the reconciler made at run time."""

from aws_cdk import Acknowledgment, CustomResource, Duration, Stack, Validations
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from fanlog.cdk.function import Function
from fanlog.cdk.grants import allow_on_mappings, allow_on_subscription_queues
from fanlog.cdk.options import Options
from fanlog.cdk.storage import Storage
from fanlog_service.topology import FunctionSpec

# A full core: with many queues, the CPU that each call takes sets the pace.
TEARDOWN = FunctionSpec("teardown", 1769, 900, triggers=())

# How long SQS may take to list a queue that the reconciler made with its last breath.
SETTLE_SECONDS = 60


def add_teardown(
    scope: Construct,
    *,
    code: lambda_.Code,
    options: Options,
    storage: Storage,
    push: Function,
    provision: Function,
) -> None:
    function = Function(scope, spec=TEARDOWN, code=code, options=options)
    function.allow(["cloudformation:DescribeStacks", "cloudformation:GetTemplate"], Stack.of(scope).stack_id)
    allow_on_subscription_queues(function, ["ListQueues", "DeleteQueue"], storage)
    allow_on_mappings(function, ["ListEventSourceMappings", "DeleteEventSourceMapping"], push)
    if not options.keep_data:
        function.allow(["s3:ListBucket"], storage.parked.bucket_arn)
        function.allow(
            ["s3:DeleteObject"],
            storage.parked.arn_for_objects("*"),
            why_wildcard="A bucket must be emptied before it can be deleted.",
        )
    resource = CustomResource(
        scope,
        "RunTimeResources",
        service_token=function.resource.function_arn,
        # If the function dies without replying, CloudFormation would otherwise wait for an hour.
        service_timeout=Duration.seconds(TEARDOWN.timeout_seconds + 60),
        properties={
            "PushFunction": push.resource.function_arn,
            "QueuePrefix": f"{options.queue_prefix}sub_",
            "SettleSeconds": 1 if options.emulator else SETTLE_SECONDS,
            "Bucket": "" if options.keep_data else storage.parked.bucket_name,
        },
    )
    reason = "CDK itself writes ServiceTimeout as a string, which CloudFormation takes."
    Validations.of(resource).acknowledge(Acknowledgment(id="CloudFormation-Validate::W9003", reason=reason))
    # CloudFormation deletes in reverse. So the reconciler, with its triggers and its role, is gone before
    # the teardown starts, and cannot put back what that removes.
    provision.node.add_dependency(resource)
