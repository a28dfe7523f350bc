import json

import pytest

from fanlog_service.clock import MINUTE
from fanlog_service.topology import DEAD_QUEUE
from tests.integration.sns.clients import (
    INVALID,
    list_queues,
    refusal,
    sns_client,
    typed,
    verify,
)
from tests.support.queues import OwnQueue


def subscribe(stack, sns, arn, queue, **attributes):
    made = sns.subscribe(TopicArn=arn, Protocol="sqs", Endpoint=queue.arn, Attributes=attributes)
    stack.settle()
    return made["SubscriptionArn"]


def taken(stack, queue):
    stack.settle()
    return queue.take()


def redrive_to(queue):
    return json.dumps({"deadLetterTargetArn": queue.arn})


def test_p3_only_a_queue_that_is_listed_for_this_account_confirms_by_itself(stack, sns, arn):
    queue = OwnQueue(stack)
    list_queues(stack, queue.arn, client=stack.new_client("other"))
    assert subscribe(stack, sns, arn, queue) == "pending confirmation"
    sns.publish(TopicArn=arn, Message="too early")
    assert [json.loads(each["Body"])["Type"] for each in taken(stack, queue)] == ["SubscriptionConfirmation"]

    list_queues(stack, queue.arn[:-2] + "*")
    assert subscribe(stack, sns, arn, queue).startswith(arn)
    queue.take()
    sns.publish(TopicArn=arn, Message="m", MessageGroupId="tenant")
    (message,) = taken(stack, queue)
    assert (verify(stack, json.loads(message["Body"])), message.get("MessageAttributes", {})) == ("1", {})
    assert message["Attributes"]["MessageGroupId"] == "tenant"

    list_queues(stack)
    stack.clock.sleep(31)
    sns.publish(TopicArn=arn, Message="no longer listed")
    assert taken(stack, queue) == []


def test_raw_delivery_passes_up_to_ten_typed_attributes(stack, sns, arn):
    queue = OwnQueue(stack)
    list_queues(stack, queue.arn)
    subscribe(stack, sns, arn, queue, RawMessageDelivery="true")
    attributes = {"n": typed("Number", "1.50"), "b": typed("Binary", b"\0"), "s": typed("String.label", "é")}
    sns.publish(TopicArn=arn, Message="m", MessageAttributes=attributes)
    sns.publish(
        TopicArn=arn, Message="m", MessageAttributes={f"a{n}": typed("String", "v") for n in range(11)}
    )
    assert [(each["Body"], each["MessageAttributes"]) for each in taken(stack, queue)] == [("m", attributes)]
    assert [letter.reason for letter in stack.client.list_dead_letters()] == ["undeliverable"]


def test_fifo_passes_its_ids_on_and_is_not_signed(stack, sns, arn):
    fifo = sns.create_topic(Name="ledger.fifo", Attributes={"FifoTopic": "true"})["TopicArn"]
    ordered, plain = OwnQueue(stack, "inbox.fifo"), OwnQueue(stack)
    list_queues(stack, ordered.arn, plain.arn)
    assert refusal(subscribe, stack=stack, sns=sns, arn=arn, queue=ordered)[0] == INVALID
    for queue in (ordered, plain):
        subscribe(stack, sns, fifo, queue)
    numbers = [
        sns.publish(TopicArn=fifo, Message=n, MessageGroupId="g", MessageDeduplicationId=n)["SequenceNumber"]
        for n in "abc"
    ]
    messages = taken(stack, ordered)
    bodies = [json.loads(each["Body"]) for each in messages]
    assert [(each["SequenceNumber"], "Signature" in each) for each in bodies] == [(n, False) for n in numbers]
    assert [
        (m["Attributes"]["MessageGroupId"], m["Attributes"]["MessageDeduplicationId"]) for m in messages
    ] == [("g", n) for n in "abc"]
    assert len(plain.take()) == 3


def test_a_listed_redrive_queue_gets_the_dead_letters_too_and_an_unlisted_one_is_refused(
    stack, sns, arn, receivers
):
    dead = OwnQueue(stack, "dead")
    code, message = refusal(receivers, arn=arn, RedrivePolicy=redrive_to(dead))
    assert (code, "has not listed" in message) == (INVALID, True)
    list_queues(stack, dead.arn)
    receiver = receivers(arn, RedrivePolicy=redrive_to(dead))
    receiver.status = 400
    with stack.aws.fail("SendMessage", where=lambda call: call.params["QueueUrl"].endswith("/dead"), times=2):
        sns.publish(TopicArn=arn, Message="declined")
        stack.advance(MINUTE)
    assert [each["Body"].encode() for each in dead.take()] == [receiver.calls()[0].body]
    assert (len(list(stack.client.list_dead_letters())), receiver.attributes["RedrivePolicy"]) == (
        1,
        redrive_to(dead),
    )

    sns.set_subscription_attributes(SubscriptionArn=receiver.arn, AttributeName="RedrivePolicy")
    sns.publish(TopicArn=arn, Message="only in Fanlog")
    assert (taken(stack, dead), "RedrivePolicy" in receiver.attributes) == ([], False)


@pytest.mark.parametrize(("cause", "throttles"), [("overflow", 0), ("receiveLimit", 0), ("receiveLimit", 1)])
def test_dead_letters_that_other_functions_write_are_copied_as_well(
    stack, sns, arn, receivers, cause, throttles
):
    dead = OwnQueue(stack, "dead")
    list_queues(stack, dead.arn)
    receiver = receivers(arn, RawMessageDelivery="true", RedrivePolicy=redrive_to(dead))
    subscription_id = receiver.native.id
    stack.client.update_subscription(subscription_id, paused=True, delivery_policy={"maxBacklog": 1})
    for body in ("queued", "\0 cannot go raw")[: 1 + (cause == "overflow")]:
        sns.publish(TopicArn=arn, Message=body)
        stack.settle()
    if cause == "receiveLimit":
        platform = stack.platform()
        (queued,) = stack.aws.sqs.queues[f"fanlog-{subscription_id}"].messages.values()
        platform.clients.sqs.send_message(
            QueueUrl=platform.settings.queue_url(DEAD_QUEUE), MessageBody=queued.body
        )
    if throttles:
        stack.aws.throttle("Invoke", function="deadletter")
    stack.advance(10)
    (copy,) = dead.take()
    assert (
        copy["Body"] == "queued"
        if cause == "receiveLimit"
        else json.loads(copy["Body"])["Message"][0] == "\0"
    )


@pytest.fixture
def fifo(sns):
    attributes = {"FifoTopic": "true", "ContentBasedDeduplication": "true"}
    return sns.create_topic(Name="switch.fifo", Attributes=attributes)["TopicArn"]


def test_p2_a_backlog_whose_messages_share_an_id_all_reach_a_fifo_queue(stack, sns, fifo):
    queue = OwnQueue(stack, "inbox.fifo")
    list_queues(stack, queue.arn)
    subscribe(stack, sns, fifo, queue, RawMessageDelivery="true")
    (subscription,) = stack.client.list_subscriptions()
    stack.client.pause(subscription.id)
    for body in ("on", "off", "on"):
        sns.publish(TopicArn=fifo, Message=body, MessageGroupId="g")
        stack.advance(6 * MINUTE)
    stack.client.resume(subscription.id)
    stack.advance(MINUTE)
    assert [each["Body"] for each in queue.take()] == ["on", "off", "on"]


def test_p7_a_guests_id_cannot_make_a_queue_drop_the_owners_message(stack, sns, fifo):
    queue, guest = OwnQueue(stack, "inbox.fifo"), stack.new_client("guest")
    list_queues(stack, queue.arn)
    subscribe(stack, sns, fifo, queue, RawMessageDelivery="true")
    sns.add_permission(TopicArn=fifo, Label="all", AWSAccountId=["*"], ActionName=["Publish"])
    for publisher, body in ((sns_client(stack, guest), "guest"), (sns, "owner")):
        publisher.publish(TopicArn=fifo, Message=body, MessageGroupId="g", MessageDeduplicationId="1")
    assert [each["Body"] for each in taken(stack, queue)] == ["guest", "owner"]


def test_subscriptions_that_share_a_fifo_redrive_queue_each_leave_their_copy(stack, sns, fifo, receivers):
    dead = OwnQueue(stack, "dead.fifo")
    list_queues(stack, dead.arn)
    for _ in range(2):
        receivers(fifo, RedrivePolicy=redrive_to(dead)).status = 400
    sns.publish(TopicArn=fifo, Message="m", MessageGroupId="g")
    assert len(taken(stack, dead)) == 2
