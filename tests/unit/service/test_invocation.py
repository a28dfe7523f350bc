"""What a function's clients send when Lambda, and not a test, builds them."""

import os
import subprocess
import sys
from contextlib import closing

import botocore

from tests.support.endpoint import Endpoint

# In a process of its own, since Powertools changes botocore for the whole process.
ONE_CALL = """
from fanlog_service.invocation import LambdaHandler

LambdaHandler("publish", build=None).platform().clients.dynamodb.list_tables()
"""


def test_aws_calls_carry_a_fixed_user_agent():
    with closing(Endpoint()) as aws:
        settings = {"AWS_ENDPOINT_URL": aws.url, "AWS_REGION": "us-east-1"}
        subprocess.run([sys.executable, "-c", ONE_CALL], env=os.environ | settings, check=True)

    assert [call.headers["user-agent"] for call in aws.calls] == [f"fanlog Botocore/{botocore.__version__}"]
