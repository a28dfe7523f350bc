"""One page, in the order in which trouble is traced: alarms, the API, lag, functions, tables, traffic."""

from collections.abc import Iterable

from aws_cdk import Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from fanlog.cdk.function import Function
from fanlog.cdk.metrics import aws_metric, service_metrics_of
from fanlog.cdk.storage import Storage
from fanlog_service.topology import StreamTrigger


def add_dashboard(
    scope: Construct,
    *,
    deployment: str,
    storage: Storage,
    api_id: str,
    functions: list[Function],
    alarm_names: list[str],
) -> None:
    def api(name: str, statistic: str = "Sum") -> cloudwatch.Metric:
        metric = aws_metric("ApiGateway", name, ApiId=api_id)
        return metric.with_(statistic=statistic, label=f"{name} {statistic}")

    def by_function(
        name: str, statistic: str = "Sum", of: list[Function] = functions
    ) -> list[cloudwatch.Metric]:
        return [each.resource.metric(name, statistic=statistic, label=each.spec.name) for each in of]

    def by_table(name: str) -> list[cloudwatch.Metric]:
        return [
            table.metric(name, statistic="Sum", label=spec.name) for spec, table in storage.tables.items()
        ]

    def by_queue(name: str) -> list[cloudwatch.Metric]:
        return [
            queue.metric(name, statistic="Maximum", label=spec.name) for spec, queue in storage.queues.items()
        ]

    readers = [f for f in functions if any(isinstance(trigger, StreamTrigger) for trigger in f.spec.triggers)]
    graphs: dict[str, Iterable[cloudwatch.IMetric]] = {
        "API requests": [api("Count")],
        "API errors": [api("4xx"), api("5xx")],
        "API latency, ms": [api("Latency", "p50"), api("Latency", "p99")],
        "Stream lag, ms": by_function("IteratorAge", "Maximum", readers),
        "Oldest queued message, s": by_queue("ApproximateAgeOfOldestMessage"),
        "Queued messages": by_queue("ApproximateNumberOfMessagesVisible"),
        "Function errors": by_function("Errors"),
        "Function throttles": by_function("Throttles"),
        "Concurrent executions": by_function("ConcurrentExecutions", "Maximum"),
        "Function duration p99, ms": by_function("Duration", "p99"),
        "Write units": by_table("ConsumedWriteCapacityUnits"),
        "Read units": by_table("ConsumedReadCapacityUnits"),
        "Throttled writes": by_table("WriteThrottleEvents"),
        "Throttled reads": by_table("ReadThrottleEvents"),
        **{f"Counted by {f.spec.name}": [service_metrics_of(deployment, f.spec.name)] for f in functions},
    }
    # Dashboards are not regional, so one name would clash across regions.
    name = f"{deployment}-{Stack.of(scope).region}"
    dashboard = cloudwatch.Dashboard(scope, "Dashboard", dashboard_name=name)
    alarms = [cloudwatch.Alarm.from_alarm_name(dashboard, each, each) for each in alarm_names]
    by_state = cloudwatch.AlarmStatusWidgetSortBy.STATE_UPDATED_TIMESTAMP
    dashboard.add_widgets(
        cloudwatch.AlarmStatusWidget(title="Alarms", alarms=alarms, sort_by=by_state, width=24, height=6)
    )
    dashboard.add_widgets(
        *(cloudwatch.GraphWidget(title=title, left=list(lines), width=8) for title, lines in graphs.items())
    )
