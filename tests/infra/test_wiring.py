"""Every route and trigger of the topology is in the template, and the template is fit for a new account."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fanlog_service import topology
from fanlog_service.topology import HttpTrigger, InvokeTrigger, QueueTrigger, ScheduleTrigger, StreamTrigger
from tests.infra.template import queue_arn, table_attribute


def each_trigger(kind):
    pairs = [(f, trigger) for f in topology.FUNCTIONS for trigger in f.triggers if isinstance(trigger, kind)]
    return pytest.mark.parametrize(("function", "trigger"), pairs, ids=[f.name for f, _ in pairs])


def may_invoke(template, principal, function):
    permissions = template.all("AWS::Lambda::Permission")
    wanted = (principal, template.function_arn(function.name))
    return any((p["Principal"], p["FunctionName"]) == wanted and p["SourceArn"] for p in permissions)


@each_trigger(HttpTrigger)
def test_route_reaches_its_function(template, function, trigger):
    routes = {route["RouteKey"]: route for route in template.of_type("AWS::ApiGatewayV2::Route").values()}
    for key in trigger.route_keys:
        integration = template.resources[routes[key]["Target"]["Fn::Join"][1][1]["Ref"]]["Properties"]
        assert template.resolve(integration["IntegrationUri"]) == template.function_arn(function.name)
        assert integration["PayloadFormatVersion"] == "2.0"
    assert may_invoke(template, "apigateway.amazonaws.com", function)
    assert function.timeout_seconds <= 30


@each_trigger(StreamTrigger)
def test_stream_is_read_from_its_start_and_parks_what_fails(template, function, trigger):
    source = table_attribute(trigger.table.name, "StreamArn")
    (mapping,) = [each for each in template.mappings(function.name) if each["EventSourceArn"] == source]
    assert mapping["StartingPosition"] == "TRIM_HORIZON"
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert mapping["DestinationConfig"]["OnFailure"]["Destination"] == "StorageParked.Arn"
    assert mapping["MaximumRecordAgeInSeconds"] < 24 * 3600
    assert [json.loads(each["Pattern"]) for each in mapping["FilterCriteria"]["Filters"]] == [trigger.pattern]


@each_trigger(QueueTrigger)
def test_queue_is_polled_and_outlasts_its_function(template, function, trigger):
    name = f"Fanlog_{trigger.queue.name}" + (".fifo" if trigger.queue.fifo else "")
    (mapping,) = [
        each for each in template.mappings(function.name) if each["EventSourceArn"] == queue_arn(name)
    ]
    (queue,) = [each for each in template.all("AWS::SQS::Queue") if each["QueueName"] == name]
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    # topology.py says why `sequence` has less than the six timeouts that AWS advises.
    timeouts = 1.5 if function == topology.SEQUENCE else 6
    assert queue["VisibilityTimeout"] >= timeouts * template.function(function.name)["Timeout"]


@each_trigger(InvokeTrigger)
def test_a_failed_invocation_goes_to_its_queue_and_no_chain_is_cut_short(template, function, trigger):
    configs = template.all("AWS::Lambda::EventInvokeConfig")
    name = template.resolve({"Ref": template.functions[function.name]})
    (config,) = [each for each in configs if each["FunctionName"] == name]
    assert config["DestinationConfig"]["OnFailure"]["Destination"] == queue_arn(
        f"Fanlog_{trigger.failures.name}"
    )
    assert (config["MaximumRetryAttempts"], config["MaximumEventAgeInSeconds"]) == (
        0,
        trigger.max_age_seconds,
    )
    assert template.function(function.name)["RecursiveLoop"] == "Allow"


def test_an_upgrade_makes_no_sleeping_subscription_before_it_can_be_woken(template):
    earlier = template.resources[template.functions["control"]]["DependsOn"]
    assert {template.functions[name] for name in ("fanout", "jobs", "provision", "push")} <= set(earlier)


@pytest.mark.parametrize("writer", ["control", "ingest"])
def test_an_upgrade_takes_no_text_before_it_can_be_read(template, writer):
    earlier = template.resources[template.functions[writer]]["DependsOn"]
    assert {template.functions[name] for name in ("fold", "jobs", "sweep")} <= set(earlier)


@each_trigger(ScheduleTrigger)
def test_schedule_starts_its_function(template, function, trigger):
    arn = template.function_arn(function.name)
    (rule,) = [rule for rule in template.all("AWS::Events::Rule") if rule["Targets"][0]["Arn"] == arn]
    assert rule["ScheduleExpression"].startswith(f"rate({trigger.every_seconds // 60} minute")
    assert may_invoke(template, "events.amazonaws.com", function)


def test_defaults_reserve_no_concurrency_which_a_new_account_would_refuse(template):
    assert "ReservedConcurrentExecutions" not in template.path.read_text()
    assert "ProvisionedConcurrency" not in template.path.read_text()


def test_tables_can_be_restored_and_logs_expire(template):
    for table in template.all("AWS::DynamoDB::Table"):
        assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
        assert table["TimeToLiveSpecification"] == {"AttributeName": topology.TTL_ATTRIBUTE, "Enabled": True}
    retention = [group["RetentionInDays"] for group in template.all("AWS::Logs::LogGroup")]
    assert retention == [30] * len(template.functions)


def test_reconciler_is_deleted_before_the_teardown_runs(template):
    (teardown,) = template.of_type("AWS::CloudFormation::CustomResource")
    reconciler = [id for id in template.resources if id.startswith("Provision")]
    assert template.functions["provision"] in reconciler
    assert all(teardown in template.resources[id]["DependsOn"] for id in reconciler)


def test_cfn_lint_finds_nothing(template, customized):
    # W3005 is a DependsOn that a reference already implies. CDK writes those, and they do no harm.
    command = [
        Path(sys.executable).with_name("cfn-lint"),
        "-i",
        "W3005",
        "-t",
        template.path,
        customized.path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_lambda_logs_its_own_lines_only_for_failures_as_the_cost_model_assumes(template):
    for spec in topology.FUNCTIONS:
        logging = template.function(spec.name)["LoggingConfig"]
        assert (logging["LogFormat"], logging["SystemLogLevel"]) == ("JSON", "WARN")
