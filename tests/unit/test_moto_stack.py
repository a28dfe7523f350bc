"""The moto backend's corrections hold, and it leaves nothing behind."""

import os
from contextlib import closing

import boto3
import pytest
from moto.core.models import botocore_stubber
from moto.sqs import models as sqs_models

from fanlog_service import topology
from fanlog_service.clock import DAY
from tests.support.moto_stack import MotoStack
from tests.support.publishing import bodies

TABLE = "fanlog-jobs"


def patched_state():
    return botocore_stubber.enabled, sqs_models.unix_time, os.environ["AWS_ACCESS_KEY_ID"]


def test_closing_ends_the_patches_and_drops_the_data():
    before = patched_state()
    with closing(MotoStack()) as stack:
        assert botocore_stubber.enabled
        stack.new_client()
        assert stack.items(topology.CONTROL_TABLE)
    assert patched_state() == before
    with closing(MotoStack()) as stack:
        assert stack.items(topology.CONTROL_TABLE) == []


def test_a_stack_that_fails_to_start_ends_the_patches():
    before = patched_state()
    with pytest.raises(TypeError, match="no_such_option"):
        MotoStack(no_such_option=1)
    assert patched_state() == before


def test_a_client_refuses_calls_once_its_stack_is_closed(moto_stack):
    with closing(MotoStack()) as stack:
        sqs = stack.aws.client("test", "sqs")
    # The fixture keeps mock_aws active, so that not even a failure here leaves the process.
    with pytest.raises(RuntimeError, match="mock_aws has ended"):
        sqs.list_queues()


def test_an_open_stream_skips_a_cancelled_transaction_and_shows_the_next_write(moto_stack):
    dynamodb, streams = moto_stack.platform().clients.dynamodb, boto3.client("dynamodbstreams")
    arn = dynamodb.describe_table(TableName=TABLE)["Table"]["LatestStreamArn"]
    (shard,) = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    opened = streams.get_shard_iterator(StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="LATEST")

    def put(name, **options):
        return {"TableName": TABLE, "Item": {"pk": {"S": name}, "sk": {"S": "x"}}, **options}

    writes = [put("cancelled"), put("refused", ConditionExpression="attribute_exists(pk)")]
    with pytest.raises(dynamodb.exceptions.TransactionCanceledException):
        dynamodb.transact_write_items(TransactItems=[{"Put": write} for write in writes])
    dynamodb.put_item(**put("written"))
    records = streams.get_records(ShardIterator=opened["ShardIterator"])["Records"]
    assert [record["dynamodb"]["Keys"]["pk"]["S"] for record in records] == ["written"]


def test_a_fifo_group_comes_back_in_order_when_its_visibility_timeout_ends(moto_stack):
    sqs = moto_stack.platform().clients.sqs
    url = sqs.create_queue(QueueName="q.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
    for body in "ab":
        sqs.send_message(QueueUrl=url, MessageBody=body, MessageGroupId="g", MessageDeduplicationId=body)

    def receive_after(seconds):
        moto_stack.clock.sleep(seconds)
        reply = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, VisibilityTimeout=60)
        return [message["Body"] for message in reply.get("Messages", [])]

    assert [receive_after(seconds) for seconds in (0, 59, 1)] == [["a", "b"], [], ["a", "b"]]


def test_stream_records_are_fresh_however_far_the_clock_has_moved(moto_stack):
    moto_stack.clock.sleep(2 * DAY)
    topic = moto_stack.client.create_topic("orders")
    moto_stack.client.publish(topic.id, "x")
    moto_stack.settle()
    assert bodies(moto_stack.client.read_log(topic.id)) == ["x"]
