"""The promises that hold for every message. docs/guarantees.md names the tests of the others."""

import base64
import threading

import pytest
from standardwebhooks import Webhook

from fanlog import Forbidden, NotFound
from fanlog_service import topology
from tests.support.queues import queue_url

LIMIT = 262_144


def test_p1_publishing_needs_no_other_function(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    others = [spec for spec in topology.FUNCTIONS if spec is not topology.PUBLISH]
    for spec in others:
        stack.stop(spec)

    published = client.publish(topic.id, "order 84721")

    assert [item["pk"]["S"] in published.id for item in stack.items(topology.MESSAGES_TABLE)] == [True]
    for spec in others:
        stack.start(spec)
    stack.settle()
    assert endpoint.bodies == ["order 84721"]


def test_p1_there_is_no_202_without_the_write(stack, topic):
    stack.allow_failures()
    stack.aws.throttle("PutItem", function="publish")
    reply = stack.signed("POST", f"/v1/topics/{topic.id}/messages", {"body": "x"})
    assert (reply.status, reply.headers["retry-after"]) == (503, "1")
    assert stack.items(topology.MESSAGES_TABLE) == []


def test_p1_publishing_outlasts_a_failing_control_table_for_15_minutes(stack, client, topic):
    client.publish(topic.id, "warm")
    stack.allow_failures()
    stack.aws.fail("GetItem", function="publish", times=None)
    path = f"/v1/topics/{topic.id}/messages"
    stack.clock.sleep(14 * 60)
    assert stack.signed("POST", path, {"body": "x"}).status == 202
    stack.clock.sleep(2 * 60)
    assert stack.signed("POST", path, {"body": "x"}).status == 503


def test_p2_a_publish_straight_after_confirming_is_delivered_by_warm_functions(
    stack, client, topic, endpoints
):
    early, late = endpoints(), endpoints()
    stack.subscribe(topic.id, early)
    client.subscribe(topic.id, late.url)
    client.publish(topic.id, "before")
    stack.settle()

    client.confirm(late.confirmations[0].json["confirmUrl"])
    client.publish(topic.id, "after")
    stack.settle()

    assert (early.bodies, late.bodies) == (["before", "after"], ["after"])


@pytest.mark.parametrize("fault", ["fail_entries", "throttle", "lose_reply"])
def test_p2_a_queue_that_refuses_a_message_is_sent_it_again(stack, client, topic, endpoint, fault):
    subscription = stack.subscribe(topic.id, endpoint)
    injected = getattr(stack.aws, fault)("SendMessageBatch", resource=subscription.id, times=3)
    client.publish(topic.id, "order 84721")
    stack.advance(300)
    assert injected.hits
    assert set(endpoint.bodies) == {"order 84721"}


def test_p2_a_missing_queue_is_made_again_and_nothing_is_lost(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.platform().clients.sqs.delete_queue(QueueUrl=queue_url(stack, subscription.id))
    stack.clock.sleep(61)
    client.publish(topic.id, "order 84721")
    stack.advance(900)
    assert endpoint.bodies == ["order 84721"]


def test_p2_what_a_queue_refuses_for_an_hour_becomes_a_dead_letter(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    stack.aws.fail("SendMessageBatch", resource=subscription.id, times=None)
    client.publish(topic.id, "order 84721")
    stack.advance(2 * 3600)
    assert [(x.body, x.reason) for x in client.list_dead_letters()] == [("order 84721", "queueUnavailable")]


def test_p3_an_unconfirmed_endpoint_gets_only_its_confirmation(stack, client, topic, endpoint):
    client.subscribe(topic.id, endpoint.url, start_from="earliest")
    client.publish(topic.id, "order 84721")
    stack.advance(3600)
    assert [call.type for call in endpoint.calls] == ["SubscriptionConfirmation"]


def test_p4_a_hanging_subscriber_has_its_own_queue_and_invocations(stack, client, topic, endpoints):
    hanging, healthy = endpoints(), endpoints()
    hanging.respond = lambda call: call.hang()
    slow = stack.subscribe(topic.id, hanging, active=True, delivery_policy={"timeoutSeconds": 1})
    stack.subscribe(topic.id, healthy, active=True)
    client.publish(topic.id, "order 84721")
    stack.settle()

    assert healthy.bodies == ["order 84721"]
    assert next(client.list_attempts(slow.id)).error.startswith("timeout")
    assert [len({record["eventSourceARN"] for record in batch}) for batch in stack.pushed_batches()] == [1, 1]


def test_p4_a_batch_is_sent_all_at_once(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    together = threading.Barrier(10, timeout=4)

    def wait_for_the_others(call):
        together.wait()

    endpoint.respond = wait_for_the_others
    for number in range(10):
        client.publish(topic.id, str(number))
    stack.settle()
    assert sorted(endpoint.bodies) == list("0123456789")


def test_p7_another_accounts_topic_looks_like_no_topic(stack, topic):
    stranger = stack.new_client()
    absent = "top_" + "0" * 20
    for method, suffix, body in [
        ("GET", "", None),
        ("POST", "/messages", {"body": "x"}),
        ("DELETE", "", None),
    ]:
        real, fake = (
            stack.signed(method, f"/v1/topics/{t}{suffix}", body, client=stranger) for t in (topic.id, absent)
        )
        assert real.status == fake.status == 404
        assert real.json()["error"]["message"].replace(topic.id, absent) == fake.json()["error"]["message"]
    assert list(stranger.list_topics()) == []


def test_p7_an_access_policy_grants_only_what_it_names(stack, client, topic, endpoint):
    writer, reader = stack.new_client(), stack.new_client()
    with pytest.raises(NotFound):
        writer.publish(topic.id, "too early")
    client.update_topic(
        topic.id, access_policy={"publish": [writer.account_id], "subscribe": [reader.account_id]}
    )
    stack.subscribe(topic.id, endpoint, client=reader)
    writer.publish(topic.id, "order 84721")
    stack.settle()

    assert endpoint.bodies == ["order 84721"]
    assert reader.get_topic(topic.id).access_policy is None
    for refused in (
        lambda: reader.publish(topic.id, "x"),
        lambda: writer.subscribe(topic.id, endpoint.url),
        lambda: writer.read_log(topic.id),
        lambda: reader.delete_topic(topic.id),
        lambda: reader.update_topic(topic.id, access_policy={"publish": ["*"]}),
    ):
        with pytest.raises(Forbidden):
            refused()


def test_p7_revoking_subscribe_stops_push_pull_and_replay(stack, client, topic, endpoint):
    reader = stack.new_client()
    client.update_topic(topic.id, access_policy={"subscribe": ["*"]})
    pushed = stack.subscribe(topic.id, endpoint, client=reader)
    pulled = reader.subscribe(topic.id, protocol="pull")
    client.update_topic(topic.id, access_policy={"subscribe": []})
    secret = client.publish(topic.id, "secret")
    stack.settle()

    assert endpoint.bodies == []
    assert reader.get_subscription(pushed.id).status == "Disabled"
    assert reader.get_message_state(pushed.id, secret.id).matches_filter is None
    for refused in (lambda: reader.pull(pulled.id), lambda: reader.replay(pushed.id, "earliest")):
        with pytest.raises(NotFound):
            refused()


def test_p7_revoking_subscribe_ends_retries_and_keeps_what_was_queued(stack, client, topic, endpoint):
    reader = stack.new_client()
    client.update_topic(topic.id, access_policy={"subscribe": ["*"]})
    endpoint.status = 500
    stack.subscribe(topic.id, endpoint, client=reader, delivery_policy={"retryDelaysSeconds": [60]})
    client.publish(topic.id, "earlier")
    stack.settle()
    client.update_topic(topic.id, access_policy={"subscribe": []})
    stack.advance(120)
    assert endpoint.bodies == ["earlier"]
    assert [(x.body, x.reason) for x in reader.list_dead_letters()] == [("earlier", "accessRevoked")]


@pytest.mark.parametrize(
    "body",
    [
        "\0" * LIMIT,
        "\uffff" * (LIMIT // 3),
        "🎁" * (LIMIT // 4),
        '{"z": 1e999, "a": 123456789012345678901234567890,   "a": 1.10}',
        "\ufeff\r\n\t ",
        "",
    ],
    ids=["nul", "uffff", "emoji", "json", "space", "empty"],
)
def test_p8_a_body_arrives_byte_for_byte(stack, client, topic, endpoints, body):
    wrapped, raw = endpoints(), endpoints()
    subscription = stack.subscribe(topic.id, wrapped)
    stack.subscribe(topic.id, raw, delivery_policy={"raw": True})
    client.publish(topic.id, body)
    stack.settle()

    (call,) = wrapped.notifications
    assert Webhook(subscription.signing_secret).verify(call.body, call.headers)["body"] == body
    assert raw.calls[-1].body == body.encode()
    assert client.read_log(topic.id).messages[0].body == body


def test_p8_bytes_and_attributes_arrive_as_published(stack, client, topic, endpoints):
    wrapped, raw = endpoints(), endpoints()
    stack.subscribe(topic.id, wrapped)
    stack.subscribe(topic.id, raw, delivery_policy={"raw": True})
    payload = bytes(range(256))
    attributes = {"z": 10**40, "a": [1.5, None, True, "é\r\nx: y"], "m": ""}
    client.publish(topic.id, payload, subject="", attributes=attributes)
    stack.settle()

    got = wrapped.notifications[0].json
    assert (base64.b64decode(got["body"]), got["bodyEncoding"], got["subject"]) == (payload, "base64", "")
    assert list(got["attributes"].items()) == list(attributes.items())
    assert raw.calls[-1].body == payload
    assert "x" not in raw.calls[-1].headers


def test_one_subscriptions_failure_does_not_repeat_anothers_messages_in_the_same_batch(
    stack, client, topic, endpoints
):
    healthy, broken = endpoints(), endpoints()
    stack.subscribe(topic.id, healthy, active=True)
    broken_id = stack.subscribe(topic.id, broken, active=True).id
    client.publish(topic.id, "x")
    stack.settle()
    records = [batch[0] for batch in stack.pushed_batches()]

    stack.allow_failures()
    stack.aws.fail("GetItem", function="push", where=lambda call: broken_id in str(call.params))
    reply = stack.runtime.functions.invoke(topology.PUSH, {"Records": records})
    assert reply["batchItemFailures"] == [
        {"itemIdentifier": r["messageId"]} for r in records if broken_id in r["body"]
    ]
    assert (healthy.bodies, broken.bodies) == (["x", "x"], ["x"])


def test_a_fan_out_that_fails_to_read_after_its_append_logs_and_sends_once(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint)
    stack.aws.calls.clear()

    def has_appended(call):
        return any(each.operation == "SendMessageBatch" for each in stack.aws.calls_by("fanout"))

    stack.aws.fail("GetItem", function="fanout", where=has_appended)

    client.publish(topic.id, "x")
    stack.advance(60)

    assert [line["message"] for line in stack.errors_logged()] == ["fan-out failed"]
    assert endpoint.bodies == ["x"]
    assert [message.body for message in client.list_messages(topic.id)] == ["x"]
