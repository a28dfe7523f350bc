"""The visibility timeout of a subscription's queue."""

from fanlog_service.clock import MINUTE
from fanlog_service.topology import PUSH


def queue_of(stack, subscription):
    sqs = stack.platform().clients.sqs
    (url,) = [url for url in sqs.list_queues()["QueueUrls"] if subscription.id in url]
    return sqs, url


def visibility(sqs, url):
    reply = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["VisibilityTimeout"])
    return int(reply["Attributes"]["VisibilityTimeout"])


def test_a_new_queue_hides_a_message_for_six_timeouts_and_the_batching_window(stack, endpoint):
    subscription = stack.subscribe(stack.client.create_topic("orders").id, endpoint)
    assert visibility(*queue_of(stack, subscription)) == 6 * PUSH.timeout_seconds + 1


def test_the_audit_updates_an_earlier_releases_queue_in_place_and_raises_no_alarm(stack, endpoint):
    topic = stack.client.create_topic("orders")
    subscription = stack.subscribe(topic.id, endpoint)
    sqs, url = queue_of(stack, subscription)
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"VisibilityTimeout": "120"})
    stack.stop("push")
    stack.client.publish(topic.id, "order 84721")

    stack.advance(6 * MINUTE)
    stack.start("push")
    stack.settle()

    assert visibility(sqs, url) == 6 * PUSH.timeout_seconds + 1
    assert endpoint.bodies == ["order 84721"]
    assert "Drift" not in stack.logs
