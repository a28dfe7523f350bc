"""A team's own app, which `test_construct.py` runs once. It writes what it was told to `told.json`."""

import json
import re
import sys
from pathlib import Path

from aws_cdk import (
    App,
    CfnOutput,
    CfnParameter,
    Environment,
    NestedStack,
    Stack,
    Stage,
    Tags,
    Token,
    Validations,
)
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from cdk_nag import AwsSolutionsChecks
from constructs import Construct

from fanlog.cdk import Fanlog, InvalidOption, WarmThroughput
from fanlog.cdk.naming import default_name, share_an_environment
from infra.stack import FanlogStack

out, bundle = map(Path, sys.argv[1:])
env = Environment(account="111111111111", region="eu-west-1")

app = App(outdir=str(out / "shop"))
shop = Stack(app, "Shop", env=env)
events = Fanlog(shop, "Events", bundle=bundle, warm_throughput={"log": WarmThroughput(writes=5000)})
Fanlog(
    Construct(shop, "Eu"),
    "Events",
    bundle=bundle,
    # Values that only a deployment knows.
    alarm_topic_arn=sns.Topic(shop, "Pager").topic_arn,
    extra_ranges=[CfnParameter(shop, "Range").value_as_string],
    domain_name="eu.example.com",
    certificate_arn=CfnParameter(shop, "Certificate").value_as_string,
)
# cdk-nag would refuse this queue, had the construct turned it on.
sqs.Queue(shop, "Inbox").grant_send_messages(events.push_role)
CfnOutput(shop, "ApiUrl", value=events.api_url)
CfnOutput(shop, "OwnLog", value=events.tables.log.table_name)
CfnOutput(shop, "OwnTopic", value=events.alarm_topic.topic_arn)
Tags.of(shop).add("fanlog-subscriber", "true")

consumer = Stack(app, "Consumer", env=env)
key = kms.Key(consumer, "Key")
queue = sqs.Queue(consumer, "Inbox", encryption_master_key=key)
CfnOutput(consumer, "ApiUrl", value=events.api_url)
(sample,) = re.findall(r"```python\n(Tags.*?)```", Path("docs/cdk.md").read_text(), re.DOTALL)
exec(sample, {"Tags": Tags, "iam": iam, "events": events, "queue": queue, "key": key})
app.synth()

app = App(outdir=str(out / "ready"))
ready = FanlogStack(app, bundle=bundle, env=env, stack_name="Renamed", termination_protection=True)
Validations.of(app).add_plugins(AwsSolutionsChecks(app))
app.synth()


def name_of(stack, *ids):
    scope = stack if isinstance(stack, Stack) else Stack(App(), stack)
    for each in ids:
        scope = Construct(scope, each)
    return default_name(scope)


def refusal(stack=None, **options):
    try:
        Fanlog(stack or Stack(App(), "Bad"), "Again", bundle=bundle, **options)
    except InvalidOption as error:
        return str(error)


told = {
    "names": [
        name_of("Shop", "Events"),
        name_of("Shop-Events", "Default"),
        name_of("a-b", "c"),
        name_of("a", "b-c"),
        name_of("a", "b_c"),
        name_of("x" * 128, "One"),
        name_of("x" * 128, "Two"),
        name_of("x" * 128, "Default"),
        name_of(Stack(Stage(App(), "Prod"), "Shop"), "Events"),
        name_of(NestedStack(Stack(App(), "Shop"), "Inner"), "Events"),
    ],
    "refusals": [
        refusal(name="under_score"),
        refusal(keep_data="false"),
        refusal(extra_ranges="10.0.0.0/8"),
        refusal(domain_name="events.example.com"),
        refusal(reserved_concurrency={"pusher": 5}),
        refusal(warm_throughput={"log": WarmThroughput(writes=1)}),
        refusal(ready, name="Renamed"),
        refusal(Stack(app, "Beside", env=env), name="Renamed"),
        refusal(domain_name="https://a.example.com/", certificate_arn="arn:aws:acm:x"),
        refusal(warm_throughput={"log": object()}),
    ],
    "tokens": [
        refusal(dead_letter_days=Token.as_number({"Ref": "Days"})),
        refusal(extra_ranges=Token.as_list({"Ref": "Ranges"})),
        refusal(warm_throughput={"log": WarmThroughput(writes=Token.as_number({"Ref": "Writes"}))}),
        refusal(name=Token.as_string({"Ref": "Name"})),
    ],
    "sharing": [
        share_an_environment(bare := Stack(app, "Bare"), NestedStack(bare, "Inner")),
        share_an_environment(bare, Stack(app, "AlsoBare")),
        share_an_environment(
            ready, Stack(app, "Far", env=Environment(account=env.account, region="us-east-1"))
        ),
    ],
    "attributes": [name for name in dir(events) if not name.startswith("_")],
    "tables": events.tables._fields,
    "keywords": {name: repr(default) for name, default in Fanlog.__init__.__kwdefaults__.items()},
}
(out / "told.json").write_text(json.dumps(told))
