"""What a release stored must open in every later one. `make baselines` adds a snapshot, and changes none."""

import gzip
import json
import re
import tarfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import fanlog_service.lambdas.jobs  # noqa: F401  It imports every kind of task.
from fanlog import Client
from fanlog.broker.embedded import schema
from fanlog.local import LocalStack
from fanlog_service.clock import as_datetime
from fanlog_service.jobs.model import Task
from fanlog_service.provisioning.audit import read_checkpoint
from tests.compatibility import embedded_file, snapshot
from tests.integration.sns.clients import sns_client, verify

RELEASED = Path(__file__).with_name("released")
SNAPSHOTS = sorted(RELEASED.glob("stack-*.json"))


def test_the_snapshots_hold_every_kind_of_item_and_task_each_with_its_version():
    tables = [table for path in SNAPSHOTS for table in json.loads(path.read_text())["tables"].items()]
    items = [item for _, table in tables for item in table]
    storage = (Path(__file__).parents[2] / "docs" / "storage.md").read_text()
    documented = set(re.findall(r"`([A-Z]+)[#`]", storage)) - {"DUE", "B"}
    stored = {item[key]["S"].partition("#")[0] for item in items for key in ("pk", "sk")}
    assert {name for name in stored if name.isalpha() and name.isupper()} == documented
    assert all("v" in item for item in items)

    jobs = [
        json.loads(snapshot.as_bytes(job)["doc"]["B"])
        for name, table in tables
        if name == "jobs"
        for job in table
        if job["sk"]["S"] != "CHECKPOINT"
    ]
    running = {job["kind"] for job in jobs if job["status"] == "running"}
    assert running >= {task.kind for task in Task.__subclasses__() if task.__module__.startswith("fanlog")}


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.stem)
def test_a_released_stack_carries_on(path):
    saved = json.loads(path.read_text())
    ids, endpoints = saved["ids"], snapshot.Endpoints()
    stack = snapshot.restore(saved, endpoints)
    client = stack.client_for(*saved["key"])

    message = client.get_message(ids["orders"], ids["message"])
    assert (message.body, message.subject, message.attributes, message.offset) == (
        "order 84721",
        "é",
        {"n": 1},
        0,
    )
    assert client.get_message_state(ids["healthy"], message.id).state == "delivered"
    assert found(stack, client, "health=paused") == {ids["paused"]}
    assert client.publish(ids["ledger"], "again", group_id="g", deduplication_id="b").offset == 1
    client.ack(ids["pull"], ids["ackToken"])
    assert [m.body for m in client.pull(ids["pull"]).messages] == ["overflows"]
    assert [m.body for m in client.pull(ids["inbox"]).messages] == ["order 84721"]
    client.resume(ids["paused"])
    stack.advance(3600)

    hooks = {each.id for each in client.list_subscriptions() if each.protocol.startswith("http")}
    assert found(stack, client, f"search={urlsplit(snapshot.HOOK).hostname}") == hooks >= {ids["healthy"]}
    assert read_checkpoint(stack.platform()).lookups == "complete"
    both = ["/w==", "order 84721"]
    for name in ("healthy", "retrying", "dead", "barrier", "history"):
        assert sorted(set(endpoints.bodies(name))) == both, name
    assert endpoints.bodies("paused") == ["a", "b", "c"]
    assert [call["type"] for to, call in endpoints.calls if to == "unconfirmed"] == [
        "SubscriptionConfirmation"
    ]
    assert [(letter.body, letter.reason) for letter in client.list_dead_letters()] == [
        ("overflows", "overflow")
    ]
    assert {client.get_job(ids[name]).status for name in ("replay", "redrive", "retry")} == {"done"}
    assert len(client.read_log(ids["events"]).messages) == 1
    assert sorted(topic.name for topic in client.list_topics()) == ["events", "ledger", "orders", "statuses"]

    notices = [json.loads(notice.body) for notice in client.list_messages(ids["statuses"])]
    assert {n["outboundId"] for n in notices if n["state"] == "unknown"} == set(ids["overdue"])
    assert client.get_outbound(ids["delivered"]).state == "delivered"
    assert stack.request("POST", ids["receiptUrl"], '{"providerRef": "b", "status": "sent"}').status == 200
    early = client.register_outbound(ids["route"], provider_refs=["early"])
    stack.settle()
    assert [client.get_outbound(name).state for name in (ids["open"], early.id)] == ["sent", "failed"]
    assert [receipt.raw for receipt in client.list_quarantine(ids["route"])] == ["?"]
    check_earlier_outbounds_are_listed_and_counted(stack, client, saved)
    if "texter" in ids:
        check_the_texter_carries_on(stack, endpoints, ids["texter"])
    if "sns" in ids:
        check_the_sns_receiver_carries_on(stack, endpoints, ids["sns"])
    if "neighbour" in ids:
        check_the_neighbour_carries_on(stack, ids["neighbour"])
    if "provider" in ids:
        check_the_providers_customers_carry_on(stack, endpoints, ids["provider"])
    assert '"ERROR"' not in stack.logs
    stack.close()


def found(stack, client, query):
    page = stack.signed("GET", f"/v1/subscriptions?{query}", client=client).json()
    return {each["subscriptionId"] for each in page["subscriptions"]}


def check_earlier_outbounds_are_listed_and_counted(stack, client, saved):
    ids, day = saved["ids"], as_datetime(saved["now"]).date()
    listed = stack.signed("GET", f"/v1/outbound?routeId={ids['route']}", client=client).json()
    assert {each["outboundId"] for each in listed["outbound"]} > {ids["delivered"], ids["open"]}
    report = stack.signed(
        "GET", f"/v1/routes/{ids['route']}/report?from={day}&until={day}", client=client
    ).json()
    assert [(each["total"], each["delivered"], each["failed"]) for each in report["days"]] == [(3, 1, 1)]
    assert listed["complete"] is report["complete"] is True


def check_the_texter_carries_on(stack, endpoints, ids):
    client = stack.client_for(*ids["key"])
    assert (
        client.send_sms("+15555550104", "again", [ids["route"]], idempotency_key="queued").state
        == "submitted"
    )
    assert sorted(endpoints.texts) == ["20003", "queued"]
    assert [each.number for each in client.list_suppressions()] == [f"+1555555010{n}" for n in "235"]
    assert [json.loads(each.body)["keyword"] for each in client.list_messages(ids["replies"])] == ["stop"]


def check_the_sns_receiver_carries_on(stack, endpoints, ids):
    client = stack.client_for(*ids["key"])
    (envelope,) = endpoints.envelopes
    assert (envelope["TopicArn"], verify(stack, envelope)) == (ids["topic"], "1")
    assert envelope["MessageAttributes"] == {"n": {"Type": "Number", "Value": "1.5e2"}}
    (subscription,) = client.list_subscriptions()
    assert (subscription.sns_arn, subscription.delivery_policy.max_per_second) == (ids["subscription"], 7)
    tags = sns_client(stack, client).list_tags_for_resource(ResourceArn=ids["topic"])["Tags"]
    assert tags == [{"Key": "team", "Value": "shop"}]


def check_the_neighbour_carries_on(stack, ids):
    """It holds the kinds of item and job that the first snapshot lacks."""
    client = stack.client_for(*ids["key"])
    pulled = [message.body for _ in range(2) for message in client.pull(ids["pull"]).messages]
    assert sorted(pulled) == ["before the edit", "redriven"]
    assert {client.get_outbound(name).state for name in ids["outbounds"]} == {"delivered"}
    notices = [json.loads(notice.body) for notice in client.list_messages(ids["statuses"])]
    assert {notice["outboundId"] for notice in notices} == set(ids["outbounds"])


def check_the_providers_customers_carry_on(stack, endpoints, ids):
    client = stack.client_for(*ids["key"])
    customer = Client.from_portal_token(stack.url, ids["token"], transport=stack.transport)
    assert customer.get_portal().name == "Provider"
    assert [each.example for each in customer.list_event_types()] == [{"n": 1}]
    found = customer.find_messages("acme", client_ref="invoice 123")
    assert sorted(message.body for message in found) == ["paid", "unindexed"]
    assert {client.get_job(ids[name]).status for name in ("recover", "purge")} == {"done"}
    assert endpoints.bodies("failing") == ["paid"]
    assert endpoints.bodies("old") + endpoints.bodies("new") == ['{"n":1}']
    assert customer.get_subscription(ids["moving"]).endpoint == snapshot.HOOK + "new"
    assert {each.status for each in client.list_subscriptions()} == {"Confirmed"}
    assert [message.body for message in client.list_messages("renewed")] == ["moves"]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("folder-*.tar.gz")), ids=lambda path: path.name)
def test_a_released_data_folder_opens(path, tmp_path):
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    with LocalStack(data=tmp_path) as stack:
        client = stack.client()
        topic = client.find_topic("ledger")
        (subscription,) = client.list_subscriptions(topic.id)
        assert client.publish(topic.id, "new", group_id="g").offset == 1
        assert client.pull(subscription.id).messages[-1].body == "new"


@pytest.mark.parametrize("version", range(1, schema.FORMAT_VERSION + 1))
def test_a_released_embedded_file_carries_on(version, tmp_path):
    file = tmp_path / "log.db"
    file.write_bytes(gzip.decompress((RELEASED / f"embedded-{version}.db.gz").read_bytes()))
    with embedded_file.open_at(file, seconds_later=60) as broker:
        assert broker.publish("ledger", "again", group_id="g", deduplication_id="3").offset == 3
        picked = broker.pull("ledger", "picky")
        assert [(each.payload.hex(), each.deliveries) for each in picked] == [("ff", 2), ("c3a9", 1)]
        assert (picked.skipped, picked.messages[0].headers, picked.messages[0].client_ref) == (
            1,
            {"n": 2},
            "r",
        )
        assert [letter.payload for letter in broker.list_dead_letters("ledger", "strict")] == [b"\xff"]
        assert [each.payload for _ in range(2) for each in broker.pull("ledger", "strict")] == [b"a", b"d"]
