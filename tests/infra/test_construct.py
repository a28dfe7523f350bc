"""`Fanlog` in a team's own app, twice in one stack."""

import ast
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import msgspec
import pytest

from fanlog import cdk
from fanlog.cdk.options import Options
from fanlog_service.operations.outputs import read_outputs
from tests.infra.template import ROOT, Template
from tests.infra.test_upgrade import BASELINE

# These may never change: a deployment's queues are named after them.
FIRST, SECOND = "Shop-Events-4e5417d2", "Shop-Eu-Events-fce82f4d"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out, bundle = tmp_path_factory.mktemp("app"), tmp_path_factory.mktemp("bundle")
    (bundle / "handler.py").touch()
    command = [sys.executable, "-m", "tests.infra.constructs_app", out, bundle]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return out


@pytest.fixture(scope="module")
def shop(out):
    return Template(out / "shop" / "Shop.template.json")


@pytest.fixture(scope="module")
def told(out):
    return json.loads((out / "told.json").read_text())


@pytest.mark.parametrize(("prefix", "own", "other"), [("Events", FIRST, SECOND), ("EuEvents", SECOND, FIRST)])
def test_each_construct_names_only_its_own_queues_alarms_and_metrics(shop, prefix, own, other):
    resources = json.dumps([each for id, each in shop.resources.items() if id.startswith(prefix)])
    assert other not in resources
    for use in (f'"QueuePrefix": "{own}_sub_"', f":{own}_sub_*", f'"{own}-Errors-push"', f'"Value": "{own}"'):
        assert use in resources
    assert not re.search(r"Shop(?!-(Eu-)?Events-[0-9a-f]{8})", resources)


def test_no_two_resources_share_a_name(shop):
    kinds = ("QueueName", "AlarmName", "DashboardName", "Name", "FunctionName")
    named = (
        "SQS::Queue",
        "CloudWatch::Alarm",
        "CloudWatch::Dashboard",
        "ApiGatewayV2::Api",
        "Lambda::Function",
    )
    names = [
        each[key]
        for kind, key in zip(named, kinds, strict=True)
        for each in shop.all(f"AWS::{kind}")
        if key in each
    ]
    assert len(set(names)) == len(names) > 150


def test_default_names_are_legal_and_differ_wherever_the_places_do(told):
    names = told["names"]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,28}", name) for name in names)
    assert names[:2] == [FIRST, "Shop-Events"]


def test_it_exposes_its_url_role_tables_and_the_topic_that_its_alarms_go_to(shop):
    outputs = {key: shop.resolve(each["Value"]) for key, each in shop.document["Outputs"].items()}
    assert (outputs["ApiUrl"], outputs["OwnLog"]) == ("EventsApiHttp.ApiEndpoint", "EventsStorageLogTable")
    actions = {
        (a["AlarmName"].startswith(FIRST), *a["AlarmActions"]) for a in shop.all("AWS::CloudWatch::Alarm")
    }
    assert actions == {(True, outputs["OwnTopic"]), (False, "Pager")}
    (granted,) = [id for id, each in shop.of_type("AWS::IAM::Policy").items() if "Inbox" in json.dumps(each)]
    assert granted.startswith("EventsPushRole")


@pytest.mark.parametrize(("construct", "table"), [("Events", "Events"), ("Eu/Events", "EuEvents")])
def test_admin_finds_each_construct_by_its_outputs(shop, construct, table):
    outputs = [
        {"OutputKey": key, "OutputValue": shop.resolve(each["Value"]), **each}
        for key, each in shop.document["Outputs"].items()
    ]
    cloudformation = SimpleNamespace(describe_stacks=lambda **_: {"Stacks": [{"Outputs": outputs}]})
    assert read_outputs(cloudformation, "Shop", construct).control_table == f"{table}StorageControlTable"


def test_bad_options_are_refused_by_their_keywords(told):
    assert [refusal.split()[0] for refusal in told["refusals"]] == [
        "name:",
        "keep_data:",
        "extra_ranges:",
        "domain_name",
        "reserved_concurrency.pusher:",
        "warm_throughput[...].writes:",
        "name:",
        "name:",
        "domain_name:",
        "warm_throughput.log:",
    ]
    assert ["must be known at synthesis" in refusal for refusal in told["tokens"]] == [True] * 4


def test_a_name_may_repeat_in_stacks_that_may_go_to_different_places(told):
    assert told["sharing"] == [True, False, False]


def test_the_manuals_way_to_subscribe_a_queue_works_from_a_stack_that_uses_the_url(out):
    consumer = Template(out / "shop" / "Consumer.template.json")
    (queue,) = consumer.of_type("AWS::SQS::Queue").values()
    assert queue["Tags"] == [{"Key": "fanlog-subscriber", "Value": "true"}]
    (key,) = consumer.of_type("AWS::KMS::Key").values()
    assert "EventsPushRole" in json.dumps(key["KeyPolicy"])


def test_tagging_the_whole_stack_opens_only_the_teams_own_queue(shop):
    tags = {(q.get("QueueName") is None, q["Tags"][0]["Value"]) for q in shop.all("AWS::SQS::Queue")}
    assert tags == {(True, "true"), (False, "false")}


def test_the_released_keywords_defaults_and_attributes_stay(told):
    unset = """name alarm_email alarm_topic_arn domain_name certificate_arn dead_letter_days
        reserved_concurrency provisioned_concurrency warm_throughput bundle"""
    defaults = dict.fromkeys(unset.split()) | {
        "keep_data": True,
        "allow_http": False,
        "extra_ranges": (),
        "log_retention_days": 30,
        "max_mappings": 200,
        "emulator": False,
    }
    assert {name: repr(each) for name, each in defaults.items()}.items() <= told["keywords"].items()
    assert {"name", "api_url", "domain_target", "push_role", "tables", "alarm_topic"} <= {*told["attributes"]}
    assert told["tables"][:7] == ["control", "messages", "log", "deliveries", "jobs", "receipts", "outbound"]
    assert {"BundleFailed", "Fanlog", "InvalidOption", "Tables", "WarmThroughput"} <= {*cdk.__all__}
    assert cdk.WarmThroughput.__struct_fields__[:2] == ("reads", "writes")


def test_the_ready_made_stack_takes_stack_keywords_and_keeps_its_logical_ids(out):
    artifact = json.loads((out / "ready" / "manifest.json").read_text())["artifacts"]["Fanlog"]
    assert artifact["environment"] == "aws://111111111111/eu-west-1"
    assert artifact["properties"]["terminationProtection"]
    template = Template(out / "ready" / "Fanlog.template.json")
    assert json.loads(BASELINE.read_text()).keys() <= template.resources.keys()
    assert template.environment("provision")["FANLOG_QUEUE_PREFIX"] == "Renamed_"


def test_the_ready_made_stack_keeps_its_outputs(customized):
    released = """ApiUrl KeyId ControlTable MessagesTable ReceiptsTable OutboundTable ParkedBucket
        FanoutFunction SequenceQueue UnsequencedQueue PushRoleArn DomainTarget"""
    assert set(released.split()) <= customized.document["Outputs"].keys()


def test_every_option_is_a_keyword_that_is_passed_on():
    source = ast.parse((ROOT / "sdk" / "fanlog" / "cdk" / "construct.py").read_text())
    (call,) = [
        n for n in ast.walk(source) if isinstance(n, ast.Call) and ast.unparse(n.func) == "from_keywords"
    ]
    passed = {each.arg: ast.unparse(each.value) for each in call.keywords} | {"name": "name"}
    assert passed == {field.name: field.name for field in msgspec.structs.fields(Options)}
