"""What wakes the operator, each with its entry in the runbook. A tenant's failing endpoint never does."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from aws_cdk.aws_lambda import CfnEventSourceMapping
from constructs import Construct

from fanlog.cdk.function import Function
from fanlog.cdk.metrics import PERIOD, aws_metric, service_metric
from fanlog.cdk.options import Options
from fanlog.cdk.storage import Storage, construct_id
from fanlog_service import topology
from fanlog_service.queues.waking import MAX_TIMER_SECONDS
from fanlog_service.topology import HttpTrigger, InvokeTrigger, QueueTrigger, StreamTrigger

# The service's own alerts, each with the number of periods in a row that make it more than a blip.
ALERT_PERIODS = {
    "Drift": 3,
    "ServerErrors": 2,
    "JobFailures": 3,
    "RecordFailures": 3,
    "SafetyNetDeadLetters": 1,
}
ALERTS_BY_FUNCTION = {
    topology.PROVISION.name: "Drift",
    topology.JOBS.name: "JobFailures",
    topology.DEADLETTER.name: "SafetyNetDeadLetters",
}
ALERTS_BY_TRIGGER: dict[type, str] = {
    HttpTrigger: "ServerErrors",
    StreamTrigger: "RecordFailures",
    QueueTrigger: "RecordFailures",
}

STREAM_LAG = Duration.minutes(5)
QUEUE_LAG = Duration.minutes(15)
WAKE_UP_LAG = Duration.seconds(30)
# A mapping can pause for minutes while a deployment updates it.
SILENT_PERIODS = 3
QUARANTINE_PERCENT = 5
FEWEST_RECEIPTS_FOR_A_RATE = 100


class Alarms(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        options: Options,
        storage: Storage,
        api_id: str,
        functions: list[Function],
        streams: Mapping[str, CfnEventSourceMapping],
        schedules: Mapping[Function, events.Rule],
    ) -> None:
        super().__init__(scope, id)
        self.names: list[str] = []
        self._options = options
        self._alarms: list[cloudwatch.Alarm] = []
        self._topic: sns.ITopic | None = None
        for function in functions:
            self._watch_function(function)
        for name, mapping in streams.items():
            self._watch_stream(name, mapping)
        for function, rule in schedules.items():
            self._watch_schedule(function, rule)
        self._watch_storage(storage)
        self._alarm("GatewayErrors", aws_metric("ApiGateway", "5xx", ApiId=api_id), periods=2)
        if not options.emulator:  # ministack refuses metric math.
            self._watch_quarantine()
        if options.alarm_topic_arn or options.alarm_email:
            self.provide_topic()

    def provide_topic(self) -> sns.ITopic:
        """The topic that every alarm goes to. There is none until it is asked for."""
        if self._topic is None:
            self._topic = self._destination()
            for alarm in self._alarms:
                alarm.add_alarm_action(actions.SnsAction(self._topic))
        return self._topic

    def _watch_function(self, function: Function) -> None:
        name, resource = function.spec.name, function.resource
        self._alarm("Errors", resource.metric_errors(period=PERIOD), about=name, periods=2)
        self._alarm("Throttles", resource.metric_throttles(period=PERIOD), about=name, periods=2)
        if any(isinstance(trigger, StreamTrigger) for trigger in function.spec.triggers):
            age = resource.metric("IteratorAge", statistic="Maximum", period=PERIOD)
            self._alarm("IteratorAge", age, about=name, above=STREAM_LAG.to_milliseconds())
        if any(isinstance(trigger, InvokeTrigger) for trigger in function.spec.triggers):
            self._watch_invocations(function)
        alerts = {ALERTS_BY_TRIGGER.get(type(trigger)) for trigger in function.spec.triggers}
        for alert in sorted(filter(None, alerts | {ALERTS_BY_FUNCTION.get(name)})):
            metric = service_metric(self._options.name, name, alert)
            self._alarm(alert, metric, about=name, periods=ALERT_PERIODS[alert])

    def _watch_invocations(self, function: Function) -> None:
        def watch(name: str, statistic: str, above: float = 0, periods: int = 1) -> None:
            metric = function.resource.metric(name, statistic=statistic, period=PERIOD)
            self._alarm(name, metric, about=function.spec.name, above=above, periods=periods)

        watch("AsyncEventAge", "Maximum", above=WAKE_UP_LAG.to_milliseconds(), periods=2)
        # What Lambda drops goes to the timer queue, unless that fails too.
        watch("AsyncEventsDropped", "Sum", periods=2)
        watch("DestinationDeliveryFailures", "Sum")

    def _watch_stream(self, name: str, mapping: CfnEventSourceMapping) -> None:
        def metric(metric_name: str) -> cloudwatch.Metric:
            return aws_metric("Lambda", metric_name, EventSourceMappingUUID=mapping.ref)

        self._alarm("ParkedBatches", metric("OnFailureDestinationDeliveredEventCount"), about=name)
        self._alarm("DroppedRecords", metric("DroppedEventCount"), about=name)
        # An idle poll reports 0 and a disabled mapping reports nothing, so it is the reports that count.
        self._alarm_on_silence(
            "NoPolls", metric("PolledEventCount").with_(statistic="SampleCount"), about=name
        )

    def _watch_schedule(self, function: Function, rule: events.Rule) -> None:
        """A rule can fire without reaching its function, and a stream can run one whose rule is off."""
        name = function.spec.name
        self._alarm_on_silence("NoRuns", function.resource.metric_invocations(period=PERIOD), about=name)
        ticks = aws_metric("Events", "Invocations", RuleName=rule.rule_name)
        self._alarm_on_silence("NoRuns", ticks, about=f"{name}_schedule")

    def _watch_storage(self, storage: Storage) -> None:
        for spec, queue in storage.queues.items():
            if spec == topology.UNSEQUENCED_QUEUE:
                self._alarm("Unsequenced", queue.metric_approximate_number_of_messages_visible(period=PERIOD))
            else:
                age = queue.metric_approximate_age_of_oldest_message(period=PERIOD)
                # A timer's age may include the time for which it was set.
                lag = QUEUE_LAG.to_seconds() + (MAX_TIMER_SECONDS if spec == topology.TIMER_QUEUE else 0)
                self._alarm("QueueAge", age, about=spec.name, above=lag, periods=2)
        # S3 counts once a day. This is the alarm that stays on until the batches have been replayed.
        waiting = aws_metric(
            "S3", "NumberOfObjects", BucketName=storage.parked.bucket_name, StorageType="AllStorageTypes"
        )
        self._alarm(
            "ParkedBatches", waiting.with_(statistic="Maximum", period=Duration.days(1)), about="waiting"
        )

    def _watch_quarantine(self) -> None:
        # A job folds what `fold` could not.
        metrics = {
            f"{outcome.lower()}_{function.name}": service_metric(
                self._options.name, function.name, f"Receipts{outcome}"
            )
            for outcome in ("Folded", "Quarantined")
            for function in (topology.FOLD, topology.JOBS)
        }
        total = " + ".join(f"FILL({name}, 0)" for name in metrics)
        quarantined = " + ".join(f"FILL({name}, 0)" for name in metrics if name.startswith("quarantined"))
        rate = cloudwatch.MathExpression(
            expression=f"IF(({total}) >= {FEWEST_RECEIPTS_FOR_A_RATE}, 100 * ({quarantined}) / ({total}), 0)",
            using_metrics=metrics,
            label="Receipts quarantined, %",
            period=PERIOD,
        )
        self._alarm("QuarantineRate", rate, above=QUARANTINE_PERCENT, periods=3)

    def _alarm(
        self, kind: str, metric: cloudwatch.IMetric, *, about: str = "", above: float = 0, periods: int = 1
    ) -> None:
        self._add(
            kind,
            about,
            metric=metric,
            threshold=above,
            comparison_operator=cloudwatch.ComparisonOperator.GREATER_THAN_THRESHOLD,
            evaluation_periods=periods,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )

    def _alarm_on_silence(self, kind: str, metric: cloudwatch.IMetric, *, about: str) -> None:
        self._add(
            kind,
            about,
            metric=metric,
            threshold=1,
            comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
            evaluation_periods=SILENT_PERIODS,
            treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
        )

    def _add(self, kind: str, about: str, **condition: Any) -> None:
        name = "-".join(filter(None, [self._options.name, kind, about]))
        alarm = cloudwatch.Alarm(
            self,
            kind + construct_id(about),
            alarm_name=name,
            alarm_description=f"Runbook: docs/operations.md#{kind.lower()}",
            **condition,
        )
        self._alarms.append(alarm)
        self.names.append(name)

    def _destination(self) -> sns.ITopic:
        options = self._options
        if options.alarm_topic_arn:
            return sns.Topic.from_topic_arn(self, "Topic", options.alarm_topic_arn)
        topic = sns.Topic(self, "Topic", enforce_ssl=True)
        if options.alarm_email:
            topic.add_subscription(subscriptions.EmailSubscription(options.alarm_email))
        # Enforcing TLS replaces the default policy, which is what would have let CloudWatch in.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        return topic
