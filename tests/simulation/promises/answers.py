"""P9: what the API says became of a message, against what the subscriber saw."""

from math import inf

from tests.simulation.history import require
from tests.simulation.promises.delivery import is_accounted_for_as_a_text
from tests.simulation.users.redrivers import dead_letters
from tests.simulation.users.subscribers import path_of

ASKED_ABOUT = 12


def check_message_states(world):
    """Nothing is on its way any more, so nothing is `queued` or `retrying`."""
    history = world.history
    letters = [letter for account in world.accounts for letter in dead_letters(world, account)]
    waiting = {(letter["subscriptionId"], letter["subject"]) for letter in letters}
    live = [each for each in history.subscriptions if each.live]
    pairs = [(each, message) for each in live for message in each.topic.messages.values() if message.reply]
    for subscription, message in world.dice.sample(pairs, min(len(pairs), ASKED_ABOUT)):
        path = path_of(subscription, f"/messages/{message.reply['messageId']}")
        detail = world.call(subscription.account, "GET", path)["detail"]
        is_true = _is_true(
            world, detail, subscription, message, (subscription.id, message.subject) in waiting
        )
        require(is_true, "P9", f"{message.subject} is said to be {detail} at {subscription}")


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
