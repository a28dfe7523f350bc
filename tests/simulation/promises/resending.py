"""P2 for what is sent again: it arrives, and a receiver that deduplicates takes it once for each asking."""

from math import inf

from tests.simulation.history import require


def check_resends(subscription):
    _check_id_is_kept_until_delivered(subscription)
    if subscription.live and not subscription.revocations:
        for resend in subscription.resends:
            voided = any(seek.span.ended > resend.span.began for seek in subscription.seeks)
            if resend.span.ended < inf and not voided:
                _check_it_arrived(subscription, resend)


def _check_id_is_kept_until_delivered(subscription):
    """Or a receiver that did the work, and then failed to answer, would do it twice."""
    first_ids, delivered = {}, set()
    for arrival in subscription.arrivals:
        message = arrival.message
        kept = arrival.replay_id or first_ids.setdefault(message, arrival.webhook_id) == arrival.webhook_id
        require(
            kept or message in delivered,
            "P2",
            f"{message.subject} changed its webhook-id before {subscription} had taken it",
        )
        if arrival.taken < inf:
            delivered.add(message)


def _check_it_arrived(subscription, resend):
    arrivals = [
        each for each in subscription.arrivals if each.message is resend.message and not each.replay_id
    ]
    subject, taken = resend.message.subject, [each for each in arrivals if each.taken < inf]
    before = {each.webhook_id for each in taken if each.at < resend.span.began}
    after = {each.webhook_id for each in taken if each.at > resend.span.began}
    require(after, "P2", f"the resend of {subject} never reached {subscription}")
    require(
        after - before or not resend.was_delivered,
        "P2",
        f"the resend of {subject} had a webhook-id that {subscription} had taken, so it would be discarded",
    )
