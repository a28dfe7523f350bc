"""Streams, queues and the schedule, wired to the functions that they start.

The mappings are written out because CDK's event sources grant more than Lambda's pollers need.
"""

import json

from aws_cdk import Duration, Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_lambda import CfnEventSourceMapping as Mapping

from fanlog.cdk.function import Function
from fanlog.cdk.storage import Storage, construct_id
from fanlog_service.topology import (
    STREAM_RETRIES,
    InvokeTrigger,
    QueueTrigger,
    ScheduleTrigger,
    StreamTrigger,
)

QUEUE_POLLING = ("sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage")
STREAM_POLLING = (
    "dynamodb:DescribeStream",
    "dynamodb:GetRecords",
    "dynamodb:GetShardIterator",
    "dynamodb:ListStreams",
)

# Parked while the stream still has it: a record that outlives the stream's 24 hours is simply gone.
OLDEST_RECORD = Duration.hours(22)


def read_stream(function: Function, trigger: StreamTrigger, storage: Storage) -> Mapping:
    stream_arn = storage.tables[trigger.table].table_stream_arn
    assert stream_arn, f"the {trigger.table.name} table has no stream"
    function.allow(STREAM_POLLING, stream_arn)
    own_bucket = {"StringEquals": {"s3:ResourceAccount": Stack.of(function).account}}
    function.allow(["s3:ListBucket"], storage.parked.bucket_arn, when=own_bucket)
    function.allow(
        ["s3:PutObject"],
        storage.parked.arn_for_objects("*"),
        when=own_bucket,
        why_wildcard="Lambda chooses the names of parked batches.",
    )
    return Mapping(
        function,
        f"{construct_id(trigger.table.name)}Stream",
        function_name=function.resource.function_name,
        event_source_arn=stream_arn,
        starting_position="TRIM_HORIZON",
        batch_size=trigger.batch_size,
        parallelization_factor=trigger.parallelization,
        filter_criteria=Mapping.FilterCriteriaProperty(
            filters=[Mapping.FilterProperty(pattern=json.dumps(trigger.pattern))]
        ),
        function_response_types=["ReportBatchItemFailures"],
        bisect_batch_on_function_error=True,
        maximum_retry_attempts=STREAM_RETRIES,
        maximum_record_age_in_seconds=OLDEST_RECORD.to_seconds(),
        destination_config=Mapping.DestinationConfigProperty(
            on_failure=Mapping.OnFailureProperty(destination=storage.parked.bucket_arn)
        ),
        metrics_config=Mapping.MetricsConfigProperty(metrics=["EventCount"]),
    )


def read_queue(function: Function, trigger: QueueTrigger, storage: Storage) -> None:
    queue_arn = storage.queues[trigger.queue].queue_arn
    function.allow(QUEUE_POLLING, queue_arn)
    Mapping(
        function,
        f"{construct_id(trigger.queue.name)}Queue",
        function_name=function.resource.function_name,
        event_source_arn=queue_arn,
        batch_size=trigger.batch_size,
        function_response_types=["ReportBatchItemFailures"],
    )


def take_invocations(function: Function, trigger: InvokeTrigger, storage: Storage) -> None:
    """Lambda's own retries would come while a dead worker still held its lease, and so would do nothing."""
    queue_arn = storage.queues[trigger.failures].queue_arn
    function.allow(["sqs:SendMessage"], queue_arn)
    config = lambda_.CfnEventInvokeConfig
    config(
        function,
        "FailedInvocations",
        function_name=function.resource.function_name,
        qualifier="$LATEST",
        maximum_retry_attempts=0,
        maximum_event_age_in_seconds=trigger.max_age_seconds,
        destination_config=config.DestinationConfigProperty(
            on_failure=config.OnFailureProperty(destination=queue_arn)
        ),
    )


def run_on_schedule(function: Function, trigger: ScheduleTrigger) -> events.Rule:
    period = Duration.seconds(trigger.every_seconds)
    # The next tick does whatever this one missed, so ticks are never retried and never pile up.
    lambda_.EventInvokeConfig(
        function, "NoRetries", function=function.resource, retry_attempts=0, max_event_age=period
    )
    rule = events.Rule(function, "Schedule", schedule=events.Schedule.rate(period))
    rule.add_target(targets.LambdaFunction(function.resource))
    return rule
