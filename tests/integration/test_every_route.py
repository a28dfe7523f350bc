"""Every route in the OpenAPI document, unsigned, as another account, and with a read-only key."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.world import OPERATIONS, everything, path_for, populate, request_for

SIGNED = [(method, path, spec) for method, path, spec in OPERATIONS if spec["x-access"] != "public"]


def every(operations):
    return pytest.mark.parametrize(
        ("method", "template", "spec"), operations, ids=[spec["operationId"] for *_, spec in operations]
    )


@pytest.fixture
def ids(stack, endpoint):
    populated = populate(stack, endpoint)
    stack.settle()
    return populated


@pytest.fixture
def call(stack, ids):
    """Makes a request that the owner could make."""
    token = stack.client.pull(ids["pullId"]).ack_token

    def send(method, template, spec, client):
        return stack.signed(method, *request_for(template, spec, ids, token), client=client)

    return send


def test_only_these_routes_are_public():
    public = {path for _, path, spec in OPERATIONS if spec["x-access"] == "public"}
    assert public == {
        "/v1/health",
        "/v1/openapi.json",
        "/v1/subscriptions/confirm",
        "/v1/subscriptions/unsubscribe",
        "/v1/receipts/{routeId}",
        "/v1/receipts/{routeId}/{token}",
    }


@every(SIGNED)
def test_p7_only_the_owner_gets_through(stack, ids, call, method, template, spec):
    stranger = stack.new_client()
    viewer = stack.new_client(account_id=stack.client.account_id, read_only=True)
    name = spec["operationId"]
    writes = (method != "GET" and name != "test_filter") or name == "get_secret"
    if name == "request_confirmation":
        stack.client.update_subscription(ids["subscriptionId"], endpoint=ids["url"] + "?moved")
    before = everything(stack)

    assert stack.request(method, path_for(template, ids)).status == 401
    assert call(method, template, spec, viewer).status == (403 if writes else 200)
    assert everything(stack) == before

    reply = call(method, template, spec, stranger)
    if name.endswith("_suppression"):
        # Each account has a list of its own.
        assert reply.status == {"GET": 404, "PUT": 200, "DELETE": 204}[method]
        assert stack.signed("GET", path_for(template, ids)).json()["source"] == "keyword"
    elif ("{" in template and name != "put_event_type") or name in ("register_outbound", "send_sms"):
        assert reply.status == 404
        assert everything(stack) == before
    else:
        assert reply.status < 300
        assert [each for each in ids.values() if len(each) > 9 and each.encode() in reply.body] == []

    assert str(call(method, template, spec, stack.client).status) in spec["responses"]


@pytest.mark.parametrize(("function", "suffix"), [("control", ""), ("consume", "/messages")])
def test_p7_two_accounts_requests_at_once_stay_apart(stack, function, suffix):
    """The local runtime runs a function's environments on threads of one process."""
    clients = [stack.client, stack.new_client()]
    topics = [client.create_topic("orders").id for client in clients]
    for client, topic_id in zip(clients, topics, strict=True):
        client.publish(topic_id, "x")
    stack.settle()
    both_routed = threading.Barrier(2, timeout=30)

    def in_step(call, proceed):
        both_routed.wait()
        return proceed(call)

    def get(client, topic_id):
        return stack.signed("GET", f"/v1/topics/{topic_id}{suffix}", client=client)

    stack.recycle()
    # Each request stops as it reads its access key, until the other has also been routed.
    stack.aws.inject(
        in_step, "GetItem", function=function, times=None, where=lambda call: "KEY#" in str(call.params)
    )
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(get, clients, topics))
    assert [[topic_id.encode() in reply.body for topic_id in topics] for reply in replies] == [
        [True, False],
        [False, True],
    ]
    assert [reply.status for reply in replies] == [200, 200]
