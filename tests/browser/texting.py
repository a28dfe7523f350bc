"""A carrier on loopback and signed calls, for the live stack."""

import json
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.browser.console import eventually
from tests.integration.receipts.carriers import Carrier


class SignedApi:
    """As much of the stepped stack as a `Carrier` uses, and calls that are signed with one key."""

    def __init__(self, live, key, client):
        self.client, self._url = client, live.url
        self._auth = SigV4Auth(Credentials(key.access_key_id, key.secret_access_key), "fanlog", live.region)

    def request(self, method, url, body, headers):
        with urlopen(Request(url, body, headers, method=method)) as reply:
            reply.body = reply.read()
            return reply

    def call(self, method, path, body=None, **query):
        url = self._url + path + (f"?{urlencode(query)}" if query else "")
        data = json.dumps(body).encode() if body else None
        request = AWSRequest(method, url, {"content-type": "application/json"}, data)
        self._auth.add_auth(request)
        return json.loads(self.request(method, url, data, dict(request.headers)).body or "null")

    def carrier(self, name, endpoint):
        carrier = Carrier(self, endpoint)
        self.call("PATCH", f"/v1/routes/{carrier.id}", {"name": name})
        return carrier

    def send(self, to, *carriers, **options):
        """Gives the outbound's id once it has left the queue."""
        text = {
            "to": to,
            "body": "Your code is 481516",
            "routeIds": [each.id for each in carriers],
            **options,
        }
        outbound_id = self.call("POST", "/v1/sms", text)["outboundId"]
        eventually(lambda: self.call("GET", f"/v1/outbound/{outbound_id}")["state"] != "queued")
        return outbound_id


def reply(carrier, reference, sender, body):
    fields = {"MessageSid": reference, "SmsStatus": "received", "From": sender, "To": "+15555550100"}
    carrier.post({**fields, "Body": body})
