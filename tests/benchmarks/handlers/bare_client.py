"""The baseline of a cold start: import boto3 and make one client."""

from dynamodb_client import dynamodb


def handler(event, context):
    assert dynamodb
