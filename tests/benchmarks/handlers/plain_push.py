"""The baseline of push: Powertools' batch loop and one kept-alive session. It makes no AWS call."""

import base64
import hmac
import os
import time

import requests
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response

URL = os.environ["SINK_URL"]
KEY = os.urandom(24)
processor = BatchProcessor(EventType.SQS)
session = requests.Session()


def deliver(record):
    body, timestamp = record.body.encode(), str(int(time.time()))
    signature = hmac.digest(KEY, f"{record.message_id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": record.message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    response = session.post(URL, data=body, headers=headers, timeout=5)
    response.raise_for_status()
    return response


def handler(event, context):
    return process_partial_response(event, deliver, processor, context)
