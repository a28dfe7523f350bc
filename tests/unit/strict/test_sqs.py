import json

import pytest
from botocore.exceptions import ClientError

from fanlog_service.clock import DAY, HOUR

MIB = 1024 * 1024
TEXT = {"DataType": "String", "StringValue": "v"}
FIFO = {"MessageGroupId": "g", "MessageDeduplicationId": "d"}


@pytest.fixture
def queue(sqs):
    return create(sqs, "q")


@pytest.fixture
def fifo(sqs):
    return create(sqs, "q.fifo", FifoQueue="true")


def create(sqs, name, **attributes):
    return sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]


def receive(sqs, url, count=10, **options):
    reply = sqs.receive_message(
        QueueUrl=url, MaxNumberOfMessages=count, MessageSystemAttributeNames=["All"], **options
    )
    return reply.get("Messages", [])


def bodies(messages):
    return [message["Body"] for message in messages]


def redrive_to(name, receives=1):
    arn = f"arn:aws:sqs:us-east-1:123456789012:{name}"
    return json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": receives})


REFUSED_MESSAGES = {
    "NUL": ({"MessageBody": "\0"}, "character"),
    "U+FFFF": ({"MessageBody": "\uffff"}, "character"),
    "a lone surrogate": ({"MessageBody": "\ud800"}, "character"),
    "no body": ({"MessageBody": ""}, "MessageBody"),
    "over 1 MiB with its attributes": (
        {"MessageBody": "x" * MIB, "MessageAttributes": {"a": TEXT}},
        "shorter",
    ),
    "eleven attributes": ({"MessageAttributes": {f"a{n}": TEXT for n in range(11)}}, "at most 10"),
    "an empty attribute": ({"MessageAttributes": {"a": {**TEXT, "StringValue": ""}}}, "non-empty"),
    "NUL in an attribute": ({"MessageAttributes": {"a": {**TEXT, "StringValue": "\0"}}}, "character"),
    "a reserved attribute": ({"MessageAttributes": {"AWS.a": TEXT}}, "reserved"),
    "a long delay": ({"DelaySeconds": 901}, "DelaySeconds"),
    "a space in a group": ({"MessageGroupId": "a b"}, "MessageGroupId"),
    "a long group": ({"MessageGroupId": "g" * 129}, "MessageGroupId"),
    "deduplication on a standard queue": (FIFO, "queue type"),
}


@pytest.mark.parametrize(("fields", "words"), REFUSED_MESSAGES.values(), ids=REFUSED_MESSAGES)
def test_refuses_a_message(sqs, queue, fields, words):
    with pytest.raises(ClientError, match=words):
        sqs.send_message(QueueUrl=queue, **{"MessageBody": "m", **fields})
    assert receive(sqs, queue) == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"MessageDeduplicationId": "d"}, "MessageGroupId"),
        ({"MessageGroupId": "g"}, "MessageDeduplicationId"),
        ({**FIFO, "MessageDeduplicationId": "é"}, "ASCII"),
        ({**FIFO, "DelaySeconds": 1}, "DelaySeconds"),
    ],
)
def test_refuses_a_fifo_message(sqs, fifo, fields, words):
    with pytest.raises(ClientError, match=words):
        sqs.send_message(QueueUrl=fifo, MessageBody="m", **fields)


@pytest.mark.parametrize(
    ("ids", "size", "code"),
    [
        ("", 1, "EmptyBatchRequest"),
        ("abcdefghijk", 1, "TooManyEntriesInBatchRequest"),
        ("aa", 1, "BatchEntryIdsNotDistinct"),
        ("a:", 1, "InvalidBatchEntryId"),
        ("ab", MIB // 2 + 1, "BatchRequestTooLong"),
    ],
)
def test_refuses_a_batch(sqs, queue, ids, size, code):
    with pytest.raises(getattr(sqs.exceptions, code)):
        sqs.send_message_batch(QueueUrl=queue, Entries=[{"Id": i, "MessageBody": "x" * size} for i in ids])


def test_a_bad_entry_fails_alone_inside_a_200(sqs, queue):
    entries = [{"Id": "bad", "MessageBody": "\0"}, {"Id": "good", "MessageBody": "m"}]
    assert [entry["Id"] for entry in sqs.send_message_batch(QueueUrl=queue, Entries=entries)["Failed"]] == [
        "bad"
    ]
    assert bodies(receive(sqs, queue)) == ["m"]


@pytest.mark.parametrize(
    ("name", "attributes", "words"),
    [
        ("q" * 81, {}, "80"),
        ("a.b", {}, "letters"),
        ("q.fifo", {}, "only if it is FIFO"),
        ("q", {"FifoQueue": "false"}, "Unknown Attribute"),
        ("q", {"VisibilityTimeout": "43201"}, "VisibilityTimeout"),
        ("q", {"MessageRetentionPeriod": str(14 * DAY + 1)}, "Retention"),
        ("q", {"RedrivePolicy": redrive_to("nowhere")}, "must exist"),
        ("q", {"RedrivePolicy": redrive_to("fanlog-dead_fifo.fifo")}, "same type"),
        ("q", {"RedrivePolicy": redrive_to("fanlog-dead", 1001)}, "maxReceiveCount"),
        ("fanlog-dead", {"VisibilityTimeout": "1"}, "QueueAlreadyExists"),
    ],
)
def test_refuses_a_queue(sqs, name, attributes, words):
    with pytest.raises(ClientError, match=words):
        create(sqs, name, **attributes)


def test_a_deleted_queues_name_is_free_after_a_minute(stack, sqs, queue):
    sqs.delete_queue(QueueUrl=queue)
    with pytest.raises(sqs.exceptions.QueueDoesNotExist, match=r"AWS\.SimpleQueueService\.NonExistentQueue"):
        receive(sqs, queue)
    with pytest.raises(sqs.exceptions.QueueDeletedRecently):
        create(sqs, "q")
    stack.clock.sleep(60)
    assert create(sqs, "q") == queue


def test_visibility_ends_twelve_hours_from_the_receive(stack, sqs, queue):
    sqs.send_message(QueueUrl=queue, MessageBody="m")
    held = {"QueueUrl": queue, "ReceiptHandle": receive(sqs, queue)[0]["ReceiptHandle"]}
    with pytest.raises(ClientError, match="beyond the limit"):
        sqs.change_message_visibility(**held, VisibilityTimeout=12 * HOUR)
    sqs.change_message_visibility(**held, VisibilityTimeout=11 * HOUR)
    stack.clock.sleep(10 * HOUR)
    with pytest.raises(ClientError, match="beyond the limit"):
        sqs.change_message_visibility(**held, VisibilityTimeout=3 * HOUR)
    stack.clock.sleep(HOUR)
    with pytest.raises(sqs.exceptions.MessageNotInflight):
        sqs.change_message_visibility(**held, VisibilityTimeout=1)


def test_only_the_latest_receipt_handle_deletes(stack, sqs, queue):
    sqs.send_message(QueueUrl=queue, MessageBody="m")
    [first] = receive(sqs, queue, VisibilityTimeout=0)
    receive(sqs, queue, VisibilityTimeout=0)
    sqs.delete_message(QueueUrl=queue, ReceiptHandle=first["ReceiptHandle"])
    assert bodies(receive(sqs, queue)) == ["m"]
    with pytest.raises(sqs.exceptions.ReceiptHandleIsInvalid):
        sqs.delete_message(QueueUrl=queue, ReceiptHandle="made up")


def test_fifo_deduplicates_for_five_minutes_even_after_a_delete(stack, sqs, fifo):
    sqs.send_message(QueueUrl=fifo, MessageBody="first", **FIFO)
    sqs.delete_message(QueueUrl=fifo, ReceiptHandle=receive(sqs, fifo)[0]["ReceiptHandle"])
    stack.clock.sleep(299)
    sqs.send_message(QueueUrl=fifo, MessageBody="dropped", **FIFO)
    stack.clock.sleep(1)
    sqs.send_message(QueueUrl=fifo, MessageBody="kept", **FIFO)
    assert bodies(receive(sqs, fifo)) == ["kept"]


def test_a_message_in_flight_blocks_its_group_alone(stack, sqs, fifo):
    for body in ("a1", "a2", "b1"):
        sqs.send_message(QueueUrl=fifo, MessageBody=body, MessageGroupId=body[0], MessageDeduplicationId=body)
    [first] = receive(sqs, fifo, 1)
    assert bodies(receive(sqs, fifo)) == ["b1"]
    stack.clock.sleep(30)
    with pytest.raises(ClientError, match="expired"):
        sqs.delete_message(QueueUrl=fifo, ReceiptHandle=first["ReceiptHandle"])
    assert bodies(receive(sqs, fifo)) == ["a1", "a2", "b1"]


def test_redrive_keeps_the_send_time_and_expiry_bypasses_it(stack, sqs):
    dead = create(sqs, "dead", MessageRetentionPeriod=str(14 * DAY))
    queue = create(sqs, "q", RedrivePolicy=redrive_to("dead"))
    sqs.send_message(QueueUrl=queue, MessageBody="redriven")
    [first] = receive(sqs, queue)
    stack.clock.sleep(30)
    assert receive(sqs, queue) == []
    sqs.send_message(QueueUrl=queue, MessageBody="expired")
    stack.clock.sleep(4 * DAY)

    assert receive(sqs, queue) == []
    [moved] = receive(sqs, dead)
    assert (moved["Body"], moved["Attributes"]["SentTimestamp"]) == (
        "redriven",
        first["Attributes"]["SentTimestamp"],
    )


def test_refuses_a_receive_past_the_in_flight_limit(stack, sqs, queue):
    stack.aws.sqs.max_in_flight = 1
    for body in "ab":
        sqs.send_message(QueueUrl=queue, MessageBody=body)
    assert bodies(receive(sqs, queue)) == ["a"]
    with pytest.raises(sqs.exceptions.OverLimit):
        receive(sqs, queue)


def test_a_fifo_queue_looks_only_so_far_for_a_free_group(stack, sqs, fifo):
    stack.aws.sqs.look_ahead = 2
    for body in ("a1", "a2", "b1"):
        sqs.send_message(QueueUrl=fifo, MessageBody=body, MessageGroupId=body[0], MessageDeduplicationId=body)
    assert bodies(receive(sqs, fifo, count=1)) == ["a1"]
    assert receive(sqs, fifo) == []


def test_a_long_poll_passes_fake_time_until_a_message_shows(stack, sqs, queue):
    start = stack.clock.now()
    sqs.send_message(QueueUrl=queue, MessageBody="m", DelaySeconds=25)
    assert receive(sqs, queue, WaitTimeSeconds=20) == []
    assert bodies(receive(sqs, queue, WaitTimeSeconds=20)) == ["m"]
    assert stack.clock.now() == start + 25
