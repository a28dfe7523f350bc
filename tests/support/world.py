"""An account that has one of everything, for tests that go through every route."""

import json

from fanlog_service.api.contract import openapi_json

OPENAPI = json.loads(openapi_json())
OPERATIONS = [
    (method.upper(), path, spec) for path, item in OPENAPI["paths"].items() for method, spec in item.items()
]


def populate(stack, endpoint):
    """Return a value for each path parameter, by its name."""
    client = stack.client
    topic = client.create_topic("orders")
    endpoint.status = 500
    options = {"delivery_policy": {"retryDelaysSeconds": []}, "redrive_policy": {"dlq": "own"}}
    subscription = stack.subscribe(topic.id, endpoint, **options)
    pull = client.subscribe(topic.id, protocol="pull")
    message = client.publish(topic.id, "order 84721")
    stack.settle()
    route = client.create_route("carrier", "vonage", url_token=True)
    return {
        "topicId": topic.id,
        "subscriptionId": subscription.id,
        "pullId": pull.id,
        "messageId": message.id,
        "name": "own",
        "deadLetterId": next(client.list_dead_letters("own")).id,
        "jobId": client.replay(subscription.id, "latest").id,
        "routeId": route.id,
        "token": route.receipt_url.rpartition("/")[2],
        "outboundId": client.register_outbound(route.id, provider_refs=["a"], client_ref="mine").id,
    }


def path_for(template, ids):
    pulling = template.endswith(("/pull", "/ack", "/nack", "/extend", "/seek"))
    return template.format(**{**ids, "subscriptionId": ids["pullId" if pulling else "subscriptionId"]})
