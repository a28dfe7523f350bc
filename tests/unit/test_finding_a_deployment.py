"""How `fanlog admin` tells one deployment from its neighbours in a stack and in an account."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from fanlog.check.findings import likely_cause
from fanlog_service.operations.outputs import (
    NotDeployed,
    Outputs,
    SeveralConstructs,
    output_description,
    read_outputs,
)
from fanlog_service.operations.wiring import FEEDS, HiddenSettings, Wiring


def stack_with(*paths):
    keys = [field.title().replace("_", "") for field in Outputs._fields]
    outputs = [
        {
            "OutputKey": f"{key}1234ABCD" if path else key,
            "OutputValue": path,
            "Description": output_description(path, key) or "",
        }
        for path in paths
        for key in keys
    ]
    described = {"Stacks": [{"Outputs": outputs, "StackStatus": "CREATE_COMPLETE"}]}
    return SimpleNamespace(describe_stacks=lambda **_: described)


@pytest.mark.parametrize(
    ("paths", "typed", "found"),
    [
        ([""], None, ""),
        (["Events"], None, "Events"),
        (["", "Events"], None, ""),
        (["Events", "MoreEvents"], " events ", "Events"),
        (["Events", "Eu/Events"], "Events", "Events"),
        (["Events", "Eu/Events"], "Shop/Eu/Events", "Eu/Events"),
        (["Texts", "Eu/Events"], "Events", "Eu/Events"),
    ],
)
def test_a_construct_is_found_by_its_id_or_path(paths, typed, found):
    assert set(read_outputs(stack_with(*paths), "Shop", typed)) == {found}


@pytest.mark.parametrize(
    ("paths", "typed", "error", "said"),
    [
        ([], None, NotDeployed, "lacks the outputs"),
        ([""], "Events", NotDeployed, "no Fanlog construct Events"),
        (["Events", "Texts"], "Event", NotDeployed, "it has Events, Texts"),
        (["Events", "Texts"], None, SeveralConstructs, "--construct: Events, Texts"),
        (["Eu/Events", "Us/Events"], "Events", SeveralConstructs, "Eu/Events, Us/Events"),
    ],
)
def test_it_never_guesses_between_constructs(paths, typed, error, said):
    with pytest.raises(error, match=said):
        read_outputs(stack_with(*paths), "Shop", typed)


def test_the_alarms_of_a_deployment_whose_name_begins_alike_are_left_out():
    kinds = {
        "Shop-Errors-push": "errors",
        "Shop-GatewayErrors": "gatewayerrors",
        "Shop-eu-Errors-push": "errors",
        "Shop-eu-GatewayErrors": "gatewayerrors",
        "Shop-Latency": "",
    }
    rest = {"StateValue": "OK", "AlarmConfigurationUpdatedTimestamp": datetime.now(UTC)}
    alarms = [
        {"AlarmName": name, "AlarmDescription": f"Runbook#{kind}", **rest} for name, kind in kinds.items()
    ]
    pages = SimpleNamespace(paginate=lambda **_: [{"MetricAlarms": alarms}])
    outputs = Outputs(*["https://sqs/1/Shop_sequence.fifo"] * len(Outputs._fields))
    wiring = Wiring(lambda _: SimpleNamespace(get_paginator=lambda _: pages), "Shop", outputs)
    assert [alarm.name for alarm in wiring.alarms()] == ["Shop-Errors-push", "Shop-GatewayErrors"]


def test_an_environment_that_lambda_withholds_names_the_missing_right():
    function = {
        "FunctionName": "f",
        "Description": f"Shop {FEEDS[0].function}",
        "Environment": {"Error": {"ErrorCode": "AccessDeniedException"}},
    }
    resources = [{"ResourceType": "AWS::Lambda::Function", "PhysicalResourceId": "f"}]
    pages = SimpleNamespace(paginate=lambda **_: [{"StackResourceSummaries": resources}])
    aws = SimpleNamespace(get_paginator=lambda _: pages, get_function=lambda **_: {"Configuration": function})
    outputs = Outputs(*["https://sqs/1/Shop_sequence.fifo"] * len(Outputs._fields))
    with pytest.raises(HiddenSettings) as raised:
        Wiring(lambda _: aws, "Shop", outputs).mapping(FEEDS[0])
    assert "kms:Decrypt" in likely_cause(raised.value)
