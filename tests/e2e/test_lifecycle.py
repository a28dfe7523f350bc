"""Upgrade and destroy. These run after every other test of the deployment."""

from tests.e2e.deployment import eventually, subscribe


def queue_names(deployment):
    return [url.rpartition("/")[2] for url in deployment.aws("sqs").list_queues().get("QueueUrls", ())]


def mappings(deployment):
    return deployment.aws("lambda").list_event_source_mappings()["EventSourceMappings"]


def test_deploying_again_keeps_urls_keys_and_subscriptions(deployment, client, endpoint):
    topic = client.create_topic("upgraded")
    subscribe(client, topic.id, endpoint)
    before = deployment.outputs

    deployment.deploy(deadLetterDays=30)

    assert deployment.outputs == before
    client.publish(topic.id, "after the upgrade")
    assert eventually(lambda: endpoint.bodies) == ["after the upgrade"]


def test_destroy_leaves_no_queue_or_mapping_and_keeps_the_data(deployment, client, endpoint):
    subscription = subscribe(client, client.create_topic("last").id, endpoint)
    functions = deployment.aws("lambda").list_functions()["Functions"]
    (push,) = [each["FunctionArn"] for each in functions if each["Handler"].endswith(".push.handler")]
    queue_arn = ":".join(["arn:aws:sqs", *push.split(":")[3:5], f"Fanlog_{subscription.id}"])
    deployment.aws("lambda").create_event_source_mapping(EventSourceArn=queue_arn, FunctionName=push)
    deployment.aws("sqs").create_queue(QueueName="someone-elses")
    assert f"Fanlog_{subscription.id}" in queue_names(deployment)
    assert any(mapping["EventSourceArn"].endswith(subscription.id) for mapping in mappings(deployment))

    deployment.cdk("destroy", "--force", deployment.as_last_synthesized)

    assert queue_names(deployment) == ["someone-elses"]
    assert mappings(deployment) == []
    assert deployment.aws("lambda").list_functions()["Functions"] == []
    assert deployment.aws("dynamodb").scan(TableName=deployment.outputs["ControlTable"])["Items"]
