"""P9: what the API says became of a message, against what the subscriber saw."""

from math import inf

from tests.simulation.history import require
from tests.simulation.promises.delivery import is_accounted_for_as_a_text
from tests.simulation.users.redrivers import dead_letters
from tests.simulation.users.subscribers import path_of

ASKED_ABOUT = 12
DELETED_LETTERS = 2


def check_message_states(world):
    """Nothing is on its way any more, so nothing is `queued` or `retrying`."""
    deleted = _delete_some_letters(world)
    waiting = {_about(letter) for account in world.accounts for letter in dead_letters(world, account)}
    live = [each for each in world.history.subscriptions if each.live]
    pairs = [(each, message) for each in live for message in each.topic.messages.values() if message.reply]
    asked = world.dice.sample(pairs, min(len(pairs), ASKED_ABOUT))
    asked += [(each, message) for each, message in pairs if (each.id, message.subject) in deleted]
    for subscription, message in asked:
        path = path_of(subscription, f"/messages/{message.reply['messageId']}")
        detail = world.call(subscription.account, "GET", path)["detail"]
        is_true = _is_true(
            world, detail, subscription, message, (subscription.id, message.subject) in waiting
        )
        require(is_true, "P9", f"{message.subject} is said to be {detail} at {subscription}")


def _delete_some_letters(world):
    """By now every redrive has an outcome, so only this leaves a record of a letter that is gone."""
    deleted = set()
    for account in world.accounts:
        for letter in dead_letters(world, account)[:DELETED_LETTERS]:
            world.call(account, "DELETE", f"/v1/dlqs/default/messages/{letter['deadLetterId']}")
            deleted.add(_about(letter))
    return deleted


def _about(letter):
    return letter["subscriptionId"], letter["subject"]


def _is_true(world, detail, subscription, message, is_dead_letter):
    match detail:
        case "delivered":
            taken = any(each.message is message and each.taken < inf for each in subscription.arrivals)
            # Such a pull counts as delivered what it put in a reply that was lost.
            lost = subscription.at_most_once and subscription.unanswered
            return taken or lost or is_accounted_for_as_a_text(world, subscription, message)
        case "deadLettered":
            return is_dead_letter
        case "filteredOut":
            return False in subscription.verdicts(message)
        case "beforeSubscription":
            return message.published.began < subscription.confirmed.ended
        case "dropped":
            drops = subscription.policy.get("overflow", "").startswith("drop")
            return drops or (subscription.pull and subscription.topic.trimmed)
    return detail == "unknown"
