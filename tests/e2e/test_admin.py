"""`fanlog admin` against the deployed stack."""

import json
import time
from base64 import b64encode
from datetime import UTC, datetime

import pytest

from fanlog import errors
from fanlog_service.messages.model import publication_of
from tests.e2e.deployment import eventually, subscribe


def test_quota_binds_the_account_and_is_shown_with_its_usage(deployment):
    key = deployment.admin_json("accounts", "create", "small", "--topics", "1")
    client = deployment.client_for(key)
    client.create_topic("first")
    with pytest.raises(errors.Conflict, match="topics quota"):
        client.create_topic("second")
    raised = deployment.admin_json("accounts", "quotas", key["accountId"], "--topics", "5")
    assert (raised["quotas"]["topics"], raised["usage"]["topics"]) == (5, 1)


def test_revoked_key_and_disabled_account_are_refused(deployment):
    first = deployment.admin_json("accounts", "create", "leaving")
    account = first["accountId"]
    second = deployment.admin_json("keys", "create", account, "--read-only")
    deployment.admin("keys", "revoke", first["accessKeyId"])
    keys = deployment.admin_json("keys", "list", account)
    assert [(key["status"], key["readOnly"]) for key in keys] == [("revoked", False), ("active", True)]
    with pytest.raises(errors.Unauthenticated):
        list(deployment.client_for(first).list_topics())

    deployment.admin("accounts", "disable", account)
    assert {a["accountId"]: a["status"] for a in deployment.admin_json("accounts", "list")}[
        account
    ] == "disabled"
    with pytest.raises((errors.Unauthenticated, errors.Forbidden), match="disabled"):
        list(deployment.client_for(second).list_topics())


def test_confirming_by_reply_is_refused_until_the_operator_allows_it(deployment, endpoint):
    key = deployment.admin_json("accounts", "create", "no-code")
    client = deployment.client_for(key)
    client.create_topic("acme")
    with pytest.raises(errors.Forbidden, match="reply"):
        client.subscribe("acme", endpoint.url, confirm_by="reply")

    assert deployment.admin_json("accounts", "confirm-by-reply", "no-code", "allow")["confirmByReply"]
    # With a new key, since the function keeps what it knows of the first for 30 seconds.
    client = deployment.client_for(deployment.admin_json("keys", "create", "no-code"))
    assert client.get_account().confirm_by_reply
    client.subscribe("acme", endpoint.url, confirm_by="reply")
    assert not deployment.admin_json("accounts", "confirm-by-reply", "no-code", "deny")["confirmByReply"]


def test_unknown_account_and_stack_are_named(deployment):
    assert "acc_none" in deployment.admin("keys", "create", "acc_none", exit_code=4).stderr
    assert "Elsewhere" in deployment.admin("--stack", "Elsewhere", "accounts", "list", exit_code=1).stderr


def test_an_account_goes_by_its_name_until_another_shares_it(deployment):
    first = deployment.admin_json("accounts", "create", "twin")
    assert deployment.admin_json("keys", "create", "twin")["accountId"] == first["accountId"]
    deployment.admin("accounts", "create", "twin")
    assert first["accountId"] in deployment.admin("accounts", "disable", "twin", exit_code=2).stderr


def test_backfill_fans_out_what_was_published_in_its_window_only(deployment, client, endpoint):
    topic = client.create_topic("gap")
    subscribe(client, topic.id, endpoint)
    moments = []
    for body in ("before", "during", "after"):
        moments.append(datetime.now(UTC).isoformat())
        client.publish(topic.id, body)
        time.sleep(0.01)
    eventually(lambda: len(endpoint.bodies) == 3)

    assert (
        "Backfilled 1 record."
        in deployment.admin("backfill", "--from", moments[1], "--until", moments[2], "-y").stderr
    )
    eventually(lambda: len(endpoint.bodies) == 4)
    assert endpoint.bodies[3] == "during"


def test_parked_batch_is_replayed_and_only_then_deleted(deployment, client, endpoint):
    topic = client.create_topic("parked")
    subscribe(client, topic.id, endpoint)
    published = client.publish(topic.id, "parked once")
    eventually(lambda: endpoint.bodies)

    # ministack never parks a batch, so the test writes one in the form that Lambda does.
    key = {"pk": {"S": publication_of(published.id)}, "sk": {"S": "-"}}
    item = deployment.aws("dynamodb").get_item(TableName=deployment.outputs["MessagesTable"], Key=key)["Item"]
    image = item | {"doc": {"B": b64encode(item["doc"]["B"]).decode()}}
    function = deployment.aws("lambda").get_function_configuration(
        FunctionName=deployment.outputs["FanoutFunction"]
    )
    for name, new_image in (("good", image), ("later-format", image | {"v": {"N": "999"}})):
        change = {"Keys": key, "NewImage": new_image, "SequenceNumber": "1"}
        record = {"eventID": name, "eventName": "INSERT", "eventSource": "aws:dynamodb", "dynamodb": change}
        batch = {
            "requestContext": {"functionArn": function["FunctionArn"]},
            "payload": json.dumps({"Records": [record]}),
        }
        deployment.aws("s3").put_object(
            Bucket=deployment.outputs["ParkedBucket"], Key=name, Body=json.dumps(batch)
        )

    assert "Replayed 1 record." in deployment.admin("parked", "replay", exit_code=1).stderr
    assert [batch["key"] for batch in deployment.admin_json("parked", "list")] == ["later-format"]
    eventually(lambda: endpoint.bodies == ["parked once"] * 2)


def test_unsequenced_references_reach_the_log_once_they_are_sent_back(deployment, client):
    lambda_, sqs = deployment.aws("lambda"), deployment.aws("sqs")
    source, target = deployment.outputs["SequenceQueue"], deployment.outputs["UnsequencedQueue"]
    mappings = lambda_.list_event_source_mappings()["EventSourceMappings"]
    (uuid,) = [m["UUID"] for m in mappings if m["EventSourceArn"].endswith("_sequence.fifo")]
    topic = client.create_topic("stuck")

    # Move the reference as SQS's redrive would after a hundred failures.
    lambda_.update_event_source_mapping(UUID=uuid, Enabled=False)
    try:
        client.publish(topic.id, "late")
        (message,) = eventually(
            lambda: sqs.receive_message(QueueUrl=source, MessageSystemAttributeNames=["All"]).get("Messages")
        )
        group = message["Attributes"]["MessageGroupId"]
        sqs.send_message(
            QueueUrl=target, MessageBody=message["Body"], MessageGroupId=group, MessageDeduplicationId="1"
        )
        sqs.delete_message(QueueUrl=source, ReceiptHandle=message["ReceiptHandle"])
    finally:
        lambda_.update_event_source_mapping(UUID=uuid, Enabled=True)
    assert not client.read_log(topic.id).messages

    assert "Sent back 1 message." in deployment.admin("resequence").stderr
    assert [m.body for m in eventually(lambda: client.read_log(topic.id).messages)] == ["late"]
