"""One seed's story: set up, storm, calm, recover, judge."""

import builtins
import re
import traceback
from collections import Counter
from functools import partial
from math import inf
from typing import NamedTuple

from fanlog.local.functions import Killed
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.subscriptions.mapping_plan import LEAVING_SECONDS
from tests.simulation.history import Broken
from tests.simulation.promises.answers import check_message_states
from tests.simulation.promises.changes import check_change_of_endpoint
from tests.simulation.promises.delivery import check_delivery, check_each_letter_went_once
from tests.simulation.promises.independence import (
    check_a_failing_topic_repeats_nothing_for_another,
    check_publishing_stands_alone,
    check_the_sick_delay_nobody,
)
from tests.simulation.promises.leftovers import check_nothing_is_left_behind
from tests.simulation.promises.log import check_log
from tests.simulation.promises.receipts import check_receipts
from tests.simulation.promises.resending import check_resends
from tests.simulation.promises.retention import check_retention
from tests.simulation.promises.texts import check_a_stop_is_listed_in_seconds, check_texts
from tests.simulation.promises.waking import check_nothing_is_stranded
from tests.simulation.users import (
    carriers,
    consumers,
    customers,
    publishers,
    quitters,
    redrivers,
    resenders,
    strangers,
    subscribers,
    texters,
    traffic,
)
from tests.simulation.world import World

USERS = 4
STEPS = 18
ACTIONS = {
    publishers.publish: 24,
    publishers.change_access: 1.5,
    publishers.change_retention: 1.5,
    quitters.use_and_delete_a_topic: 0.7,
    subscribers.subscribe: 4,
    subscribers.confirm: 8,
    subscribers.edit_filter: 4,
    subscribers.pause_or_resume: 3,
    subscribers.change_health: 3,
    subscribers.unsubscribe: 1,
    subscribers.seek: 3,
    subscribers.replay: 2,
    traffic.grow_busy: 3,
    traffic.fall_quiet: 3,
    customers.change_endpoint: 3,
    customers.follow_a_link_late: 1,
    customers.send_test: 1.5,
    redrivers.redrive: 4,
    resenders.resend: 5,
    resenders.recover: 1.5,
    resenders.resend_anothers_message: 0.5,
    consumers.consume: 16,
    carriers.send_outbound: 6,
    carriers.forge_receipt: 0.5,
    strangers.use_anothers_id: 1.5,
    strangers.use_a_portal_token_elsewhere: 1,
    strangers.alter_a_signed_call: 0.5,
}


class Result(NamedTuple):
    seed: int
    failure: str | None
    counts: Counter
    faults: Counter
    trace: str


def simulate(seed):
    world, failure = World(seed), None
    try:
        play(world)
    except Exception as error:
        cause = world.endpoints.broken[0] if world.endpoints.broken else error
        failure = str(cause) if isinstance(cause, Broken) else "".join(traceback.format_exception(cause))
    finally:
        world.close()
    return Result(seed, failure, _counts(world), world.storm.injected, world.trace())


def play(world):
    dice = world.dice
    world.run(partial(_set_up, world))
    # Each seed leans on some actions and leaves others out, which reaches states that an even mix does not.
    weights = [weight * dice.choice([0, 1, 1, 3]) for weight in ACTIONS.values()]
    weights[0] = ACTIONS[publishers.publish]
    users = [partial(_act, world, weights)] * USERS
    if dice.random() < 0.05:
        users.append(partial(publishers.flood, world))
    if dice.random() < 0.4:
        world.run(world.texting.set_up)
        users.append(world.texting.act)
    world.storm.raging = True
    weather = world.scheduler.spawn(world.storm.rage)
    world.run(*users)
    world.storm.raging = False
    world.run(partial(_recover, world, weather))
    world.run(partial(_judge, world))


def _set_up(world):
    for fifo in (False, True):
        customers.open_portal(world, publishers.create_topic(world, fifo))
        carriers.create_route(world)
    for topic in world.history.topics * 2:
        subscribers.subscribe(world, topic)
    world.clock.sleep(3)
    for _ in range(3):
        subscribers.confirm(world)
    for _ in range(world.dice.choice([0, 2, 5])):
        traffic.grow_busy(world)
    if world.dice.random() < 0.3:
        # So that mappings come to be deleted in the storm.
        world.clock.sleep(3)
        for topic in world.history.topics:
            publishers.publish(world, topic)
        world.clock.sleep(3)
        for _ in range(3):
            traffic.fall_quiet(world)
        world.clock.sleep(LEAVING_SECONDS + 15)


def _act(world, weights):
    dice = world.dice
    for action in dice.choices(list(ACTIONS), weights, k=STEPS):
        action(world)
        check_nothing_is_stranded(world)
        world.clock.sleep(dice.uniform(0, 2 * MINUTE if dice.random() < 0.03 else 0.5))


def _recover(world, weather):
    history, calm_since = world.history, world.clock.now()
    while not weather.done:
        world.clock.sleep(1)
    strangers.use_a_portal_token_elsewhere(world)
    check_publishing_stands_alone(world)
    check_the_sick_delay_nobody(world, calm_since)
    check_a_failing_topic_repeats_nothing_for_another(world)
    live = [subscription for subscription in history.subscriptions if subscription.live]
    for subscription in live:
        subscription.health = "well"
        if subscription.changed_endpoint:
            customers.look_at_endpoint(world, subscription)
    if world.dice.random() < 0.05:
        _stay_away(world)
    for topic in filter(publishers.is_revoked, history.topics):
        publishers.restore_access(world, topic)
    # Requests that were already on their way may yet be answered 410, and leases have yet to run out.
    world.clock.sleep(consumers.LONGEST_LEASE_SECONDS)
    for subscription in live:
        subscribers.set_paused(world, subscription, False)
    _take_everything(world, live)
    calm = history.tick()
    letters = [letter for each in world.accounts for letter in redrivers.redrive_everything(world, each)]
    _take_everything(world, live)
    for subscription in live:
        check_each_letter_went_once(subscription, letters, calm)
    deadlines = [route.deadline_seconds for route in history.routes]
    if world.texting.carriers:
        check_a_stop_is_listed_in_seconds(world, world.texting)
        deadlines.append(texters.DEADLINE_SECONDS)
    world.clock.sleep(max(deadlines) + MINUTE)
    world.wait_until_settled()


def _stay_away(world):
    """Leave what is paused for longer than SQS keeps a message. The schedules are thinned meanwhile."""
    schedules = {schedule: schedule.every_seconds for schedule in world.runtime.schedules}
    for schedule in schedules:
        schedule.every_seconds = 12 * HOUR
    world.clock.sleep(15 * DAY)
    for schedule, usual in schedules.items():
        schedule.every_seconds, schedule.next_tick = usual, world.clock.now()
    world.look_again()


def _take_everything(world, subscriptions):
    world.wait_until_settled()
    for subscription in subscriptions:
        if subscription.pull:
            consumers.drain(world, subscription)


def _judge(world):
    history = world.history
    if world.endpoints.broken:
        raise world.endpoints.broken[0]
    _check_only_faults_were_raised(world)
    places = {topic: check_log(world, topic) for topic in history.topics}
    for topic in history.topics:
        check_retention(world, topic, places[topic])
    for subscription in history.subscriptions:
        check_delivery(world, subscription, places.get(subscription.topic))
        check_resends(subscription)
        check_change_of_endpoint(world, subscription)
    check_message_states(world)
    for route in history.routes:
        check_receipts(world, route)
    check_texts(world, world.texting)
    check_nothing_is_left_behind(world)


def _check_only_faults_were_raised(world):
    """A retry can hide a bug from every promise."""
    for _, error in world.failures:
        if not isinstance(error, (Killed, TimeoutError, *AWS_FAILURES)):
            raise error
    for line in world.logs.splitlines():
        logged = re.search(r'"exception_name":\s*"(\w+)"', line)
        assert not (logged and hasattr(builtins, logged[1])), f"a function logged a bug: {line}"
        if '"message":"push failed"' in line:
            assert logged[1] in _names_of(AWS_FAILURES), f"push logged a bug: {line}"


def _names_of(classes):
    return {name for each in classes for name in (each.__name__, *_names_of(each.__subclasses__()))}


def _counts(world):
    history = world.history
    messages = [message for topic in history.topics for message in topic.messages.values()]
    changes = [url for each in history.subscriptions for url in list(each.urls.values())[1:]]
    resends = [resend for each in history.subscriptions for resend in each.resends]
    return Counter(
        {
            "messages acknowledged": sum(message.reply is not None for message in messages),
            "messages handed to subscribers": sum(len(each.arrivals) for each in history.subscriptions),
            "dead letters redriven": sum(len(each.redriven) for each in history.subscriptions),
            "receipts acknowledged": sum(len(route.acknowledged) for route in history.routes),
            "texts accepted": len(world.texting.texts),
            "texts that went out": sum(len(text.sent) for text in world.texting.texts.values()),
            "STOPs and STARTs": sum(len(person.old_replies) for person in world.texting.people),
            "subscriptions": len(history.subscriptions),
            **Counter(f"subscriptions by {each.protocol}" for each in history.subscriptions),
            "changes of filter": sum(len(each.filters) - 1 for each in history.subscriptions),
            "changes of retention": sum(len(topic.retentions) - 1 for topic in history.topics),
            "topics deleted": len(history.doomed_topics),
            "seeks": sum(len(each.seeks) for each in history.subscriptions),
            "replays": sum(len(each.replays) for each in history.subscriptions),
            "changes of endpoint": len(changes),
            "changes of endpoint cancelled": sum(each.cancellations for each in history.subscriptions),
            **Counter(f"changes of endpoint {_fate(url)}" for url in changes),
            "resends": len(resends),
            "resends of what was delivered": sum(each.was_delivered for each in resends),
            "recoveries": sum(len(each.recoveries) for each in history.subscriptions),
            "tests received": sum(sum(each.tests.values()) for each in history.subscriptions),
            "wake-ups": len(world.aws.calls_by(operation="Invoke")),
            "mappings made": len(world.aws.calls_by(operation="CreateEventSourceMapping")),
            "mappings deleted": len(world.aws.calls_by(operation="DeleteEventSourceMapping")),
            "AWS calls": len(world.aws.calls),
        }
    )


def _fate(url):
    if url.consented < inf:
        return "confirmed by reply" if url.by_reply and url.accepts else "confirmed by link"
    return "never confirmed" if url.withdrawn == inf else "withdrawn"
