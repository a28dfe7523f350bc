import re

from fanlog_service import telemetry, topology
from tests.infra import recorder
from tests.infra.template import ROOT

SOURCE = "\n".join(path.read_text() for path in (ROOT / "functions").rglob("*.py"))


def alarms(template):
    return {alarm["AlarmName"]: alarm for alarm in template.all("AWS::CloudWatch::Alarm")}


def watched_alerts(template):
    """Each (function, metric) of the service's own that an alarm reads."""
    read = list(alarms(template).values())
    read += [
        m["MetricStat"]["Metric"] for alarm in read for m in alarm.get("Metrics", ()) if "MetricStat" in m
    ]
    return {
        (dimension["Value"], metric["MetricName"])
        for metric in read
        if metric.get("Namespace") == telemetry.NAMESPACE
        for dimension in metric["Dimensions"]
        if dimension["Name"] == "service"
    }


def test_alert_is_watched_in_each_function_that_raised_it(template):
    raised = {(use.function, use.target) for use in recorder.recorded() if use.action == recorder.ALERT}
    assert raised
    assert not raised - watched_alerts(template)


def test_each_alarm_has_an_entry_in_the_runbook(template):
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs" / "operations.md").read_text().lower(), re.MULTILINE)
    linked = {
        alarm["AlarmDescription"].partition("docs/operations.md#")[2] for alarm in alarms(template).values()
    }
    assert linked == set(entries)


def test_each_alert_of_the_service_has_an_alarm_and_no_alarm_watches_a_missing_metric(template):
    watched = {name for _, name in watched_alerts(template)}
    assert watched == set(re.findall(r'telemetry\.alert\(\s*"(\w+)"', SOURCE))


def test_every_function_and_stream_is_watched(template):
    kinds = {f"Fanlog-{kind}-{f.name}" for f in topology.FUNCTIONS for kind in ("Errors", "Throttles")}
    for function in topology.FUNCTIONS:
        for trigger in function.triggers:
            if isinstance(trigger, topology.StreamTrigger):
                kinds.add(f"Fanlog-IteratorAge-{function.name}")
                kinds.add(f"Fanlog-ParkedBatches-{function.name}_{trigger.table.name}")
    assert kinds <= alarms(template).keys()


def watching(template, metric, dimension, id):
    wanted = {"Name": dimension, "Value": template.resolve({"Ref": id})}
    (alarm,) = [
        alarm
        for alarm in alarms(template).values()
        if alarm.get("MetricName") == metric and wanted in alarm["Dimensions"]
    ]
    return alarm["Statistic"], alarm["ComparisonOperator"], alarm["Threshold"], alarm["TreatMissingData"]


def test_a_stream_mapping_that_stops_polling_or_drops_records_raises_an_alarm(template):
    mappings = template.of_type("AWS::Lambda::EventSourceMapping")
    streams = {id: each for id, each in mappings.items() if "StartingPosition" in each}
    triggers = [trigger for function in topology.FUNCTIONS for trigger in function.triggers]
    assert len(streams) == sum(isinstance(trigger, topology.StreamTrigger) for trigger in triggers)
    for id, mapping in streams.items():
        assert mapping["MetricsConfig"] == {"Metrics": ["EventCount"]}
        # An idle poll reports 0, so only the number of reports tells an idle mapping from a disabled one.
        polls = watching(template, "PolledEventCount", "EventSourceMappingUUID", id)
        assert polls == ("SampleCount", "LessThanThreshold", 1, "breaching")
        dropped = watching(template, "DroppedEventCount", "EventSourceMappingUUID", id)
        assert dropped == ("Sum", "GreaterThanThreshold", 0, "notBreaching")


def test_a_schedule_that_stops_raises_an_alarm_even_if_a_stream_still_invokes_its_function(template):
    rules = template.of_type("AWS::Events::Rule")
    assert len(rules) == 2
    for id in rules:
        ticks = watching(template, "Invocations", "RuleName", id)
        assert ticks == ("Sum", "LessThanThreshold", 1, "breaching")
    for name in ("sweep", "provision"):
        runs = watching(template, "Invocations", "FunctionName", template.functions[name])
        assert runs == ("Sum", "LessThanThreshold", 1, "breaching")


def test_every_alarm_goes_to_the_destination_which_lets_cloudwatch_in(customized):
    assert {tuple(alarm["AlarmActions"]) for alarm in alarms(customized).values()} == {("AlarmsTopic",)}
    (policy,) = customized.all("AWS::SNS::TopicPolicy")
    allowed = [s["Principal"] for s in policy["PolicyDocument"]["Statement"] if s["Effect"] == "Allow"]
    assert allowed == [{"Service": "cloudwatch.amazonaws.com"}]
