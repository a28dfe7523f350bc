"""Those who change a webhook's URL and try it, with the account's key or through the portal."""

from math import inf

from tests.simulation.endpoints import url_of
from tests.simulation.history import PortalToken, Span, Url, require
from tests.simulation.users.publishers import publish
from tests.simulation.users.subscribers import REVOKED, caller_for, on_one, path_of, visit


def open_portal(world, topic):
    session = {"expiresInSeconds": 7 * 24 * 3600}
    reply = world.call(topic.owner, "POST", f"/v1/topics/{topic.id}/portal-sessions", session)
    topic.portal = PortalToken(reply["token"])


@on_one(lambda s: s.protocol == "http")
def change_endpoint(world, subscription):
    """A second URL supersedes the first, sometimes while the first is answering its request."""
    dice = world.dice
    if not subscription.changed_endpoint:
        subscription.urls[url_of(subscription.name)].confirm_url = subscription.confirm_url
    by_reply = dice.random() < 0.5
    for accepts in dice.choice([[True], [True], [True], [False], [True, True], [True, False], [True, False]]):
        address = url_of(f"{subscription.name}/{len(subscription.urls)}")
        # Only by following a link does a user know when a new subscription began.
        url = Url(address, subscription.live and by_reply, accepts)
        subscription.urls[address] = url
        _state(world, subscription, url, confirmBy="reply" if url.by_reply else "link")
        give_up_at = world.clock.now() + dice.choice([0, 3, 3])
        while not url.confirm_url and world.clock.now() < give_up_at:
            world.clock.sleep(0.1)
        by_reply ^= dice.random() < 0.2
    publish(world, subscription.topic, size=1)
    if ending := dice.choice([_follow_a_link, _follow_a_link, _cancel, None]):
        world.clock.sleep(dice.choice([0, 2]))
        ending(world, subscription)


@on_one(lambda s: s.changed_endpoint)
def follow_a_link_late(world, subscription):
    _follow_a_link(world, subscription)


@on_one(lambda s: s.protocol in ("http", "sqs"))
def send_test(world, subscription):
    body = f"test {world.history.tick()}"
    subscription.tests[body] = 0
    reply = world.ask(caller_for(world, subscription), "POST", path_of(subscription, "/test"), {"body": body})
    if reply and reply.status != 202:
        may_refuse = subscription.revocations or not subscription.live
        assert reply.status in ((409, *REVOKED) if may_refuse else ()), reply.body
        del subscription.tests[body]


def look_at_endpoint(world, subscription):
    """Returns its own URL and the pending one. From now on, the others are known to be replaced."""
    view = world.call(subscription.account, "GET", path_of(subscription))
    current = subscription.urls[view["endpoint"]]
    # Not by its status, which is `Disabled` during a revocation even if it has never confirmed.
    if subscription.live or not view["confirmationExpiresAt"]:
        require(current.consented < inf, "P3", f"{current.address} took over {subscription} unconfirmed")
        if not subscription.live:
            world.history.end(subscription.confirmed)
    for url in subscription.urls.values():
        if url.address not in (view["endpoint"], view["pendingEndpoint"]):
            url.replaced_at = min(url.replaced_at, world.clock.now())
    return current, subscription.urls.get(view["pendingEndpoint"])


def _state(world, subscription, url, **settings):
    url.withdrawn = url.replaced_at = inf
    patch = {"endpoint": url.address, **settings}
    world.call(caller_for(world, subscription), "PATCH", path_of(subscription), patch)
    for other in subscription.urls.values():
        if other is not url:
            other.withdrawn = min(other.withdrawn, world.history.tick())


def _cancel(world, subscription):
    subscription.cancellations += 1
    current, _ = look_at_endpoint(world, subscription)
    _state(world, subscription, current)


def _follow_a_link(world, subscription):
    """It may be one that a later change has voided, which must confirm nothing."""
    asked = [url for url in subscription.urls.values() if url.confirm_url and url.consented == inf]
    if not asked:
        return
    url = world.dice.choice([*asked, asked[-1]])
    url.consent(world.history.tick())
    if url.consented < inf and not subscription.live:
        subscription.confirmed = Span(min(subscription.confirmed.began, url.consented))
    status = visit(world, url.confirm_url)
    current, _ = look_at_endpoint(world, subscription)
    require(status != 200 or url.consented < inf, "P3", f"the void link of {url.address} was accepted")
    require(status != 200 or current is url, "P9", f"{url.address} was confirmed, but is not in use")
