"""The baselines' client. The rig passes the service's own botocore settings, or none for a stock run."""

import json
import os

import boto3
from botocore.config import Config

dynamodb = boto3.client("dynamodb", config=Config(**json.loads(os.environ["BOTOCORE_SETTINGS"])))
