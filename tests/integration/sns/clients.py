"""boto3's own SNS client on the stepped stack, and the receivers that it subscribes."""

from base64 import b64decode
from functools import cache
from io import BytesIO

import boto3
import pytest
from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.exceptions import ClientError
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from urllib3 import HTTPResponse

from fanlog_service.accounts.store import AccountStore

INVALID = ("InvalidParameter", 400)
_session = cache(boto3.Session)


def sns_client(stack, client=None):
    """It is signed by the stack's clock, and lets through what botocore itself would refuse."""
    config = Config(signature_version=UNSIGNED, parameter_validation=False, retries={"total_max_attempts": 1})
    sns = _session().client("sns", stack.region, endpoint_url=f"{stack.url}/sns", config=config)

    def send(request, **_):
        reply = post(stack, request.body, client)
        raw = HTTPResponse(BytesIO(reply.body), preload_content=False)
        return AWSResponse(request.url, reply.status, reply.headers, raw)

    sns.meta.events.register("before-send", send)
    return sns


def post(stack, form, client=None, path="/sns"):
    body = form.encode() if isinstance(form, str) else form
    headers = {"content-type": "application/x-www-form-urlencoded"}
    return stack.request("POST", path, body, stack.sign("POST", path, body, client, headers, "sns"))


def refusal(action, **parameters):
    """Its code and status, and its message."""
    with pytest.raises(ClientError) as raised:
        action(**parameters)
    reply = raised.value.response
    return (reply["Error"]["Code"], reply["ResponseMetadata"]["HTTPStatusCode"]), reply["Error"]["Message"]


def typed(data_type, value):
    return {"DataType": data_type, "BinaryValue" if isinstance(value, bytes) else "StringValue": value}


def list_queues(stack, *arns, client=None):
    AccountStore(stack.platform()).update_account((client or stack.client).account_id, queues=lambda _: arns)


def verify(stack, envelope):
    """As SNS's guide tells a receiver to. Returns the signature's version."""
    names = ["Message", "MessageId", "Timestamp", "TopicArn", "Type"]
    names += (
        ["SubscribeURL", "Token"] if envelope["Type"] != "Notification" else {"Subject"} & envelope.keys()
    )
    text = "".join(f"{name}\n{envelope[name]}\n" for name in sorted(names)).encode()
    key = x509.load_pem_x509_certificate(stack.request("GET", envelope["SigningCertURL"]).body).public_key()
    algorithm = {"1": hashes.SHA1, "2": hashes.SHA256}[envelope["SignatureVersion"]]()
    key.verify(b64decode(envelope["Signature"]), text, padding.PKCS1v15(), algorithm)
    return envelope["SignatureVersion"]


class Receiver:
    """It answers notifications with `status`."""

    def __init__(self, stack, sns, endpoint, topic_arn, url=None, **attributes):
        self.stack, self.sns, self.endpoint, self.status = stack, sns, endpoint, 200
        endpoint.respond = lambda call: self.status if _kind(call) == "Notification" else 200
        self.request = {"TopicArn": topic_arn, "Protocol": "http", "Endpoint": url or endpoint.url}
        self.arn = sns.subscribe(**self.request, Attributes=attributes, ReturnSubscriptionArn=True)[
            "SubscriptionArn"
        ]
        stack.settle()

    def calls(self, kind="Notification"):
        self.stack.settle()
        return [call for call in self.endpoint.calls if _kind(call) == kind]

    def confirm(self, kind="SubscriptionConfirmation"):
        reply = self.stack.request("GET", self.calls(kind)[-1].json["SubscribeURL"])
        assert (reply.status, self.arn.encode() in reply.body) == (200, True), reply.body
        self.stack.settle()
        return self

    @property
    def messages(self):
        return [call.json["Message"] for call in self.calls()]

    @property
    def attributes(self):
        return self.sns.get_subscription_attributes(SubscriptionArn=self.arn)["Attributes"]

    @property
    def native(self):
        """The same subscription through the JSON API."""
        return next(each for each in self.stack.client.list_subscriptions() if each.sns_arn == self.arn)

    def set(self, name, value):
        self.sns.set_subscription_attributes(
            SubscriptionArn=self.arn, AttributeName=name, AttributeValue=value
        )


def _kind(call):
    return call.headers.get("x-amz-sns-message-type")
