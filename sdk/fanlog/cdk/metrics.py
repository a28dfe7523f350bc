"""The metrics that the alarms and the dashboard read."""

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch

NAMESPACE = "Fanlog"
PERIOD = Duration.minutes(5)


def aws_metric(service: str, name: str, **dimensions: str) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=f"AWS/{service}",
        metric_name=name,
        dimensions_map=dimensions,
        statistic="Sum",
        period=PERIOD,
    )


def service_metric(deployment: str, function: str, name: str) -> cloudwatch.Metric:
    dimensions = {"service": function, "stack": deployment}
    return cloudwatch.Metric(
        namespace=NAMESPACE, metric_name=name, dimensions_map=dimensions, statistic="Sum", period=PERIOD
    )


def service_metrics_of(deployment: str, function: str) -> cloudwatch.MathExpression:
    """Every metric that a function writes, for a graph."""
    terms = f'{{{NAMESPACE},service,stack}} service="{function}" stack="{deployment}"'
    return cloudwatch.MathExpression(expression=f"SEARCH('{terms}', 'Sum')", label="", period=PERIOD)
