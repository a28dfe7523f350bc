from base64 import b64encode

import pytest

from fanlog_service.clock import MINUTE
from tests.integration.sns.clients import INVALID, refusal, sns_client, typed
from tests.support.world import everything


@pytest.fixture
def fifo_arn(sns):
    attributes = {"FifoTopic": "true", "ContentBasedDeduplication": "true"}
    return sns.create_topic(Name="ledger.fifo", Attributes=attributes)["TopicArn"]


def test_p1_a_publish_is_one_write_and_needs_no_other_function(stack, sns, arn):
    sns.publish(TopicArn=arn, Message="warm")
    for function in ("control", "publish"):
        stack.stop(function)
    stack.aws.calls.clear()
    sns.publish(TargetArn=arn, Message="m", MessageAttributes={"n": typed("Number", "1")})
    sns.publish_batch(
        TopicArn=arn, PublishBatchRequestEntries=[{"Id": str(n), "Message": "m"} for n in range(10)]
    )
    assert [call.operation for call in stack.aws.calls] == ["PutItem"] * 2
    stack.clock.sleep(MINUTE)
    with stack.aws.fail(resource="control", times=None):
        assert sns.publish(TopicArn=arn, Message="while the Control table is down")["MessageId"]


def test_a_failed_write_is_the_receivers_fault(stack, sns, arn):
    stack.allow_failures()
    with stack.aws.fail("PutItem", times=None):
        assert refusal(sns.publish, TopicArn=arn, Message="m")[0] == ("InternalError", 500)


def test_the_json_api_finds_a_message_by_its_uuid_with_its_attributes(stack, sns, arn, client):
    given = {
        "n": ("Number", "1.5e2"),
        "i": ("Number.int", "-7"),
        "a": ("String.Array", '["x", 1]'),
        "b": ("Binary", b"\xff"),
    }
    attributes = {name: typed(*each) for name, each in given.items()}
    uuid = sns.publish(TopicArn=arn, Message="m", Subject="s", MessageAttributes=attributes)["MessageId"]
    stack.settle()
    found = client.get_message("orders", uuid)
    assert (found.body, found.subject, found.attributes) == (
        "m",
        "s",
        {"n": 150, "i": -7, "a": ["x", 1], "b": "/w=="},
    )
    assert [
        each["messageId"] for each in stack.signed("GET", f"/v1/messages?messageId={uuid}").json()["messages"]
    ] == [found.id]


@pytest.mark.parametrize(
    ("attribute", "code"),
    [
        ({"AWS.x": typed("String", "v")}, "ParameterValueInvalid"),
        ({"a": typed("String", "")}, "ParameterValueInvalid"),
        ({"a": typed("String", b"v")}, "ParameterValueInvalid"),
        ({"a": typed("Binary", "v")}, "ParameterValueInvalid"),
        ({"a": typed("Stringy", "v")}, "ParameterValueInvalid"),
        ({"a": typed("Number", "NaN")}, "ParameterValueInvalid"),
        ({"a": typed("Number", "1e999")}, "ParameterValueInvalid"),
        ({str(n): typed("String", "v") for n in range(33)}, "ParameterValueInvalid"),
        ({"a": {"StringValue": "v"}}, "ValidationError"),
    ],
)
def test_one_bad_attribute_refuses_its_whole_batch(stack, sns, arn, attribute, code):
    entries = [{"Id": "good", "Message": "m"}, {"Id": "bad", "Message": "m", "MessageAttributes": attribute}]
    before = everything(stack)
    found, message = refusal(sns.publish_batch, TopicArn=arn, PublishBatchRequestEntries=entries)
    assert (found, "the entry bad" in message, everything(stack)) == ((code, 400), True, before)


@pytest.mark.parametrize("kind", ["String", "String.Array", "Binary"])
def test_size_is_counted_as_sns_does_and_the_largest_message_arrives(stack, sns, arn, receivers, kind):
    receiver, room = receivers(arn), 262_144 - len(f"ma{kind}")
    value = {
        "String": "\x01" * room,
        "String.Array": "[10" + ",1" * (room // 2 - 2) + "]" + " " * (room % 2),
        "Binary": b"\xff" * room,
    }[kind]
    publishing = {"TopicArn": arn, "Subject": "free", "MessageAttributes": {"a": typed(kind, value)}}
    assert refusal(sns.publish, Message="mm", **publishing)[0] == INVALID
    sns.publish(Message="m", **publishing)
    (call,) = receiver.calls()
    assert call.json["MessageAttributes"]["a"]["Value"] == (
        b64encode(value).decode() if kind == "Binary" else value
    )


def test_a_topics_own_size_limit_applies(sns, arn):
    sns.publish(TopicArn=arn, Message="x" * 1025)
    sns.set_topic_attributes(TopicArn=arn, AttributeName="MaximumMessageSize", AttributeValue="1024")
    assert refusal(sns.publish, TopicArn=arn, Message="x" * 1025)[0] == INVALID


def test_fifo_deduplicates_for_five_minutes_across_groups(stack, sns, fifo_arn):
    def publish(body, group="a"):
        reply = sns.publish(TopicArn=fifo_arn, Message=body, MessageGroupId=group)
        return int(reply["SequenceNumber"]), reply["MessageId"]

    first = publish("same")
    stack.clock.sleep(4 * MINUTE)
    assert publish("same", "b") == first < publish("other")
    stack.clock.sleep(MINUTE + 1)
    again = publish("same")
    sns.set_topic_attributes(
        TopicArn=fifo_arn, AttributeName="FifoThroughputScope", AttributeValue="MessageGroup"
    )
    assert len({first, again, publish("scoped", "a"), publish("scoped", "b")}) == 4


def test_p7_a_guests_message_never_passes_to_the_next_topic_of_that_name(stack, sns, arn, client):
    guest = stack.new_client("guest")
    theirs = sns_client(stack, guest)
    stack.signed("PATCH", "/v1/topics/orders", {"accessPolicy": {"publish": [guest.account_id]}})
    theirs.publish(TopicArn=arn, Message="fills the cache")
    client.delete_topic("orders")
    client.create_topic("orders")
    theirs.publish(TopicArn=arn, Message="the guest's")
    sns.publish(TopicArn=arn, Message="the owner's")
    stack.advance(5)
    assert [message.body for message in client.list_messages("orders")] == ["the owner's"]
