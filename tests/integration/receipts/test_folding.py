import json
from collections import Counter
from random import Random

import pytest

from fanlog_service.aws.items import Key
from fanlog_service.clock import DAY
from fanlog_service.lambdas import fold
from fanlog_service.receipts import ledger
from fanlog_service.receipts.stores.admissions import AdmissionStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.topology import OUTBOUND_TABLE
from tests.integration.receipts.carriers import Line, notices_on, receipts_in, status


def operations(stack, function):
    return Counter(call.operation for call in stack.aws.calls_by(function))


def metric(stack, name):
    lines = [json.loads(line) for line in stack.logs.splitlines() if '"_aws"' in line]
    return sum(sum(line.get(name, ())) for line in lines)


def test_a_batch_costs_fold_one_transaction_an_outbound_and_a_repeat_none(stack):
    line = Line(stack, "generic")
    for number in range(20):
        line.register(f"m{number}")
    line.report(status("m0", "submitted"))
    batch = [status(f"m{number}", word) for number in range(20) for word in ("sent", "delivered")]
    stack.aws.calls.clear()
    line.report(batch)
    assert operations(stack, "fold") == {"BatchGetItem": 2, "TransactWriteItems": 20, "UpdateItem": 1}
    stack.aws.calls.clear()
    line.report(batch[::-1])
    assert operations(stack, "fold") == {"BatchGetItem": 2}


def test_a_reference_registered_just_before_its_receipt_is_held_is_not_missed(stack):
    line = Line(stack, "generic")
    registered = []

    def register_first(call, proceed):
        registered.append(line.register("a"))
        # Its own look at the quarantine finds nothing yet.
        for work in stack.runtime.due_work(stack.runtime.streams):
            work()
        return proceed(call)

    stack.aws.inject(register_first, "BatchWriteItem", function="fold")
    line.report(status("a", "delivered"))
    assert (stack.client.get_outbound(registered[0]).state, line.quarantine()) == ("delivered", [])


def test_a_reused_reference_is_ambiguous_even_when_the_bytes_are_the_same(stack):
    line = Line(stack, "generic")
    line.register("a", client_ref="first")
    line.report(status("a", "delivered"))
    second = line.register("a", client_ref="second")
    stack.clock.sleep(1)
    line.report(status("a", "delivered"))
    stack.client.retry_quarantine(line.id)
    stack.settle()
    (held,) = line.quarantine()
    assert (held.reason, json.loads(held.raw)) == ("ambiguous", status("a", "delivered"))
    assert stack.client.get_outbound(second).state == "submitted"
    assert (metric(stack, "ReceiptsFolded"), metric(stack, "ReceiptsQuarantined")) == (1, 1)


def test_a_reference_is_free_again_once_its_grace_has_passed(stack):
    line = Line(stack, "generic", receiptDeadlineSeconds=60, referenceGraceSeconds=60)
    first = line.register("a")
    stack.advance(200)
    line.report(status("a", "delivered"))
    second = line.register("a")
    stack.settle()
    assert [stack.client.get_outbound(id_).state for id_ in (first, second)] == ["unknown", "delivered"]


def test_a_receipt_never_crosses_to_another_route(stack):
    ours, theirs = Line(stack, "generic"), Line(stack, "generic", stack.new_client("other"))
    outbound_id = ours.register("a")
    theirs.report(status("a", "delivered"))
    assert (stack.client.get_outbound(outbound_id).state, ours.quarantine()) == ("submitted", [])


def test_correcting_a_routes_bases_and_retrying_releases_its_quarantine(stack):
    line = Line(stack, "smpp")
    outbound_id = line.register("00FF")
    line.report("id:255 stat:DELIVRD", "id:256 stat:DELIVRD", "nonsense")
    stack.client.update_route(line.id, settings={"submitIdBase": "hex", "receiptIdBase": "decimal"})
    job_id = stack.client.retry_quarantine(line.id).id
    stack.settle()
    job = stack.signed("GET", f"/v1/jobs/{job_id}").json()
    assert (job["status"], job["processed"], job["skipped"]) == ("done", 1, 2)
    late = line.register("0100")
    stack.advance(2)
    assert [stack.client.get_outbound(id_).state for id_ in (outbound_id, late)] == ["delivered"] * 2
    assert [held.raw for held in line.quarantine()] == ["nonsense"]


def test_what_a_full_ledger_cannot_take_is_quarantined(stack, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_RECEIPTS", 110)
    line = Line(stack, "generic")
    outbound_id = line.register("a")
    line.report([*(status("a", f"word{n}") for n in range(111)), status("a", "delivered")])
    assert stack.client.get_outbound(outbound_id).state == "delivered"
    assert [(held.reason, held.status) for held in line.quarantine()] == [("ledgerFull", "word110")]


def test_the_deadline_is_a_fact_that_only_a_conclusive_receipt_supersedes(stack):
    topic = stack.client.create_topic("status")
    line = Line(stack, "generic", receiptDeadlineSeconds=300, statusTopicId=topic.id)
    outbound_id = line.register("a")
    stack.advance(299)
    assert stack.client.get_outbound(outbound_id).state == "submitted"
    stack.advance(62)
    line.report(status("a", "sent"), status("a", "delivered"))
    facts = [(entry.source, entry.status) for entry in stack.client.get_outbound(outbound_id).ledger]
    assert facts[1:] == [("sweeper", "unknown"), ("receipt", "sent"), ("receipt", "delivered")]
    assert [notice["state"] for notice in notices_on(stack, topic.id)] == ["unknown", "delivered"]


def test_a_sweep_takes_all_that_is_due_and_reads_nothing_that_is_not(stack):
    soon, later = Line(stack, "generic", receiptDeadlineSeconds=1), Line(stack, "generic")

    def calls_of_a_sweep():
        stack.aws.calls.clear()
        stack.sweep()
        return [c.operation for c in stack.aws.calls_by("sweep") if any("outbound" in r for r in c.resources)]

    stack.sweep()  # The very first also looks for what an earlier release stored.
    idle = calls_of_a_sweep()
    for number in range(30):
        later.register(f"m{number}")
    assert calls_of_a_sweep() == idle == ["Query"] * 2
    due = [soon.register(f"m{number}") for number in range(45)]
    stack.clock.sleep(2)
    stack.sweep()
    assert {stack.client.get_outbound(id_).state for id_ in due} == {"unknown"}


def test_a_stale_index_cannot_make_a_delivered_message_unknown(stack):
    line = Line(stack, "generic", receiptDeadlineSeconds=1)
    outbound_id = line.register("a")
    stack.aws.dynamodb.freeze_indexes()
    line.report(status("a", "delivered"))
    stack.advance(61)
    assert len(stack.client.get_outbound(outbound_id).ledger) == 2


def test_rebuilding_restores_a_damaged_or_missing_projection_without_a_notice(stack):
    topic = stack.client.create_topic("status")
    line = Line(stack, "generic", statusTopicId=topic.id)
    ids = [line.register(reference) for reference in "abc"]
    line.report([status(reference, "delivered") for reference in "abc"])
    before = [stack.client.get_outbound(id_) for id_ in ids]
    table, store = stack.platform().table(OUTBOUND_TABLE), OutboundStore(stack.platform())
    table.write(table.delete(Key(f"OUTBOUND#{ids[0]}", "STATE")))
    table.write(table.put(Key(f"OUTBOUND#{ids[1]}", "STATE"), {"doc": b"?", "rev": 9}))
    assert {id_: store.rebuild(id_) for id_ in store.all_ids()} == dict(
        zip(ids, [True, True, False], strict=True)
    )
    stack.settle()
    assert [stack.client.get_outbound(id_) for id_ in ids] == before
    assert len(notices_on(stack, topic.id)) == 3


def test_receipts_that_the_stream_lost_are_folded_from_the_table(stack):
    line = Line(stack, "generic")
    outbound_id = line.register("a")
    stack.replace("fold", lambda platform: lambda event: {"batchItemFailures": []})
    line.report(status("a", "delivered"))
    stack.replace("fold", fold.build)
    admissions, now = AdmissionStore(stack.platform()), stack.clock.now()
    assert (admissions.resend(0, now - 1), admissions.resend(now - 1, now)) == (0, 1)
    stack.settle()
    assert stack.client.get_outbound(outbound_id).state == "delivered"


def interleave(stack, seed):
    rng = Random(seed)
    stack.allow_failures()
    stack.aws.streams.shuffle, stack.aws.streams.duplicates = True, 0.2
    topic = stack.client.create_topic("status")
    line = Line(stack, "generic", receiptDeadlineSeconds=30, statusTopicId=topic.id)
    store = OutboundStore(stack.platform())
    messages = [tuple(f"m{n}p{part}" for part in range(rng.choice([1, 1, 2]))) for n in range(5)]
    words = ["submitted", "sent", "delivered", "delivered", "failed", "odd"]
    references = [reference for parts in messages for reference in parts] + ["stray"]
    receipts = [(rng.choice(references), rng.choice(words)) for _ in range(24)]
    ids, terminal = {}, {}

    def register(parts):
        ids[parts] = line.register(*parts)

    def send(*some):
        assert line.post([status(*each) for each in some]).status == 200

    def poll():
        for work in stack.runtime.due_work(rng.sample(stack.runtime.streams, 4)):
            work()

    def sweep():
        stack.clock.sleep(20)
        stack.sweep()

    def crash():
        function = rng.choice(["fold", "notify"])
        stack.aws.crash(function=function, after=rng.random() < 0.5, where=lambda call: rng.random() < 0.3)

    steps = [(register, parts) for parts in messages * 2] + [(send, each) for each in receipts]
    steps += [(send, *rng.sample(receipts, 4)) for _ in range(4)] + [(poll,)] * 25 + [(sweep,), (crash,)] * 3
    rng.shuffle(steps)
    for step, *arguments in [*steps, (stack.advance, 900, 3)]:
        step(*arguments)
        for id_, outbound in store.get_many(ids.values()).items():
            assert terminal.get(id_, outbound.state) == outbound.state, "it left a terminal state"
            if outbound.state in ("delivered", "failed"):
                terminal[id_] = outbound.state

    kept = [(held.provider_ref, held.status) for held in line.quarantine()]
    assert {reference for reference, _ in kept} <= {"stray"}
    notices = notices_on(stack, topic.id)
    for id_ in ids.values():
        outbound, facts = store.get(id_), store.ledger(id_)
        assert outbound == ledger.fold(facts)
        assert not outbound.live
        kept += [(fact.references[0], fact.status) for fact in facts if fact.source == "receipt"]
        told = {notice["version"]: notice["state"] for notice in notices if notice["outboundId"] == id_}
        assert (list(told), told[outbound.version]) == (list(range(2, outbound.version + 1)), outbound.state)
    assert sorted(kept) == sorted(set(receipts)), "each receipt is kept exactly once"


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 100))]
)
def test_any_interleaving_keeps_terminal_states_every_receipt_and_a_true_projection(stacks, seed):
    interleave(stacks(seed=seed), seed)


def test_quality_reports_rates_over_windows(stack):
    line = Line(stack, "generic", receiptDeadlineSeconds=60)
    for reference in "abcd":
        line.register(reference)
    stack.clock.sleep(4)
    line.report(
        [status("a", "delivered"), status("b", "delivered"), status("c", "failed"), status("x", "sent")]
    )
    stack.advance(600)
    recent, hour, day = stack.client.get_route_quality(line.id).windows
    assert (recent.delivery_rate, day.seconds, day.delivered) == (None, DAY, 2)
    assert (hour.delivery_rate, hour.unknown_rate, hour.quarantine_rate) == (0.5, 0.25, 0.25)
    assert (hour.time_to_delivery_seconds.p50, hour.time_to_delivery_seconds.p95) == (5, 5)


def test_a_status_that_we_do_not_know_reaches_the_ledger(stack):
    line = Line(stack, "generic")
    outbound_id = line.register("a")
    line.report(status("a", "Teleported"))
    outbound = stack.client.get_outbound(outbound_id)
    assert (outbound.state, outbound.version, receipts_in(outbound)) == ("submitted", 1, ["teleported"])
