"""JSON parsers keep the last of two equal keys, which would drop a condition from a filter."""

import pytest

from fanlog_service.api.contract import RESOURCES
from fanlog_service.api.route import routes_of

ROUTES = {
    ("POST", "/v1/topics/{topicId}/subscriptions"): '"protocol": "pull"',
    ("PATCH", "/v1/subscriptions/{subscriptionId}"): '"paused": false',
    ("POST", "/v1/filters/test"): '"message": {"body": "{}"}',
}


@pytest.fixture(params=ROUTES, ids=" ".join)
def send(request, stack, client, topic):
    method, path = request.param
    path = path.format(topicId=topic.id, subscriptionId=client.subscribe(topic.id, protocol="pull").id)
    rest = f'"filterScope": "body", {ROUTES[request.param]}'
    return lambda policy: stack.signed(method, path, body=f'{{"filterPolicy": {policy}, {rest}}}')


def test_repeated_key_is_refused_by_name(send):
    for policy, error in {
        '{"sku": [{"prefix": "EU-"}], "sku": [{"anything-but": ["EU-TEST"]}]}': "filterPolicy: the key 'sku'",
        '{"order": {"id": [1], "\\u0069d": [2]}}': "filterPolicy.order: the key 'id'",
        '{"$or": [{"a": [1]}, {"b": [{"prefix": "x", "prefix": "y"}]}]}': ".$or[1].b[0]: the key 'prefix'",
        '{"a": [1]}, "filterPolicy": {}': "the key 'filterPolicy'",
    }.items():
        reply = send(policy)
        assert reply.status == 400
        assert f"{error} is given more than once" in reply.json()["error"]["message"]


def test_same_key_in_different_objects_is_accepted(send):
    assert send('{"a": {"a": [1]}, "$or": [{"a": [2]}, {"a": [3]}]}').status in (200, 201)


def test_these_are_all_the_routes_that_take_a_policy():
    taking = {
        (route.method, route.path)
        for resource in RESOURCES.values()
        for route in routes_of(resource)
        if hasattr(route.function.__annotations__.get("body"), "filter_policy")
    }
    assert taking == ROUTES.keys()
