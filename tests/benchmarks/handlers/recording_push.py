"""`plain_push` with the work that ours does: read the subscription, and log and count each attempt."""

import os
import time
import uuid

from dynamodb_client import dynamodb

# isort: split
# After the client is made, or Powertools would add to its user agent, which our side turns off.
from aws_lambda_powertools.utilities.batch import process_partial_response
from plain_push import deliver, processor

CONTROL = os.environ["FANLOG_CONTROL_TABLE"]
DELIVERIES = os.environ["FANLOG_DELIVERIES_TABLE"]


def handler(event, context):
    subscription_id = event["Records"][0]["body"].split(" ")[1]
    key = {"pk": {"S": f"TOPIC#top_{subscription_id[4:24]}"}, "sk": {"S": f"SUB#{subscription_id}"}}
    assert dynamodb.get_item(TableName=CONTROL, Key=key, ConsistentRead=True)["Item"]

    def deliver_and_record(record):
        response = deliver(record)
        attempt = {
            "pk": {"S": f"ATTEMPTS#{subscription_id}"},
            "sk": {"S": f"{time.time()}#{uuid.uuid4().hex}"},
            "message": {"S": record.message_id},
            "status": {"N": str(response.status_code)},
        }
        dynamodb.put_item(TableName=DELIVERIES, Item=attempt)
        dynamodb.update_item(
            TableName=DELIVERIES,
            Key={"pk": {"S": f"COUNT#{subscription_id}"}, "sk": {"S": "-"}},
            UpdateExpression="ADD delivered :one",
            ExpressionAttributeValues={":one": {"N": "1"}},
        )

    return process_partial_response(event, deliver_and_record, processor, context)
