"""P2, P5 and P7: what one subscription received, against what was published.

By now every dead letter has been redriven, so one that could not be shows as a missing message.
"""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import combinations, product
from math import inf

from tests.simulation.history import require
from tests.simulation.promises.log import place_of
from tests.simulation.users.subscribers import path_of


def check_delivery(world, subscription, places):
    _check_nothing_unwanted(subscription)
    _check_no_forbidden_repeat(subscription)
    if subscription.live:
        _check_nothing_vanished(world, subscription, places)
        _check_replays(subscription)
    if subscription.topic.fifo:
        _check_group_order(subscription, places)


def _owed_since(subscription, message, places):
    """The moment after which the subscription had to take the message. None if it never had to."""
    published = message.published
    if not message.reply or subscription.verdicts(message) != {True}:
        return None
    for revocation, due in product(subscription.revocations, subscription.due_spans(message)):
        if revocation.revoked.began < due.ended and due.began < revocation.restored.ended:
            return None
    for to, span in reversed(subscription.seeks):
        if span.ended == inf:
            return None
        if to == "earliest":
            return span.began
        if to == "latest":
            return span.began if span.ended < published.began else None
        if offsets := [offset for partition, offset in places[message] if partition == to["partition"]]:
            return span.began if max(offsets) >= to["offset"] else None
    start = subscription.settings["startFrom"]
    if subscription.confirmed.ended < published.began:
        return 0
    # A revocation ends the job that brings history.
    if start == "latest" or subscription.topic.trimmed or subscription.revocations:
        return None
    asked_for = start == "earliest" or message.sent_at >= datetime.fromisoformat(start["time"]).timestamp()
    return 0 if asked_for else None


def _check_nothing_vanished(world, subscription, places):
    last_taken = {}
    for arrival in subscription.arrivals:
        if arrival.taken < inf and not arrival.replay_id:
            last_taken[arrival.message] = max(arrival.taken, last_taken.get(arrival.message, 0))
    missing = [
        message.subject
        for message in subscription.topic.messages.values()
        if (since := _owed_since(subscription, message, places)) is not None
        and last_taken.get(message, -1) < since
        and not is_accounted_for_as_a_text(world, subscription, message)
    ]
    progress = world.call(subscription.account, "GET", path_of(subscription))["progress"]
    drops = subscription.policy.get("overflow", "").startswith("drop")
    allowed = progress["dropped"] if drops or (subscription.pull and subscription.topic.trimmed) else 0
    if subscription.pull and subscription.at_most_once:
        # Such a pull commits before it answers, so a reply that is lost takes its messages with it.
        allowed += subscription.unanswered
    require(
        len(missing) <= allowed, "P2", f"{subscription} never got {missing}, and {allowed} may be dropped"
    )


def is_accounted_for_as_a_text(world, subscription, message):
    """What is no text stays a dead letter. A submit that may have gone through says so in its outbound."""
    if not subscription.can_take(message):
        return message.subject in subscription.dead_lettered
    if subscription.protocol != "sms":
        return False
    path = f"/v1/outbound?clientRef={message.reply['messageId']}"
    (route_id,) = subscription.settings["routeIds"]
    return any(
        attempt["routeId"] == route_id and attempt["outcome"] == "uncertain"
        for outbound in world.call(subscription.account, "GET", path)["outbound"]
        for attempt in outbound["attempts"]
    )


def check_each_letter_went_once(subscription, letters, since):
    """For redrives made when nothing else is going on."""
    waited = Counter(letter["subject"] for letter in letters if letter["subscriptionId"] == subscription.id)
    came = Counter(each.message.subject for each in subscription.arrivals if each.at > since)
    require(came <= waited, "P9", f"{subscription} got {dict(came - waited)} more than it had dead letters")


def _check_replays(subscription):
    taken = {(each.replay_id, each.message) for each in subscription.arrivals if each.taken < inf}
    for replay in [] if subscription.revocations else subscription.replays:
        owed = [message for message in replay.messages if subscription.verdicts(message, True) == {True}]
        # A resend takes the place of every copy that has failed, a replay's too.
        resent = {
            each.message
            for each in subscription.arrivals
            if replay.asked < each.taken < inf and subscription.times_resent(each.message)
        }
        missing = [m.subject for m in owed if (replay.id, m) not in taken and m not in resent]
        require(not missing, "P2", f"the replay {replay.id} never brought {subscription} {missing}")


def _check_nothing_unwanted(subscription):
    for arrival in subscription.arrivals:
        message = arrival.message
        resent = any(
            each.message is message and each.span.began < arrival.at for each in subscription.resends
        )
        # A recovery resends a replay's copy that failed, and the resend no longer names the replay.
        recovered = any(span.began < arrival.at for span in subscription.recoveries) and any(
            replay.asked < arrival.at and message in replay.messages for replay in subscription.replays
        )
        wanted = resent or True in subscription.verdicts(message, bool(arrival.replay_id) or recovered)
        require(wanted, "P2", f"{subscription} got {message.subject}, which its filter refuses")
        for revocation in subscription.revocations:
            barred = revocation.revoked.ended < message.published.began
            # Once the right is back, it may ask for the log again. Push does not bring it unasked.
            unasked = not (subscription.pull or arrival.replay_id or resent) and all(
                due.ended < revocation.restored.began for due in subscription.due_spans(message)
            )
            barred &= unasked or arrival.time < revocation.restored_at
            require(not barred, "P7", f"{subscription} got {message.subject}, published after its revocation")


def _check_no_forbidden_repeat(subscription):
    # A standard message can be logged at two offsets, and a pull goes by offset.
    sends = Counter((each.message, each.place, each.replay_id) for each in subscription.arrivals)
    for (message, _, _), times in sends.items() if subscription.at_most_once else ():
        asked_for = 1 + subscription.seek_calls + subscription.times_redriven(message)
        asked_for += subscription.times_resent(message)
        require(times <= asked_for, "atMostOnce", f"{subscription} got {message.subject} {times} times")
    for (message, _, _), times in sends.items() if subscription.protocol == "sms" else ():
        require(times <= 1 + subscription.seek_calls, "sms", f"{message.subject} was texted {times} times")
    acknowledged = {}
    for arrival in subscription.arrivals:
        if (earlier := acknowledged.get(arrival.place)) and earlier.acknowledged < arrival.at:
            sought = any(seek.span.ended > earlier.at for seek in subscription.seeks)
            asked_for = sought or subscription.times_redriven(arrival.message)
            require(asked_for, "P5", f"{subscription} was handed {arrival.place} again after its ack")
        if arrival.acknowledged < inf:
            acknowledged[arrival.place] = arrival


def _check_group_order(subscription, places):
    """A dead letter has left its group. So has a resent message, and one on which the filter changed."""
    groups = defaultdict(list)
    for arrival in sorted(subscription.arrivals, key=lambda arrival: arrival.taken):
        message = arrival.message
        kept_its_place = message.subject not in subscription.dead_lettered and not _was_resent(
            subscription, message
        )
        if (
            arrival.taken < inf
            and message.reply
            and kept_its_place
            and subscription.verdicts(message) == {True}
        ):
            groups[message.draft["groupId"]].append(arrival)
    for group, arrivals in groups.items():
        taken = [arrival.message for arrival in arrivals]
        if subscription.seeks:
            # What was in flight at a seek may land among what follows it, which must still come in order.
            owed = [m for m in set(taken) if _owed_since(subscription, m, places) is not None]
            rest = iter(taken)
            bounded = "maxBacklog" in subscription.policy or (subscription.pull and subscription.at_most_once)
            in_order = bounded or not subscription.live or all(m in rest for m in sorted(owed, key=place_of))
        elif subscription.pull and subscription.at_most_once:
            in_order = not any(_overtook(first, second) for first, second in combinations(arrivals, 2))
        elif subscription.pull and subscription.topic.trimmed:
            # A consumer that outlives its lease may take what retention has since hidden from the next.
            firsts = [each for n, each in enumerate(arrivals) if each.message not in taken[:n]]
            in_order = not any(_overtook(first, second) for first, second in combinations(firsts, 2))
        else:
            firsts = list(dict.fromkeys(taken))
            in_order = firsts == sorted(firsts, key=place_of)
        offsets = [place_of(message)[1] for message in taken]
        require(in_order, "P5", f"{subscription} got the group {group!r} in the order {offsets}")


def _was_resent(subscription, message):
    recovered = any(message.published.began < span.ended for span in subscription.recoveries)
    return recovered or any(each.message is message for each in subscription.resends)


def _overtook(first, second):
    """The replies to two pulls that overlap, with no lease between them, may come in either order."""
    overlapped = first.at != second.at and second.at < first.taken
    return not overlapped and place_of(first.message) > place_of(second.message)
