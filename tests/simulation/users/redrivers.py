"""Those who redrive dead letters, often several at once."""

from functools import partial

from tests.simulation.endpoints import as_published
from tests.simulation.history import require
from tests.simulation.users.subscribers import on_one


@on_one(lambda s: s.live)
def redrive(world, subscription):
    letters = [x for x in dead_letters(world, subscription.account) if x["subscriptionId"] == subscription.id]
    if chosen := world.dice.sample(letters, min(len(letters), 8)):
        subscription.redriven.update(map(_filing, chosen))
        ids = [letter["deadLetterId"] for letter in chosen]
        _redrive_with_rivals(world, subscription.account, {"deadLetterIds": ids})


def redrive_everything(world, account):
    """Returns the letters."""
    letters = dead_letters(world, account)
    for subscription in world.history.subscriptions:
        subscription.redriven.update(_filing(x) for x in letters if x["subscriptionId"] == subscription.id)
    if letters:
        _redrive_with_rivals(world, account, {})
    return letters


def dead_letters(world, account):
    letters = world.listed(account, "/v1/dlqs/default/messages", "messages")
    known = {subscription.id: subscription for subscription in world.history.subscriptions}
    for letter in letters:
        if subscription := known.get(letter["subscriptionId"]):
            require(subscription.account is account, "P7", f"another account saw {subscription}'s letter")
            subscription.dead_lettered.add(as_published(subscription.topic, letter).subject)
    return letters


def _redrive_with_rivals(world, account, which):
    ask = partial(world.ask, account, "POST", "/v1/dlqs/default/redrive", which)
    rivals = [world.scheduler.spawn(ask) for _ in range(world.dice.choice([1, 2, 4]))]
    while not all(rival.done for rival in rivals):
        world.clock.sleep(0.1)


def _filing(letter):
    """A crash can write a letter again under its id, and then it is there to be redriven again."""
    return letter["subject"], letter["deadLetterId"], letter["deadLetteredAt"]
