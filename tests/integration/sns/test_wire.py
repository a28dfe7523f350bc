import json
import subprocess
import sys
from collections import Counter
from random import Random
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest

from tests.integration.sns.clients import (
    INVALID,
    post,
    refusal,
)


def code_of(reply):
    return ElementTree.fromstring(reply.body).findtext("{*}Error/{*}Code"), reply.status


@pytest.mark.parametrize("path", ["/sns", "/sns/", "/sns/query/"])
@pytest.mark.parametrize("space", ["+", "%20"])
def test_each_clients_way_of_writing_a_request_is_read_alike(stack, arn, client, path, space):
    assert post(stack, f"Action=Publish&TopicArn={arn}&Message=a{space}b%2B", path=path).status == 200
    stack.settle()
    assert [message.body for message in client.list_messages("orders")] == ["a b+"]


def test_only_a_signature_for_sns_with_a_fanlog_key_is_taken(stack):
    form = b"Action=ListTopics"

    def signed(key, secret, service="sns"):
        headers = stack.sign("POST", "/sns", form, stack.client_for(key, secret), service=service)
        return code_of(stack.request("POST", "/sns", form, headers))

    key, secret = stack.client.credentials.access_key, stack.client.credentials.secret_key
    assert signed(key, secret) == (None, 200)
    assert signed(key, "wrong") == signed(key, secret, "fanlog") == ("SignatureDoesNotMatch", 403)
    for unknown in ("AKIAIOSFODNN7EXAMPLE", "FLK" + "0" * 20):
        assert signed(unknown, secret) == ("InvalidClientTokenId", 403)
    assert code_of(stack.request("POST", "/sns", form)) == ("MissingAuthenticationToken", 403)


def test_every_other_action_of_sns_is_refused_by_name(stack, sns, arn):
    answers = {name: post(stack, f"Action={name}") for name in sns.meta.service_model.operation_names}
    refused = {name for name, reply in answers.items() if code_of(reply)[0] == "InvalidAction"}
    assert (len(answers) - len(refused), all(name.encode() in answers[name].body for name in refused)) == (
        19,
        True,
    )
    assert "PhoneNumber" in refusal(sns.publish, PhoneNumber="+15555550101", Message="m")[1]
    assert "lambda" in refusal(sns.subscribe, TopicArn=arn, Protocol="lambda", Endpoint="arn:aws:lambda")[1]


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("Colour=red", "Colour"),
        ("Name=other", "more than once"),
        ("Version=2009-01-01", "Version"),
        ("Tags.member.1.Key=%ff", "UTF-8"),
        ("Name.first=x", "contradicts"),
        ("Tags.member.0.Key=k", "Tags"),
        ("Tags.member.99999999999999999999.Key=k", "Tags"),
        ("a." * 50 + "b=c", "nested too deeply"),
        ("&".join(f"a{n}=" for n in range(2000)), "1,500 parameters"),
        ("a=" + "x" * 1280 * 1024, "bytes"),
        ("Attributes.entry.1.key=Policy&Attributes.entry.1.value=" + "[" * 20_000, "Policy"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_form_is_refused_with_its_cause(stack, form, said):
    reply = post(stack, f"Action=CreateTopic&Name=t&{form}")
    assert (code_of(reply), said.encode() in reply.body) == (INVALID, True)


@pytest.mark.parametrize("rounds", [400, pytest.param(6000, marks=pytest.mark.slow)])
def test_no_damaged_form_breaks_the_service_or_its_xml(stack, sns, arn, receivers, rounds):
    subscription, rng = receivers(arn).arn, Random(rounds)
    # Whatever URL is made up below, nothing may be sent to it.
    stack.stop("push")
    retries = {"minDelayTarget": 1, "maxDelayTarget": 9, "numRetries": 3, "backoffFunction": "geometric"}
    statement = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": "sns:Publish", "Resource": "*"}
    value = "MessageAttributes.entry.1.Value"
    attribute = {
        "MessageAttributes.entry.1.Name": "a",
        f"{value}.DataType": "Number",
        f"{value}.StringValue": "1e3",
    }
    entry = {
        f"PublishBatchRequestEntries.member.1.{k}": v
        for k, v in {"Id": "a", "Message": "m", **attribute}.items()
    }
    on_topic, on_subscription = {"TopicArn": arn}, {"SubscriptionArn": subscription}
    sound = [
        (
            "Publish",
            on_topic
            | attribute
            | {"Message": '{"default": "d", "http": "\\ud83d\\ude00"}', "MessageStructure": "json"},
        ),
        ("PublishBatch", on_topic | entry),
        ("CreateTopic", {"Name": "t", "Tags.member.1.Key": "k", "Attributes.entry.1.key": "DisplayName"}),
        (
            "SetTopicAttributes",
            on_topic | {"AttributeName": "Policy", "AttributeValue": json.dumps({"Statement": statement})},
        ),
        (
            "AddPermission",
            on_topic | {"Label": "l", "AWSAccountId.member.1": "2" * 12, "ActionName.member.1": "Publish"},
        ),
        ("GetTopicAttributes", on_topic),
        ("Subscribe", on_topic | {"Protocol": "http", "Endpoint": "http://u:p@127.0.0.1:9/a"}),
        (
            "SetSubscriptionAttributes",
            on_subscription
            | {
                "AttributeName": "DeliveryPolicy",
                "AttributeValue": json.dumps({"healthyRetryPolicy": retries}),
            },
        ),
        (
            "SetSubscriptionAttributes",
            on_subscription
            | {"AttributeName": "FilterPolicy", "AttributeValue": '{"a": [{"numeric": [">", 1]}]}'},
        ),
        ("GetSubscriptionAttributes", on_subscription),
        ("ConfirmSubscription", on_topic | {"Token": "sub_1-2"}),
        ("ListSubscriptions", {"NextToken": ""}),
    ]
    splinters = [
        *'.=&%[]{}",:*\\0-e<\0\r\uffffé',
        "",
        ".member.1",
        ".entry.2",
        "null",
        "9" * 400,
        "\\ud800",
        "%ff",
    ]

    def damaged(text):
        at = rng.randrange(len(text) + 1)
        return text[:at] + rng.choice(splinters) + text[at + rng.choice([0, 0, 1, 5]) :]

    statuses = Counter()
    for _ in range(rounds):
        action, fields = rng.choice(sound)
        pairs = [[name, text] for name, text in fields.items()]
        for _ in range(rng.randrange(3)):
            pair, side = rng.choice(pairs), rng.choice([0, 1, 1, 1])
            pair[side] = damaged(pair[side])
        form = urlencode([("Action", action), *map(tuple, pairs)])
        reply = post(stack, damaged(form) if rng.random() < 0.1 else form)
        assert (reply.status < 500, ElementTree.fromstring(reply.body).tag.endswith("Response")) == (
            True,
            True,
        ), form
        statuses[reply.status] += 1
    stack.settle()
    assert min(statuses[200], statuses[400]) > rounds / 10


def test_publishing_imports_none_of_the_other_actions_and_the_json_api_none_of_sns():
    def imported_by(function):
        code = f"import sys, fanlog_service.lambdas.{function}; print(*sys.modules)"
        return subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()

    assert not {"fanlog_service.sns.managing", "fanlog_service.subscriptions", "cryptography"} & set(
        imported_by("sns")
    )
    assert "fanlog_service.sns" not in imported_by("publish") + imported_by("control")
