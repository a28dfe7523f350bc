from itertools import permutations

import pytest

from fanlog_service.receipts.correlation import Claim
from fanlog_service.receipts.effects import apply_all
from fanlog_service.receipts.ledger import (
    MAX_RECEIPTS,
    Fact,
    Identity,
    apply,
    deadline_fact,
    fold,
    has_room,
    receipt_fact,
)
from fanlog_service.receipts.receipt import Receipt


def registered(*references):
    identity = Identity("out_1", "acc_1")
    return Fact(
        "registration", "submitted", 0, references=references, route_id="r", deadline=60, identity=identity
    )


def receipt(state, reference="a", status=None, code="", at=1):
    reported = Receipt(b"", reference, status or state, state, code)
    return receipt_fact(reported, Claim(reference, "out_1", 1, 0, 99), at)


@pytest.mark.parametrize("order", list(permutations(["delivered", "sent", "submitted"])))
def test_notices_only_rise_whatever_the_order(order):
    outbound, effects = apply_all(None, [registered("a"), *map(receipt, order)])
    assert (outbound.state, outbound.length, outbound.conflict) == ("delivered", 4, False)
    assert [notice.state for notice in effects.notices] in (["delivered"], ["sent", "delivered"])


@pytest.mark.parametrize(("first", "second"), list(permutations(["delivered", "failed"])))
def test_the_first_terminal_state_stays_and_a_contradiction_is_announced(first, second):
    _, effects = apply_all(None, [registered("a"), receipt(first), receipt(second)])
    assert [(n.state, n.conflict, n.version) for n in effects.notices] == [
        (first, False, 2),
        (first, True, 3),
    ]


def test_a_second_word_for_the_same_end_is_no_conflict():
    outbound = fold([registered("a"), receipt("delivered"), receipt("delivered", status="read")])
    assert (outbound.conflict, outbound.version) == (False, 2)


@pytest.mark.parametrize(
    "facts", list(permutations([receipt("failed", code="6"), receipt("delivered", "b")]))
)
def test_one_failed_part_fails_the_message_without_a_conflict(facts):
    outbound = fold([registered("a", "b"), *facts])
    assert (outbound.state, outbound.code, outbound.conflict) == ("failed", "6", False)


def test_delivered_needs_every_part():
    outbound = fold([registered("a", "b"), receipt("delivered")])
    assert outbound.state == "sent"
    assert apply(outbound, receipt("delivered", "b")).state == "delivered"


def test_only_a_conclusive_receipt_supersedes_unknown():
    outbound = fold([registered("a")])
    assert deadline_fact(outbound, 59) is None
    swept = apply(outbound, deadline_fact(outbound, 60))
    assert deadline_fact(swept, 61) is None
    assert apply(swept, receipt("sent")).state == "unknown"
    late, effects = apply_all(swept, [receipt("delivered")])
    assert (late.state, late.reason, late.conflict, effects.counts) == ("delivered", "", False, [])


def test_a_status_that_we_do_not_know_is_kept_and_changes_nothing():
    outbound = fold([registered("a"), receipt(None, status="teleported")])
    assert (outbound.state, outbound.version, outbound.length) == ("submitted", 1, 2)


def test_a_full_ledger_still_takes_the_conclusion():
    outbound = fold([registered("a"), *(receipt(None, status=str(n)) for n in range(MAX_RECEIPTS))])
    assert not has_room(outbound, receipt("sent"))
    assert has_room(outbound, receipt("delivered"))
