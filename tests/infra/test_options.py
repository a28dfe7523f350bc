import re

import msgspec
import pytest

from fanlog.cdk.options import InvalidOption, Options
from infra.options import read_options
from tests.infra.template import ROOT

DATA = ("AWS::DynamoDB::Table", "AWS::KMS::Key", "AWS::S3::Bucket", "AWS::Logs::LogGroup")


def deletion_policies(template):
    return {each["DeletionPolicy"] for each in template.resources.values() if each["Type"] in DATA}


def values_of(template, setting):
    return {template.environment(name).get(setting) for name in template.functions} - {None}


def test_destroy_keeps_the_data_unless_told_not_to(template, customized):
    assert deletion_policies(template) == {"RetainExceptOnCreate"}
    assert deletion_policies(customized) == {"Delete"}
    for stack, emptied in ((template, ""), (customized, "StorageParked")):
        assert stack.all("AWS::CloudFormation::CustomResource")[0]["Bucket"] == emptied


@pytest.mark.parametrize(
    ("setting", "default", "chosen"),
    [
        ("FANLOG_ALLOW_HTTP", "false", "true"),
        ("FANLOG_EXTRA_RANGES", "", "10.0.0.0/8,fd00::/8"),
        ("FANLOG_DEAD_LETTER_DAYS", "0", "90"),
        ("FANLOG_STACK", "Fanlog", "Orders-eu"),
        ("FANLOG_QUEUE_PREFIX", "Fanlog_", "Orders-eu_"),
    ],
)
def test_option_reaches_the_functions(template, customized, setting, default, chosen):
    assert (values_of(template, setting), values_of(customized, setting)) == ({default}, {chosen})


def test_custom_domain_is_the_public_url_and_is_mapped_at_its_root(customized):
    assert values_of(customized, "FANLOG_PUBLIC_URL") == {"https://events.example.com"}
    assert customized.document["Outputs"]["ApiUrl"]["Value"] == "https://events.example.com"
    (mapping,) = customized.all("AWS::ApiGatewayV2::ApiMapping")
    assert "ApiMappingKey" not in mapping


def test_api_calls_the_alias_that_holds_provisioned_concurrency(customized):
    ((id, alias),) = customized.of_type("AWS::Lambda::Alias").items()
    assert alias["ProvisionedConcurrencyConfig"] == {"ProvisionedConcurrentExecutions": 20}
    targets = [
        each["IntegrationUri"] for each in customized.of_type("AWS::ApiGatewayV2::Integration").values()
    ]
    assert {"Ref": id} in targets
    assert customized.function("push")["ReservedConcurrentExecutions"] == 400


def test_warm_throughput_covers_the_table_and_its_index(customized):
    (table,) = [each for each in customized.all("AWS::DynamoDB::Table") if "WarmThroughput" in each]
    wanted = {"ReadUnitsPerSecond": 12_000, "WriteUnitsPerSecond": 50_000}
    assert table["WarmThroughput"] == table["GlobalSecondaryIndexes"][0]["WarmThroughput"] == wanted


@pytest.mark.parametrize(
    ("context", "error"),
    [
        ({"keepdata": "false"}, "did you mean keepData?"),
        ({"keepData": "maybe"}, "$.keepData"),
        ({"stackName": "a" * 30}, "$.stackName"),
        ({"domainName": "events.example.com"}, "must be given together"),
        ({"extraRanges": ["10.0.0.1/8"]}, "extraRanges: 10.0.0.1/8 has host bits set"),
        ({"extraRanges": "[oops"}, "extraRanges: JSON is malformed"),
        ({"logRetentionDays": 11}, "$.logRetentionDays"),
        ({"reservedConcurrency": {"pusher": 5}}, "reservedConcurrency.pusher: must be one of"),
        ({"provisionedConcurrency": {"push": 5}}, "provisionedConcurrency.push: must be one of"),
        ({"provisionedConcurrency": {"publish": 5}, "reservedConcurrency": {"publish": 4}}, "is more than"),
    ],
)
def test_bad_option_is_refused_by_name(context, error):
    with pytest.raises(InvalidOption, match=re.escape(error)):
        read_options(context)


def test_every_option_is_documented():
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert [
        f.encode_name for f in msgspec.structs.fields(Options) if f"`{f.encode_name}`" not in manual
    ] == []
