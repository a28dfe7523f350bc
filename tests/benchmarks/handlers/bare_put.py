"""The baseline of publish and ingest: store the request's body, checking nothing."""

import os
import uuid

from dynamodb_client import dynamodb

TABLE = os.environ["FANLOG_MESSAGES_TABLE"]


def handler(event, context):
    item = {"pk": {"S": uuid.uuid4().hex}, "sk": {"S": "-"}, "body": {"S": event["body"]}}
    dynamodb.put_item(TableName=TABLE, Item=item)
    return {"statusCode": 202}
