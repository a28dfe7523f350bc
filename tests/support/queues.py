"""Looking at a stepped stack's queues and mappings from outside."""

import json


def queue_names(stack):
    urls = stack.platform().clients.sqs.list_queues().get("QueueUrls", [])
    return sorted(name for url in urls if "sub_" in (name := url.rpartition("/")[2]))


def queue_url(stack, subscription_id):
    (name,) = [name for name in queue_names(stack) if subscription_id in name]
    return stack.platform().settings.queue_url_base + name


def mapping_of(stack, subscription_id):
    """What Lambda would say of the subscription's mapping, or None."""
    mappings = stack.platform().clients.lambda_.list_event_source_mappings()["EventSourceMappings"]
    return next((mapping for mapping in mappings if subscription_id in mapping["EventSourceArn"]), None)


class OwnQueue:
    """A subscriber's queue."""

    def __init__(self, stack, name="inbox", region="us-east-1"):
        self._sqs = stack.platform().clients.sqs_in(region)
        attributes = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        self.url = self._sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
        self.arn = self._sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["QueueArn"])[
            "Attributes"
        ]["QueueArn"]

    def take(self):
        reply = self._sqs.receive_message(
            QueueUrl=self.url,
            MaxNumberOfMessages=10,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["All"],
        )
        for message in reply.get("Messages", []):
            self._sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])
        return reply.get("Messages", [])

    def subscribe(self, stack, topic, **options):
        subscription = stack.client.subscribe(topic.id, self.arn, **options)
        stack.settle()
        (request,) = self.take()
        stack.client.confirm(json.loads(request["Body"])["confirmUrl"])
        stack.settle()
        return subscription
