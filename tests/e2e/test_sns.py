"""SNS's protocol through the deployed functions."""

import boto3
import urllib3
from botocore.config import Config

from tests.e2e.deployment import eventually


def test_boto3_publishes_to_a_receiver_of_snss_envelopes(deployment, endpoint):
    key = deployment.admin_json("accounts", "create", "from-sns")
    session = boto3.Session(key["accessKeyId"], key["secretAccessKey"], region_name=key["region"])
    sns = session.client("sns", endpoint_url=f"{key['url']}/sns", config=Config(proxies={}))
    arn = sns.create_topic(Name="orders")["TopicArn"]
    sns.subscribe(TopicArn=arn, Protocol="http", Endpoint=endpoint.url)
    request = eventually(lambda: endpoint.calls)[0].json
    assert urllib3.request("GET", request["SubscribeURL"], timeout=60).status == 200

    message_id = sns.publish(TopicArn=arn, Message="order 84721")["MessageId"]
    envelope = eventually(lambda: [call.json for call in endpoint.calls if "UnsubscribeURL" in call.json])[0]
    assert (envelope["MessageId"], envelope["Message"]) == (message_id, "order 84721")
    assert urllib3.request("GET", envelope["SigningCertURL"], timeout=60).data.startswith(b"-----BEGIN CERT")
