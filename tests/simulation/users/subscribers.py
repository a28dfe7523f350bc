"""Subscriptions: their making, their churn, and going back over the log."""

from functools import wraps
from math import inf

from fanlog_service.clock import as_datetime
from tests.simulation.endpoints import HEALTHS, SECRET, as_published, queue_name_of, url_of
from tests.simulation.history import Filter, Replay, Seek, Subscription, Url
from tests.simulation.users.publishers import COLOURS

# What a guest is told while its right to subscribe is revoked.
REVOKED = (403,)


def on_one(suits):
    """Give an action a subscription that suits it, and that no other user is changing."""

    def decorate(action):
        @wraps(action)
        def act(world):
            free = [s for s in world.history.subscriptions if s.id and not (s.busy or s.deleted) and suits(s)]
            if free:
                subscription = world.dice.choice(free)
                subscription.busy = True
                action(world, subscription)
                subscription.busy = False

        return act

    return decorate


def subscribe(world, topic=None):
    dice, history = world.dice, world.history
    topic = topic or dice.choice(history.topics)
    name, colours = f"s{history.tick()}", _colours(dice)
    (protocol,) = dice.choices(["pull", "http", "sqs", "sms"], [35, 45, 10, 10])
    account = dice.choice([topic.owner, topic.guest])
    a_moment_ago = {"time": as_datetime(int(world.clock.now()) - 5).isoformat()}
    settings = {
        "externalId": name,
        "filterPolicy": _filter_policy(colours),
        "startFrom": dice.choice(["latest", "latest", "earliest", a_moment_ago]),
        "deliveryPolicy": _policy(dice, topic, protocol),
        "protocol": protocol,
        **_new_endpoint(world, account, name, protocol, topic.fifo),
    }
    if protocol == "http" and account is topic.owner:
        settings["portal"] = dice.random() < 0.7
    span = history.begin()
    subscription = Subscription(name, topic, account, settings, [Filter(colours, span)])
    subscription.health = dice.choice(["well", "well", "flaky", "flaky", "dead"])
    history.subscriptions.append(subscription)
    if protocol == "http":
        subscription.urls[url_of(name)] = Url(url_of(name))
    if protocol in ("pull", "sms"):
        subscription.confirmed = span
    refusals = (404,) if topic.doomed else REVOKED
    reply = world.call(account, "POST", f"/v1/topics/{topic.id}/subscriptions", settings, refusals)
    history.end(span)
    subscription.id, subscription.deleted = reply and reply["subscriptionId"], topic.doomed or not reply
    return subscription


@on_one(lambda s: s.confirm_url and s.confirmed.began == inf and not s.changed_endpoint)
def confirm(world, subscription):
    follow_confirm_url(world, subscription)


def follow_confirm_url(world, subscription):
    subscription.confirmed = world.history.begin()
    for first in subscription.urls.values():
        first.consent(subscription.confirmed.began)
    # A 404 is the answer to a repeat, when the first try took effect after all.
    if visit(world, subscription.confirm_url) != 200:
        view = world.call(subscription.account, "GET", path_of(subscription))
        assert view["status"] != "PendingConfirmation", f"the token of {subscription} was refused"
    world.history.end(subscription.confirmed)


def visit(world, link):
    def attempt():
        status = world.request("GET", link).status
        return status if status < 500 else None

    return world.insist(attempt)


@on_one(lambda s: True)
def edit_filter(world, subscription):
    edit = Filter(_colours(world.dice), world.history.begin())
    subscription.filters.append(edit)
    patch = {"filterPolicy": _filter_policy(edit.colours)}
    world.call(subscription.account, "PATCH", path_of(subscription), patch)
    world.history.end(edit.set)


@on_one(lambda s: s.live)
def pause_or_resume(world, subscription):
    set_paused(world, subscription, world.dice.random() < 0.5)


@on_one(lambda s: not s.pull)
def change_health(world, subscription):
    subscription.health = world.dice.choice(HEALTHS)


@on_one(lambda s: True)
def unsubscribe(world, subscription):
    subscription.deleted = True
    world.call(subscription.account, "DELETE", path_of(subscription), refusals=[404])


@on_one(lambda s: s.live and (s.pull or s.topic.fifo) and not s.topic.trimmed)
def seek(world, subscription):
    dice, topic = world.dice, subscription.topic
    partition = dice.randrange(topic.partitions)
    point = {"partition": partition, "offset": dice.randint(0, len(read_log(world, topic, partition)))}
    if not subscription.pull:
        set_paused(world, subscription, True)
        world.clock.sleep(dice.uniform(0, 5))
    move = Seek(dice.choice(["earliest", "latest", point, point]), world.history.begin())
    subscription.seeks.append(move)

    def attempt():
        subscription.seek_calls += 1
        return world.ask(subscription.account, "POST", path_of(subscription, "/seek"), {"to": move.to})

    if (reply := world.insist(attempt)).status not in REVOKED:
        assert reply.status == 200, reply.body
        world.history.end(move.span)
    if not subscription.pull:
        set_paused(world, subscription, False)


@on_one(lambda s: s.live and s.protocol in ("http", "sqs") and not (s.topic.fifo or s.topic.trimmed))
def replay(world, subscription):
    partition = world.dice.randrange(subscription.topic.partitions)
    logged = read_log(world, subscription.topic, partition)
    offset = world.dice.randint(0, len(logged))
    start = {"from": {"partition": partition, "offset": offset}}
    asked = world.history.tick()
    reply = world.ask(subscription.account, "POST", path_of(subscription, "/replay"), start)
    if reply and reply.status not in REVOKED:
        messages = [as_published(subscription.topic, view) for view in logged[offset:]]
        subscription.replays.append(Replay(reply.json()["jobId"], messages, asked))


def read_log(world, topic, partition):
    return read_partition(world, topic.owner, topic.id, partition)


def read_partition(world, account, topic_id, partition):
    views, query = [], ""
    while True:
        page = world.call(account, "GET", f"/v1/topics/{topic_id}/messages?partition={partition}{query}")
        views += page["messages"]
        if page["nextOffset"] >= page["endOffset"]:
            return views
        query = f"&offset={page['nextOffset']}"


def set_paused(world, subscription, paused):
    world.call(subscription.account, "PATCH", path_of(subscription), {"paused": paused})


def caller_for(world, subscription):
    through_portal = subscription.settings.get("portal") and world.dice.random() < 0.6
    return subscription.topic.portal if through_portal else subscription.account


def path_of(subscription, action=""):
    return f"/v1/subscriptions/{subscription.id}{action}"


def _colours(dice):
    return None if dice.random() < 0.4 else tuple(dice.sample(COLOURS, dice.choice([1, 2, 2])))


def _filter_policy(colours):
    return colours and {"colour": list(colours)}


def _new_endpoint(world, account, name, protocol, fifo):
    if protocol == "pull":
        return {}
    if protocol == "sms":
        send = {"accountSid": "user", "authToken": "hunter2", "from": "+15555550100", "baseUrl": url_of(name)}
        route = {"name": name, "provider": "twilio", "secret": SECRET, "send": send}
        return {
            "endpoint": "+15555550101",
            "routeIds": [world.call(account, "POST", "/v1/routes", route)["routeId"]],
        }
    if protocol == "sqs":
        queue = queue_name_of(name) + (".fifo" if fifo else "")
        world.aws.sqs.create_queue({"QueueName": queue, "Attributes": {"FifoQueue": "true"} if fifo else {}})
        return {"endpoint": world.aws.sqs.queues[queue].arn, "signingSecret": SECRET}
    return {"endpoint": url_of(name), "signingSecret": SECRET}


def _policy(dice, topic, protocol):
    policy, pull = {}, protocol == "pull"
    if dice.random() < 0.25:
        policy["guarantee"] = "atMostOnce"
    if dice.random() < 0.2:
        overflow = "dropOldest" if pull else dice.choice(["deadLetter", "dropNewest"])
        policy |= {"maxBacklog": dice.randint(2, 6), "overflow": overflow}
    if pull:
        return policy | ({"maxDeliveries": dice.randint(1, 2)} if dice.random() < 0.4 else {})
    if topic.fifo and dice.random() < 0.5:
        policy["onExhausted"] = "deadLetter"
    return policy | {
        "timeoutSeconds": dice.choice([1, 5]),
        "retryDelaysSeconds": dice.choice([[], [2], [0, 20], [5, 400]]),
        "maxConcurrency": dice.choice([1, 4, 100]),
        "maxPerSecond": dice.choice([None, None, None, 2, 5]),
        "raw": protocol == "http" and dice.random() < 0.2,
    }
