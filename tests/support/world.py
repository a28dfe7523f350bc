"""An account that has one of everything, for tests that go through every route."""

import json
from urllib.parse import quote

from fanlog_service import topology
from fanlog_service.api.contract import openapi_json

OPENAPI = json.loads(openapi_json())
OPERATIONS = [
    (method.upper(), path, spec) for path, item in OPENAPI["paths"].items() for method, spec in item.items()
]
NUMBER = "15555550101"


def populate(stack, endpoint, topic_name="orders", **subscribing):
    """Return a value for each path parameter, by its name."""
    client = stack.client
    topic = client.create_topic(topic_name)
    endpoint.status = 500
    options = {"delivery_policy": {"retryDelaysSeconds": []}, "redrive_policy": {"dlq": "own"}}
    subscription = stack.subscribe(topic.id, endpoint, **options, **subscribing)
    pull = client.subscribe(topic.id, protocol="pull")
    message = client.publish(topic.id, "order 84721")
    stack.settle()
    # Of the same name as the dead-letter queue, since both paths call it `{name}`.
    client.put_event_type("own", "An order was placed.")
    send = {"apiKey": "user", "apiSecret": "hunter2", "from": "Shop", "baseUrl": endpoint.url}
    route = client.create_route(topic_name, "vonage", url_token=True, send=send)
    stop = {"msisdn": NUMBER, "to": "15555550100", "messageId": "reply", "type": "text", "text": "STOP"}
    stack.request("POST", route.receipt_url, json.dumps(stop))
    stack.settle()
    return {
        "topicId": topic.id,
        "subscriptionId": subscription.id,
        "url": endpoint.url,
        "pullId": pull.id,
        "messageId": message.id,
        "name": "own",
        "deadLetterId": next(client.list_dead_letters("own")).id,
        "jobId": client.replay(subscription.id, "latest").id,
        "sessionId": client.create_portal_session(topic.id).id,
        "routeId": route.id,
        "number": NUMBER,
        "inboundId": stack.signed("GET", "/v1/inbound").json()["inbound"][0]["inboundId"],
        "token": route.receipt_url.rpartition("/")[2],
        "outboundId": client.register_outbound(route.id, provider_refs=["a"], client_ref="mine").id,
    }


def path_for(template, ids):
    pulling = template.endswith(("/pull", "/ack", "/nack", "/extend", "/seek"))
    return template.format(**{**ids, "subscriptionId": ids["pullId" if pulling else "subscriptionId"]})


def request_for(template, spec, ids, ack_token="none"):
    """The path and the body of a request that the owner could make."""
    name = spec["operationId"].removesuffix("_1")
    since = "2020-01-01T00:00:00Z"
    queries = {
        "list_outbound": "?clientRef=mine",
        "get_route_report": "?from=2020-01-01&until=2020-12-31",
        "find_messages": "?clientRef=mine",
        "get_message_states": "?messageIds=a,b",
        "count_failures": f"?from={quote(since)}",
    }
    bodies = {
        "create_topic": {"name": "new"},
        "publish": {"body": "x"},
        "publish_batch": {"messages": [{"body": "x"}]},
        "subscribe": {"protocol": "http", "endpoint": ids["url"] + "?new"},
        "seek": {"to": "earliest"},
        "replay": {"from": "earliest"},
        "recover": {"from": since},
        "put_event_type": {"description": "x"},
        "test_filter": {"filterPolicy": {}, "message": {"body": "x"}},
        "create_route": {"name": "new", "provider": "generic"},
        "register_outbound": {"routeId": ids["routeId"], "providerRefs": ["b"]},
        "send_sms": {"to": "+15555550102", "body": "x", "routeIds": [ids["routeId"]]},
        "update_outbound": {"providerRefs": ["a"]},
        **{verb: {"ackToken": ack_token} for verb in ("ack", "nack", "extend")},
    }
    return path_for(template, ids) + queries.get(name, ""), bodies.get(name)


def everything(stack):
    return [stack.items(table) for table in topology.TABLES]
