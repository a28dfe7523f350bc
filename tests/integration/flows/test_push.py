"""Subscribing, pushing, filtering, retrying and deleting."""

import json

import pytest
from standardwebhooks import Webhook

from fanlog import Draft, NotFound
from tests.support.publishing import bodies, publish_all
from tests.support.queues import mapping_of, queue_names, queue_url


def test_an_endpoint_gets_signed_messages_only_after_the_handshake(stack, client, topic, endpoint):
    subscription = client.subscribe(topic.id, endpoint.url)
    client.publish(topic.id, "too early")
    stack.settle()
    (request,) = endpoint.calls
    webhook = Webhook(subscription.signing_secret)
    assert client.confirm(webhook.verify(request.body, request.headers)["confirmUrl"]) == "Confirmed"

    published = client.publish(topic.id, "order 84721 🎁", subject="paid", attributes={"total": 12})
    stack.settle()
    (call,) = endpoint.notifications
    message = webhook.verify(call.body, call.headers)
    assert (message["messageId"], message["body"]) == (published.id, "order 84721 🎁")
    assert (message["subject"], message["attributes"]) == ("paid", {"total": 12})
    assert client.get_message_state(subscription.id, published.id).state == "delivered"


def test_each_subscriber_gets_what_its_filter_matches(stack, client, topic, endpoints):
    large, french, everything = endpoints(), endpoints(), endpoints()
    stack.subscribe(topic.id, large, filter_policy={"total": [{"numeric": [">", 100]}]})
    stack.subscribe(topic.id, french, filter_policy={"country": ["FR"]}, filter_scope="body")
    stack.subscribe(topic.id, everything)
    de, fr = '{"country": "DE"}', '{"country": "FR"}'
    client.publish_batch(topic.id, [Draft(de, attributes={"total": 500}), Draft(fr, attributes={"total": 5})])
    stack.settle()
    assert (large.bodies, french.bodies, sorted(everything.bodies)) == ([de], [fr], [de, fr])


def test_a_paused_subscription_collects_until_it_is_resumed(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    client.pause(subscription.id)
    stack.settle()
    publish_all(client, topic.id, "ab")
    stack.settle()
    assert (endpoint.bodies, client.get_subscription(subscription.id).progress.backlog) == ([], 2)
    client.resume(subscription.id)
    stack.settle()
    assert sorted(endpoint.bodies) == ["a", "b"]


def test_a_failing_message_is_retried_dead_lettered_and_redriven(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [20]})
    endpoint.status = 500
    published = client.publish(topic.id, "x")
    stack.advance(10)
    assert len(endpoint.notifications) == 1
    assert client.get_message_state(subscription.id, published.id).state == "retrying"

    stack.advance(11)
    assert [call.json["attempt"] for call in endpoint.notifications] == [1, 2]
    (letter,) = client.list_dead_letters()
    assert (letter.body, letter.reason, letter.attempts) == ("x", "retriesExhausted", 2)

    endpoint.status = 200
    job = client.redrive()
    stack.settle()
    assert (client.get_job(job.id).status, list(client.list_dead_letters())) == ("done", [])
    assert [call.headers["webhook-id"] for call in endpoint.notifications] == [published.id] * 3
    assert sorted(attempt.status_code for attempt in client.list_attempts(subscription.id)) == [200, 500, 500]


def test_a_message_that_sqs_gives_up_on_becomes_a_dead_letter(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy={"retryDelaysSeconds": []})
    stack.stop("push")
    client.publish(topic.id, "x")
    stack.settle()
    sqs, url = stack.platform().clients.sqs, queue_url(stack, subscription.id)
    attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["RedrivePolicy"])["Attributes"]
    # The real limit of 1,000 receives takes moto seconds to reach.
    policy = json.loads(attributes["RedrivePolicy"]) | {"maxReceiveCount": 1}
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"RedrivePolicy": json.dumps(policy)})
    # Lambda also uses up a receive when it throttles `push`.
    assert sqs.receive_message(QueueUrl=url, VisibilityTimeout=0)["Messages"]
    stack.start("push")
    stack.settle()
    assert [(x.body, x.subscription_id) for x in client.list_dead_letters()] == [("x", subscription.id)]
    assert endpoint.notifications == []


def test_a_fifo_group_waits_for_its_retry_and_holds_up_no_other(stack, client, fifo, endpoint):
    stack.subscribe(fifo.id, endpoint, delivery_policy={"retryDelaysSeconds": [5]})
    endpoint.respond = lambda call: 500 if (call.json["body"], call.json["attempt"]) == ("a2", 1) else 200

    def sent(group):
        return [body for body in endpoint.bodies if body.startswith(group)]

    client.publish_batch(fifo.id, [Draft(body, group_id=body[0]) for body in ("a1", "b1", "a2", "a3", "b2")])
    stack.settle()
    assert (sent("a"), sent("b")) == (["a1", "a2"], ["b1", "b2"])
    stack.advance(10)
    assert (sent("a"), sent("b")) == (["a1", "a2", "a2", "a3"], ["b1", "b2"])


def test_a_repeated_fifo_publish_is_stored_and_pushed_once(stack, client, fifo, endpoint):
    stack.subscribe(fifo.id, endpoint)
    first = client.publish(fifo.id, "first", group_id="g", deduplication_id="d")
    stack.settle()
    assert client.publish(fifo.id, "repeat", group_id="g", deduplication_id="d") == first
    client.publish(fifo.id, "second", group_id="g", deduplication_id="e")
    stack.settle()
    assert endpoint.bodies == bodies(client.read_log(fifo.id)) == ["first", "second"]


def test_an_sqs_queue_confirms_and_gets_signed_messages(stack, client, topic):
    sqs = stack.platform().clients.sqs_in("eu-west-1")
    url = sqs.create_queue(QueueName="inbox")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    subscription = client.subscribe(topic.id, arn)

    def receive():
        stack.settle()
        reply = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, MessageAttributeNames=["All"])
        (message,) = reply["Messages"]
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        headers = {name: value["StringValue"] for name, value in message["MessageAttributes"].items()}
        return Webhook(subscription.signing_secret).verify(message["Body"], headers)

    assert client.confirm(receive()["confirmUrl"]) == "Confirmed"
    client.publish(topic.id, "order 84721")
    assert receive()["body"] == "order 84721"


def test_deleting_a_subscription_and_then_its_topic_leaves_nothing_running(stack, client, topic, endpoints):
    gone, failing = endpoints(), endpoints()
    first, second = stack.subscribe(topic.id, gone), stack.subscribe(topic.id, failing)
    assert len(queue_names(stack)) == 2
    failing.status = 500
    client.unsubscribe(first.id)
    client.publish(topic.id, "queued")
    stack.settle()
    assert (gone.bodies, failing.bodies) == ([], ["queued"])

    client.delete_topic(topic.id)
    stack.advance(300, max_ticks=3)
    assert (queue_names(stack), mapping_of(stack, first.id), mapping_of(stack, second.id)) == ([], None, None)
    assert failing.bodies == ["queued"]
    assert client.get_account().usage == {"topics": 0, "subscriptions": 0, "concurrency": 0}
    with pytest.raises(NotFound):
        client.get_subscription(second.id)
    assert client.create_topic(topic.name).id != topic.id
