import json
import re

import pytest

from tests.integration.sns.clients import (
    INVALID,
    refusal,
    sns_client,
)
from tests.support.world import everything


def attributes(sns, arn):
    return sns.get_topic_attributes(TopicArn=arn)["Attributes"]


def set_on(sns, arn, name, value):
    sns.set_topic_attributes(TopicArn=arn, AttributeName=name, AttributeValue=value)


def policy(arn, **statement):
    plain = {
        "Effect": "Allow",
        "Principal": {"AWS": "222222222222"},
        "Action": "sns:Publish",
        "Resource": arn,
    }
    return json.dumps({"Version": "2012-10-17", "Statement": [plain | statement]}, indent=1)


def test_a_topic_is_the_same_through_both_apis(stack, sns, client):
    long_name = "x" * 256
    made, native = sns.create_topic(Name=long_name)["TopicArn"], client.create_topic("a.b", type="fifo")
    prefix = f"arn:aws:sns:{stack.region}:{client.get_account().account_number}:"
    assert re.fullmatch(r"arn:aws:sns:[\w-]+:[1-9]\d{11}:", prefix)
    assert [each["TopicArn"] for each in sns.list_topics()["Topics"]] == [f"{prefix}a.b", made]
    assert (client.get_topic(long_name).type, attributes(sns, f"{prefix}a.b")["FifoTopic"]) == (
        "standard",
        "true",
    )
    for _ in range(2):
        sns.delete_topic(TopicArn=made)
    assert [each.id for each in client.list_topics()] == [native.id]
    assert refusal(sns.publish, TopicArn=made, Message="m")[0] == ("NotFound", 404)


def test_a_repeat_must_agree_with_what_it_states(sns):
    tags = [{"Key": "team", "Value": "shop"}, {"Key": "tier", "Value": "1"}]
    arn = sns.create_topic(Name="t", Attributes={"DisplayName": "Shop"}, Tags=tags)["TopicArn"]
    assert sns.create_topic(Name="t", Attributes={"SignatureVersion": "1"}, Tags=tags[:1])["TopicArn"] == arn
    assert refusal(sns.create_topic, Name="t", Attributes={"DisplayName": "Other"})[0] == INVALID
    assert refusal(sns.create_topic, Name="t", Tags=[{"Key": "new", "Value": ""}])[0] == INVALID


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KmsMasterKeyId", "alias/aws/sns"),
        ("HTTPSuccessFeedbackRoleArn", "arn:aws:iam::222222222222:role/logs"),
        ("SQSSuccessFeedbackSampleRate", "100"),
        ("TracingConfig", "Active"),
        ("ArchivePolicy", '{"MessageRetentionPeriod": "30"}'),
        ("MaximumMessageSize", "1048576"),
        ("ContentBasedDeduplication", "true"),
        ("SignatureVersion", "3"),
        ("DisplayName", "\0"),
        ("DeliveryPolicy", '{"sqs": {}}'),
        ("Colour", "red"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_and_changes_nothing(stack, sns, arn, name, value):
    before = everything(stack)
    for code, message in (
        refusal(set_on, sns=sns, arn=arn, name=name, value=value),
        refusal(sns.create_topic, Name="new", Attributes={name: value}),
    ):
        assert (code, name in message) == (INVALID, True)
    assert everything(stack) == before


def test_users_text_stays_text_in_xml(sns, arn):
    text = '</value><key>&amp;"]]>\r\n\té😀'
    set_on(sns, arn, "DisplayName", text)
    sns.tag_resource(ResourceArn=arn, Tags=[{"Key": text, "Value": text}, {"Key": "gone", "Value": ""}])
    sns.untag_resource(ResourceArn=arn, TagKeys=["gone", "never there"])
    assert attributes(sns, arn)["DisplayName"] == text
    assert sns.list_tags_for_resource(ResourceArn=arn)["Tags"] == [{"Key": text, "Value": text}]
    many = [{"Key": str(n), "Value": ""} for n in range(50)]
    assert refusal(sns.tag_resource, ResourceArn=arn, Tags=many)[0] == ("TagLimitExceeded", 400)


def test_p7_a_permission_lets_another_account_in_and_no_further(stack, sns, arn, endpoint):
    guest = stack.new_client("guest")
    theirs, number = sns_client(stack, guest), guest.get_account().account_number
    hidden, absent = (refusal(theirs.publish, TopicArn=each, Message="m") for each in (arn, arn + "x"))
    assert hidden == (("NotFound", 404), absent[1].replace(arn + "x", arn))

    sns.add_permission(TopicArn=arn, Label="guest", AWSAccountId=[number], ActionName=["Publish"])
    statement = json.loads(attributes(sns, arn)["Policy"])["Statement"][-1]
    assert (statement["Principal"], statement["Action"]) == (
        {"AWS": f"arn:aws:iam::{number}:root"},
        "SNS:Publish",
    )
    theirs.publish(TopicArn=arn, Message="m")
    guest.publish(stack.client.get_topic("orders").id, "through the JSON API too")
    assert "Policy" not in attributes(theirs, arn)
    for action, parameters in (
        (theirs.subscribe, {"TopicArn": arn, "Protocol": "http", "Endpoint": endpoint.url}),
        (theirs.delete_topic, {"TopicArn": arn}),
        (theirs.set_topic_attributes, {"TopicArn": arn, "AttributeName": "DisplayName"}),
        (theirs.list_tags_for_resource, {"ResourceArn": arn}),
    ):
        assert refusal(action, **parameters)[0] == ("AuthorizationError", 403)
    for label, action in (("guest", "Publish"), ("new", "Fly"), ("new", "DeleteTopic")):
        assert (
            refusal(
                sns.add_permission, TopicArn=arn, Label=label, AWSAccountId=[number], ActionName=[action]
            )[0]
            == INVALID
        )

    for label in ("guest", "absent"):
        sns.remove_permission(TopicArn=arn, Label=label)
    assert refusal(theirs.publish, TopicArn=arn, Message="m") == hidden


def test_a_policy_reads_back_as_given_until_the_json_api_changes_access(stack, sns, arn):
    given = policy(arn, Action=["SNS:Subscribe", "SNS:Receive"])
    set_on(sns, arn, "Policy", given)
    assert attributes(sns, arn)["Policy"] == given
    assert list(stack.client.get_topic("orders").access_policy.subscribe) == ["222222222222"]
    stack.signed("PATCH", "/v1/topics/orders", {"accessPolicy": {"subscribe": None, "publish": ["*"]}})
    (_, granted) = json.loads(attributes(sns, arn)["Policy"])["Statement"]
    assert (granted["Principal"], granted["Action"]) == ({"AWS": "*"}, "SNS:Publish")


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ({"Effect": "Deny"}, "denial"),
        ({"Condition": {"Bool": {"aws:SecureTransport": "true"}}}, "aws:SecureTransport"),
        ({"Principal": {"Service": "s3.amazonaws.com"}}, "s3.amazonaws.com"),
        ({"Principal": {"AWS": "arn:aws:iam::222222222222:role/one"}}, "role/one"),
        ({"Action": "sns:*"}, "sns:*"),
        ({"NotAction": "sns:Publish"}, "NotAction"),
        ({"Resource": "arn:aws:sns:*:*:other"}, "Resource"),
        ({"Resource": ["[" * 29_000, "arn:aws:sns:*:*:[o]rders"]}, "Resource"),
    ],
)
def test_a_policy_that_cannot_be_enforced_is_refused(sns, arn, statement, said):
    code, message = refusal(set_on, sns=sns, arn=arn, name="Policy", value=policy(arn, **statement))
    assert (code, said in message) == (INVALID, True)


@pytest.mark.parametrize("key", ["SourceOwner", "SourceAccount"])
def test_the_default_policy_can_be_set_back_and_grants_nothing(stack, sns, arn, key):
    set_on(sns, arn, "Policy", "\ufeff" + attributes(sns, arn)["Policy"].replace("SourceOwner", key))
    access = stack.client.get_topic("orders").access_policy
    assert [*access.publish, *access.subscribe] == []


def test_lists_come_in_pages_of_100(sns, client):
    for n in range(101):
        client.create_topic(f"t{n}")
    assert [len(page["Topics"]) for page in sns.get_paginator("list_topics").paginate()] == [100, 1]
    assert refusal(sns.list_topics, NextToken="made up")[0] == INVALID


def test_quotas_have_sns_codes(stack, endpoint):
    sns = sns_client(stack, stack.new_client(topics=1, subscriptions=0, requests_per_second=3))
    arn = sns.create_topic(Name="one")["TopicArn"]
    assert refusal(sns.create_topic, Name="two")[0] == ("TopicLimitExceeded", 403)
    subscribing = {"TopicArn": arn, "Protocol": "http", "Endpoint": endpoint.url}
    assert refusal(sns.subscribe, **subscribing)[0] == ("SubscriptionLimitExceeded", 403)
    assert ("Throttling", 429) in [refusal(sns.create_topic, Name="two")[0] for _ in range(40)]
