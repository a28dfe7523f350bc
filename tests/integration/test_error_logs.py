"""An error line says which invocation wrote it, and what it was about."""

import json
from types import SimpleNamespace

import pytest

from fanlog_service.invocation import LambdaHandler
from fanlog_service.lambdas import publish
from tests.integration.receipts.carriers import Line


def logged(stack, message):
    line = next(line for line in stack.errors_logged() if line["message"] == message)
    assert line["function_request_id"]
    return line


@pytest.mark.parametrize(
    ("message", "operation"),
    [
        ("push failed", "GetItem"),
        ("attempts not recorded", "PutItem"),
        ("dead letters not written", "BatchWriteItem"),
    ],
)
def test_push_names_the_subscription_and_its_messages(stack, client, topic, endpoint, message, operation):
    subscription = stack.subscribe(
        topic.id, endpoint, active=True, delivery_policy={"retryDelaysSeconds": []}
    )
    endpoint.status = 500
    stack.allow_failures()
    stack.aws.fail(operation, function="push")
    published = client.publish(topic.id, "x")
    stack.settle()
    line = logged(stack, message)
    assert (line["subscription_id"], line["topic_id"], line["message_ids"]) == (
        subscription.id,
        topic.id,
        [published.id],
    )


def test_fan_out_names_the_topic_and_its_messages(stack, client, topic):
    stack.aws.fail("GetItem", function="fanout")
    published = client.publish(topic.id, "x")
    stack.settle()
    line = logged(stack, "fan-out failed")
    assert (line["topic_id"], line["message_ids"]) == (topic.id, [published.id])
    assert line["location"].startswith("_dispatch:")


def test_the_sequencer_names_the_topic_and_partition(stack, client, topic):
    stack.aws.fail("TransactWriteItems", function="sequence")
    client.publish(topic.id, "x")
    stack.settle()
    line = logged(stack, "append failed")
    assert (line["topic_id"], line["partition"]) == (topic.id, "0")


def test_a_failed_stream_record_is_named_by_its_key(stack, client, topic, endpoint):
    stack.aws.fail("GetItem", function="provision")
    subscription = client.subscribe(topic.id, endpoint.url)
    stack.settle()
    assert logged(stack, "record failed")["sk"] == subscription.id


def test_a_failed_fold_names_its_route(stack):
    line = Line(stack, "generic")
    stack.aws.fail("BatchGetItem", function="fold")
    line.post([{"providerRef": "a", "status": "sent"}])
    stack.settle()
    assert line.id in logged(stack, "batch failed")["keys"][0]


def test_a_failed_job_names_what_it_works_on(stack, client, topic):
    stack.aws.fail("Query", function="jobs")
    client.delete_topic(topic.id)
    stack.settle()
    line = logged(stack, "job slice failed")
    assert (line["kind"], line["topic_id"]) == ("removeTopic", topic.id)


def test_each_invocation_that_raises_has_its_own_request_id(stack):
    stack.allow_failures()
    stack.aws.fail("Query", function="sweep", times=None)
    stack.sweep()
    stack.sweep()
    lines = stack.errors_logged()
    assert [line["message"] for line in lines] == ["invocation failed"] * 2
    assert lines[0]["function_request_id"] != lines[1]["function_request_id"]


def test_a_failed_request_is_found_by_the_id_in_its_reply_and_by_lambdas(stack, client, topic):
    stack.aws.fail("PutItem", function="publish", times=None)
    reply = stack.signed("POST", f"/v1/topics/{topic.id}/messages", {"body": "x"})
    line = logged(stack, "request failed")
    assert line["request_id"] == reply.json()["error"]["requestId"]
    assert (line["operation"], line["account_id"], line["topic_id"]) == (
        "publish",
        client.account_id,
        topic.id,
    )

    handler = LambdaHandler("publish", publish.build)
    handler.platform = lambda: stack.platform("publish")
    handler(stack.invocations[-1][1], SimpleNamespace(aws_request_id="from-lambda"))
    assert stack.errors_logged()[-1]["function_request_id"] == "from-lambda"


def test_a_failed_receipt_does_not_log_its_urls_token(stack, client):
    route = client.create_route("carrier", "generic", url_token=True)
    stack.aws.fail("PutItem", function="ingest")
    assert stack.request("POST", route.receipt_url, json.dumps({"providerRef": "a"})).status == 503
    assert logged(stack, "request failed")["route_id"] == route.id
    assert route.receipt_url.rpartition("/")[2] not in stack.logs
