"""An account that no topic's policy names, and portal tokens, using ids that are not their own."""

from itertools import product

from tests.simulation.endpoints import url_of
from tests.simulation.history import require
from tests.simulation.users.subscribers import path_of


def use_anothers_id(world):
    history, dice = world.history, world.dice
    topic, route = dice.choice(history.topics), dice.choice(history.routes)
    draft = {"body": "x", "subject": "stranger", **({"groupId": "a"} if topic.fifo else {})}
    calls = [
        ("GET", f"/v1/topics/{topic.id}", None),
        ("GET", f"/v1/topics/{topic.id}/messages", None),
        ("POST", f"/v1/topics/{topic.id}/messages", draft),
        ("POST", f"/v1/topics/{topic.id}/subscriptions", {"protocol": "pull"}),
        ("GET", f"/v1/routes/{route.id}/quarantine", None),
        *(("GET", f"/v1/outbound/{each.id}", None) for each in route.outbounds[:1] if each.id),
    ]
    if subscriptions := [each for each in history.subscriptions if each.id]:
        subscription = dice.choice(subscriptions)
        calls += [
            ("GET", path_of(subscription), None),
            ("POST", path_of(subscription, "/pull"), {}),
            *_customers_calls(subscription),
        ]
    for method, path, body in dice.sample(calls, 2):
        reply = world.ask(world.stranger, method, path, body)
        require(reply is None or reply.status == 404, "P7", f"a stranger's {method} {path} got {reply}")


def use_a_portal_token_elsewhere(world):
    """On its own account's subscriptions: those of another topic, and those that the owner has not shown."""
    dice = world.dice
    hidden = [
        (topic, each)
        for topic, each in product(world.history.topics, world.history.subscriptions)
        if each.id
        and each.account is topic.owner
        and not (each.topic is topic and each.settings.get("portal"))
    ]
    for topic, subscription in dice.sample(hidden, min(len(hidden), 5)):
        method, path, body = dice.choice(_customers_calls(subscription))
        reply = world.ask(topic.portal, method, path, body)
        require(reply is None or reply.status == 404, "P7", f"a portal token's {method} {path} got {reply}")


def _customers_calls(subscription):
    accepted = [each.reply["messageId"] for each in subscription.topic.messages.values() if each.reply]
    return [
        ("DELETE", path_of(subscription), None),
        ("PATCH", path_of(subscription), {"endpoint": url_of("stranger")}),
        ("GET", path_of(subscription, "/secret"), None),
        ("POST", path_of(subscription, "/test"), {}),
        ("POST", path_of(subscription, "/recover"), {"from": "2020-01-01T00:00:00Z"}),
        *(("POST", path_of(subscription, f"/messages/{each}/resend"), None) for each in accepted[-1:]),
    ]


def alter_a_signed_call(world):
    topic = world.dice.choice(world.history.topics)
    path = f"/v1/topics/{topic.id}/messages"
    headers = world.sign("POST", path, b'{"body": "signed"}', topic.owner)
    status = world.request("POST", path, b'{"body": "altered"}', headers).status
    require(status == 401 or status >= 500, "P7", f"a call that was altered after signing got {status}")
