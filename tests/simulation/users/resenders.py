"""Those who have messages sent again: one, or all that have failed."""

from fanlog_service.clock import HOUR, as_datetime
from tests.simulation.history import Resend, require
from tests.simulation.users.redrivers import dead_letters
from tests.simulation.users.subscribers import REVOKED, caller_for, on_one, path_of


def _is_pushed(subscription):
    return subscription.live and subscription.protocol in ("http", "sqs")


@on_one(_is_pushed)
def resend(world, subscription):
    dice = world.dice
    accepted = [message for message in subscription.topic.messages.values() if message.reply]
    filed = {x["subject"] for x in dead_letters(world, subscription.account) if _is_of(subscription, x)}
    dead = [message for message in accepted if message.subject in filed]
    tried = [message for message in accepted if message in subscription.tried]
    for candidates in dice.choices([dead, dead, tried, accepted], k=2):
        if candidates:
            _resend(world, subscription, dice.choice(candidates))


@on_one(_is_pushed)
def recover(world, subscription):
    since = as_datetime(int(world.clock.now()) - world.dice.choice([5, HOUR])).isoformat()
    subscription.recoveries.append(world.history.begin())
    reply = world.ask(
        caller_for(world, subscription), "POST", path_of(subscription, "/recover"), {"from": since}
    )
    world.history.end(subscription.recoveries[-1])
    if reply and reply.status != 202:
        _expect_revocation(subscription, reply)
        subscription.recoveries.pop()


@on_one(_is_pushed)
def resend_anothers_message(world, subscription):
    others = [topic for topic in world.history.topics if topic is not subscription.topic]
    if accepted := [message for topic in others for message in topic.messages.values() if message.reply]:
        path = _path(subscription, world.dice.choice(accepted))
        reply = world.ask(caller_for(world, subscription), "POST", f"{path}/resend")
        require(not reply or reply.status >= 400, "P7", f"{subscription} may resend another topic's message")


def _resend(world, subscription, message):
    caller, path = caller_for(world, subscription), _path(subscription, message)
    before = world.call(caller, "GET", path, refusals=(404, *REVOKED))
    asked = Resend(message, world.history.begin(), bool(before) and before["state"] == "delivered")
    subscription.resends.append(asked)
    reply = world.ask(caller, "POST", f"{path}/resend")
    if reply and reply.status == 202:
        world.history.end(asked.span)
    elif reply:
        subscription.resends.remove(asked)
        may_have_left_the_log = subscription.topic.trimmed and reply.status in (404, 409)
        if not may_have_left_the_log:
            _expect_revocation(subscription, reply)


def _expect_revocation(subscription, reply):
    refusals = (409, *REVOKED) if subscription.revocations else ()
    assert reply.status in refusals, f"{subscription}: {reply.body}"


def _is_of(subscription, letter):
    return letter["subscriptionId"] == subscription.id


def _path(subscription, message):
    return path_of(subscription, f"/messages/{message.reply['messageId']}")
