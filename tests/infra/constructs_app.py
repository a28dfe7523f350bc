"""A team's own app, which `test_construct.py` runs once. It writes what it was told to `told.json`."""

import json
import sys
from pathlib import Path

from aws_cdk import App, CfnOutput, CfnParameter, Environment, NestedStack, Stack, Stage, Validations
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from cdk_nag import AwsSolutionsChecks
from constructs import Construct

from fanlog.cdk import Fanlog, InvalidOption, WarmThroughput
from fanlog.cdk.naming import default_name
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
    ],
}
(out / "told.json").write_text(json.dumps(told))
