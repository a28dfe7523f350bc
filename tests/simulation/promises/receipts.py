"""P6: each route's ledgers, quarantine and status topic, against what its carrier was told."""

import json
from collections import defaultdict
from itertools import pairwise

from fanlog_service import topology
from fanlog_service.aws.items import from_wire
from fanlog_service.messages.store import messages_in
from tests.simulation.history import require
from tests.simulation.users.carriers import look_up
from tests.simulation.users.subscribers import read_partition

TERMINAL = ("delivered", "failed")
RANK = {"submitted": 0, "sent": 1, "unknown": 2, "delivered": 3, "failed": 3}


def check_receipts(world, route):
    held = world.listed(route.account, f"/v1/routes/{route.id}/quarantine", "receipts")
    quarantined = {(receipt["providerRef"], receipt["status"]) for receipt in held}
    require(quarantined <= route.offered, "P6", f"{route.id} holds receipts that it was never sent")
    logged = read_partition(world, route.account, route.status_topic_id, 0)
    _check_all_are_logged(world, route.status_topic_id, logged)
    notices = defaultdict(set)
    for view in logged:
        notice = json.loads(view["body"])
        notices[notice["outboundId"]].add((notice["version"], notice["state"]))
    for outbound in route.outbounds:
        acknowledged = {receipt for receipt in route.acknowledged if receipt[0] in outbound.references}
        if outbound.id is None:
            lost = sorted(acknowledged - quarantined)
            require(not lost, "P6", f"{lost} match no outbound of {route.id}, yet are not in quarantine")
            continue
        view = look_up(world, route, outbound)
        _check_ledger(route, outbound, view, acknowledged)
        _check_states(outbound, view, notices[outbound.id])


def _check_all_are_logged(world, topic_id, views):
    """Tells a notice that the log lost from one that was never published. No user saw these accepted."""
    stored = (m for item in world.items(topology.MESSAGES_TABLE) for m in messages_in(from_wire(item)))
    lost = {m.id for m in stored if m.topic_id == topic_id} - {view["messageId"] for view in views}
    require(not lost, "P1", f"the notices {sorted(lost)} were stored but are not logged")


def _check_ledger(route, outbound, view, acknowledged):
    facts = [(fact["providerRef"], fact["status"]) for fact in view["ledger"] if fact["source"] == "receipt"]
    lost = sorted(acknowledged - set(facts))
    require(not lost, "P6", f"{lost} were acknowledged, but are not in the ledger of {outbound.id}")
    require(len(facts) == len(set(facts)), "P6", f"{outbound.id} took a receipt twice: {facts}")
    own = all(fact in route.offered and fact[0] in outbound.references for fact in facts)
    require(own, "P6", f"{outbound.id} took a receipt that is not its own: {facts}")

    # Each part keeps its first conclusion. With some part still open, the deadline has decided by now.
    parts = {}
    for reference, status in facts:
        if status in TERMINAL:
            parts.setdefault(reference, status)
    state = "delivered" if len(parts) == len(outbound.references) else "unknown"
    state = "failed" if "failed" in parts.values() else state
    conflict = any(status in TERMINAL and status != parts[reference] for reference, status in facts)
    shown = view["state"], view["conflict"]
    require(shown == (state, conflict), "P6", f"{outbound.id} is {shown} after {facts}")


def _check_states(outbound, view, notices):
    versions = sorted(version for version, _ in notices)
    complete = versions == list(range(2, view["version"] + 1))
    require(complete, "P6", f"{outbound.id} is at version {view['version']}, but announced {sorted(notices)}")
    shown = sorted(outbound.seen | notices)
    for (version, state), (later_version, later) in pairwise(shown):
        rises = version < later_version and (later == state or RANK[later] > RANK[state])
        require(rises, "P6", f"{outbound.id} went through {shown}")
