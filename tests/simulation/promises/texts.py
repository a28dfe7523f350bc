"""P6, P9 and P10 for `POST /v1/sms`, against what the carriers really did."""

from collections import Counter

from fanlog_service import topology
from fanlog_service.clock import DAY, as_datetime
from tests.simulation.history import require

STOP_SECONDS = 3


def check_a_stop_is_listed_in_seconds(world, texting):
    """Once nothing is failing."""
    for person in texting.people:
        require(texting.look_at_list(person), "P10", f"the last reply of {person.number} never acted")
    person = min(texting.people, key=lambda each: each.stopped)
    texting.change_mind(person)
    world.clock.sleep(STOP_SECONDS)
    require(texting.look_at_list(person), "P10", f"a reply had not acted after {STOP_SECONDS} s")


def check_texts(world, texting):
    ended = Counter()
    for name, text in texting.texts.items():
        view = world.call(texting.account, "GET", f"/v1/outbound/{text.id}")
        receipts = {
            fact["providerRef"]: fact["status"] for fact in view["ledger"] if fact["source"] == "receipt"
        }
        require(receipts == text.sent, "P6", f"{name} has the receipts {receipts}, and not {text.sent}")
        require(view["state"] in _true_states(text), "P9", f"{name} is {view['state']} after {text.sent}")
        ended[view["routeId"], view["state"]] += 1
    for carrier in texting.carriers:
        today = world.clock.now()
        period = f"from={as_datetime(today - 60 * DAY).date()}&until={as_datetime(today).date()}"
        for day in world.call(texting.account, "GET", f"/v1/routes/{carrier.route_id}/report?{period}")[
            "days"
        ]:
            ended.subtract(
                {(carrier.route_id, state): day[state] for state in ("delivered", "failed", "unknown")}
            )
    require(not any(ended.values()), "P9", f"the reports are out by {ended}")
    bodies = [item for item in world.items(topology.OUTBOUND_TABLE) if item["sk"]["S"] == "TEXT"]
    require(not bodies, "deletion", "the body of a text outlived its sending")


def _true_states(text):
    """A function that died between writing an attempt down and making it leaves the end unknown."""
    if "delivered" in text.sent.values():
        return ["delivered"]
    if len(text.unrefused) > len(text.sent):
        return ["unknown"]
    return ["failed"] if text.sent and not text.request["failoverOn"] else ["failed", "unknown"]
