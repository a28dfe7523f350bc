"""`fanlog admin check` against the deployed stack."""

import json

from tests.e2e.deployment import eventually


def queues(deployment):
    return set(deployment.aws("sqs").list_queues()["QueueUrls"])


def accounts(deployment):
    items = deployment.aws("dynamodb").scan(TableName=deployment.outputs["ControlTable"])["Items"]
    return {item["pk"]["S"] for item in items if item["pk"]["S"].startswith(("ACCOUNT#", "KEY#"))}


def test_every_step_passes_and_no_account_or_queue_remains(deployment):
    queues_before, accounts_before = queues(deployment), accounts(deployment)

    outcomes = deployment.admin_json("check")

    assert [(each["step"], each["status"]) for each in outcomes if each["status"] != "ok"] == []
    assert {"wake-up", "mappings", "alarms", "clean-up"} <= {each["step"] for each in outcomes}
    assert accounts(deployment) == accounts_before
    eventually(lambda: queues(deployment) <= queues_before)


def test_a_disabled_mapping_fails_the_step_that_needs_it_and_is_named(deployment):
    lambda_, accounts_before = deployment.aws("lambda"), accounts(deployment)
    mappings = lambda_.list_event_source_mappings()["EventSourceMappings"]
    (mapping,) = [each for each in mappings if each["EventSourceArn"].endswith("_sequence.fifo")]
    function = lambda_.get_function_configuration(FunctionName=mapping["FunctionArn"])

    lambda_.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
    try:
        outcomes = json.loads(deployment.admin("check", "--json", exit_code=1).stdout)
    finally:
        lambda_.update_event_source_mapping(UUID=mapping["UUID"], Enabled=True)

    failed = [each for each in outcomes if each["status"] != "ok"]
    assert [each["step"] for each in failed] == ["pull", "mappings"]
    for each in failed:
        assert "the mapping from the sequence queue to sequence is Disabled" in each["detail"]
        assert f"--uuid {mapping['UUID']} --enabled" in each["cause"]
        assert each["logs"] == {"sequence": function["LoggingConfig"]["LogGroup"]}
    assert accounts(deployment) == accounts_before
