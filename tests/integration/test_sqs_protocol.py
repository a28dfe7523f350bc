import json

import pytest
from botocore.exceptions import BotoCoreError
from standardwebhooks import Webhook

from fanlog import Invalid
from fanlog_service.aws.clients import Clients, boto3_factory
from tests.support.queues import OwnQueue


def test_an_unconfirmed_queue_gets_only_its_confirmation(stack, client, topic):
    queue = OwnQueue(stack)
    client.subscribe(topic.id, queue.arn)
    client.publish(topic.id, "x")
    stack.settle()
    assert [json.loads(message["Body"])["type"] for message in queue.take()] == ["SubscriptionConfirmation"]


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1"])
def test_a_queue_gets_signed_notifications_of_any_text(stack, client, topic, region):
    queue = OwnQueue(stack, region=region)
    subscription = queue.subscribe(stack, topic)
    client.publish(topic.id, "\0\uffff\ufffe🎁")
    stack.settle()
    (message,) = queue.take()
    headers = {name: value["StringValue"] for name, value in message["MessageAttributes"].items()}
    assert Webhook(subscription.signing_secret).verify(message["Body"], headers)["body"] == "\0\uffff\ufffe🎁"


def test_a_fifo_queue_gets_each_group_in_order(stack, client, fifo):
    queue = OwnQueue(stack, "inbox.fifo")
    queue.subscribe(stack, fifo, delivery_policy={"raw": True})
    for body in "abc":
        client.publish(fifo.id, body, group_id="not a légal group")
    stack.settle()
    assert [message["Body"] for message in queue.take()] == list("abc")


def test_what_sqs_cannot_carry_is_a_dead_letter_at_once(stack, client, topic):
    OwnQueue(stack).subscribe(stack, topic, delivery_policy={"raw": True})
    client.publish(topic.id, "\0")
    stack.settle()
    (letter,) = client.list_dead_letters()
    assert (letter.reason, letter.last_error) == (
        "undeliverable",
        "SQS refused the message: InvalidMessageContents",
    )


@pytest.mark.parametrize("partition", ["aws", "aws-other"])
def test_the_stacks_own_queues_cannot_be_subscribed(stack, client, topic, partition):
    settings = stack.platform().settings
    base = settings.queue_arn_base.replace("arn:aws:", f"arn:{partition}:")
    with pytest.raises(Invalid, match="own queues"):
        client.subscribe(topic.id, f"{base}{settings.queue_prefix}dead")


def test_botocore_does_not_repeat_a_send_to_a_subscribers_queue(endpoint, monkeypatch):
    endpoint.respond = lambda call: call.drop()
    monkeypatch.setenv("AWS_ENDPOINT_URL_SQS", endpoint.url)
    monkeypatch.setenv("no_proxy", "*")
    sqs = Clients(boto3_factory("us-east-1")).sqs_in("us-east-1")
    assert sqs.meta.endpoint_url == endpoint.url
    with pytest.raises(BotoCoreError):
        sqs.send_message(QueueUrl=endpoint.url, MessageBody="at most once")
    assert len(endpoint.calls) == 1
