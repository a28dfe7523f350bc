"""Stock SNS clients and a stock validator, against the local stack."""

import json
import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import boto3
import pytest
import trustme
import urllib3

from fanlog.local import LocalStack
from tests.e2e.deployment import eventually
from tests.support.endpoint import Endpoint


@pytest.fixture(scope="module")
def behind_tls(tmp_path_factory):
    """Validators fetch a certificate only by HTTPS, so the public URL is a listener that speaks it."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := tmp_path_factory.mktemp("tls") / "ca.pem")
    with (
        closing(Endpoint(tls)) as front,
        LocalStack(environ={"FANLOG_PUBLIC_URL": f"https://127.0.0.1:{front.port}"}) as stack,
    ):
        front.respond = lambda call: call.reply(200, body=urllib3.request("GET", stack.url + call.path).data)
        yield (
            stack,
            {"NODE_EXTRA_CA_CERTS": str(trusted), "CERTIFICATE_HOST": rf"^127\.0\.0\.1:{front.port}$"},
        )


@pytest.mark.parametrize("version", ["1", "2"])
def test_javascript_publishes_subscribes_and_its_validator_accepts_our_signature(
    behind_tls, profile_of, version
):
    stack, validating = behind_tls
    script = Path(__file__).with_name("shop.js")
    done = subprocess.run(
        ["node", script, version],
        env=profile_of(stack) | validating,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen["notification"]["Message"], seen["notification"]["SignatureVersion"]) == (
        '150 € + "VAT"\n',
        version,
    )
    assert (seen["forged"], seen["missing"]) == ("The message signature is invalid.", "NotFoundException")


def test_boto3_needs_only_the_profile(behind_tls, endpoint, monkeypatch):
    stack, _ = behind_tls
    monkeypatch.setenv("AWS_CONFIG_FILE", str(stack.folder / "aws-config"))
    monkeypatch.setenv("no_proxy", "*")
    sns = boto3.Session(profile_name="fanlog").client("sns")
    assert sns.meta.endpoint_url == f"{stack.url}/sns"
    arn = sns.create_topic(Name="orders")["TopicArn"]
    sns.subscribe(TopicArn=arn, Protocol="http", Endpoint=endpoint.url)
    sns.confirm_subscription(TopicArn=arn, Token=eventually(lambda: endpoint.calls)[0].json["Token"])
    message_id = sns.publish(TopicArn=arn, Message="order 84721")["MessageId"]
    (call,) = eventually(lambda: endpoint.calls[1:])
    assert (call.json["MessageId"], call.json["Message"]) == (message_id, "order 84721")
