"""P1 and P4, which are about waiting, and so are tried once AWS is calm and only subscribers are not."""

from collections import Counter
from math import inf

from fanlog_service import topology
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS
from tests.simulation.faults import BACKGROUND
from tests.simulation.history import require
from tests.simulation.users.publishers import is_revoked, publish
from tests.simulation.users.subscribers import read_log, set_paused
from tests.support.strict.refusal import Refusal

# Less than one request to an endpoint that hangs can take, and than any retry by the sweeper.
PROMPT_SECONDS = 4


def check_publishing_stands_alone(world):
    others = (*BACKGROUND, "control", "consume")
    for function in others:
        world.stop(function)
    for topic in world.history.topics:
        (message,) = publish(world, topic, size=1)
        require(message.reply, "P1", f"{topic.id} takes no message while the other functions are down")
    for function in others:
        world.start(function)
    services = {call.service for call in world.aws.calls_by("publish")}
    require(services <= {"dynamodb", "kms"}, "P1", f"publishing waited on {sorted(services)}")


def check_the_sick_delay_nobody(world, calm_since):
    pushed = [each for each in world.history.subscriptions if each.live and not each.pull]
    well = [each for each in pushed if each.health == "well" and "maxBacklog" not in each.policy]
    for subscription in well:
        set_paused(world, subscription, False)
    world.wait_until_settled(but=[each for each in pushed if each not in well])
    world.wait_for_mappings(well)
    # A fault may have left its own lease held, which is no neighbour's doing.
    world.clock.sleep(max(0, calm_since + LEASE_SECONDS - world.clock.now()))
    sent = {topic: publish(world, topic, size=3) for topic in world.history.topics}
    world.clock.sleep(PROMPT_SECONDS)
    for subscription in well:
        if subscription.revocations and is_revoked(subscription.topic):
            continue
        taken = {arrival.message for arrival in subscription.arrivals if arrival.taken < inf}
        owed = [m for m in sent[subscription.topic] if subscription.filters[-1].matches(m)]
        late = [m.subject for m in owed if subscription.can_take(m) and m not in taken]
        require(not late, "P4", f"{subscription} is well, but waited over {PROMPT_SECONDS} s for {late}")


def check_a_failing_topic_repeats_nothing_for_another(world):
    """Both have records in one stream batch, and the failing topic's come first."""
    failing, healthy = sorted(world.history.topics, key=lambda topic: not topic.fifo)
    jobs = world.runtime.resources.table_name(topology.JOBS_TABLE)

    def refuse(call, proceed):
        if call.function == "fanout" and failing.id in repr(call.params) and jobs not in call.resources:
            raise Refusal("ProvisionedThroughputExceededException", "The topic's partition is too hot")
        return proceed(call)

    world.stop("fanout")
    publish(world, failing)
    sent = {message.subject for message in publish(world, healthy, size=3)}
    mend = world.aws.intercept(refuse)
    world.start("fanout")
    world.clock.sleep(PROMPT_SECONDS)
    mend()
    world.clock.sleep(PROMPT_SECONDS)
    logged = Counter(v["subject"] for n in range(healthy.partitions) for v in read_log(world, healthy, n))
    for subscription in world.history.subscriptions:
        taken = Counter(a.message.subject for a in subscription.arrivals if a.taken < inf)
        repeats = sorted(subject for subject in sent if max(taken[subject], logged[subject]) > 1)
        require(not repeats, "P4", f"{repeats} were repeated while {failing.id} was failing")
