"""How a request says who sent it: SigV4 for the service `fanlog`, or a portal token."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials


class Signer:
    def __init__(self, access_key_id: str, secret_access_key: str, region: str) -> None:
        self._auth = SigV4Auth(Credentials(access_key_id, secret_access_key), "fanlog", region)

    def sign(self, method: str, url: str, headers: dict[str, str], body: bytes, now: float) -> dict[str, str]:
        """Return `headers` with the host, the date and the signature added."""
        # botocore's add_auth reads the wall clock itself, so its steps are taken here one by one.
        timestamp = datetime.fromtimestamp(now, UTC).strftime("%Y%m%dT%H%M%SZ")
        dated = {**headers, "Host": urlsplit(url).netloc, "X-Amz-Date": timestamp}
        request = AWSRequest(method, url, dated, body)
        request.context["timestamp"] = timestamp
        auth = self._auth
        signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        signed_headers = auth.signed_headers(auth.headers_to_sign(request))
        parts = f"Credential={auth.scope(request)}, SignedHeaders={signed_headers}, Signature={signature}"
        return {**dated, "Authorization": f"AWS4-HMAC-SHA256 {parts}"}


class BearerToken:
    def __init__(self, token: str) -> None:
        self._token = token

    def sign(self, method: str, url: str, headers: dict[str, str], body: bytes, now: float) -> dict[str, str]:
        return {**headers, "Authorization": f"Bearer {self._token}"}
