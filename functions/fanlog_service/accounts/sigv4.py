"""AWS Signature Version 4, from the verifier's side."""

import hashlib
import hmac
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from fanlog_service.errors import Unauthorized, shown
from fanlog_service.web.request import Request

ALGORITHM = "AWS4-HMAC-SHA256"
MAX_SKEW_SECONDS = 300

_AUTHORIZATION = re.compile(
    ALGORITHM + r" +Credential=([\w-]{1,128})/(\d{8})/([\w-]{1,64})/([\w-]{1,64})/aws4_request, *"
    r"SignedHeaders=([^\s,]+), *Signature=([0-9a-f]{64})",
    re.ASCII,
)
_PLAIN_PATH = re.compile(r"(?:/[\w-]+)+", re.ASCII)
_TIMESTAMP = re.compile(r"\d{8}T\d{6}Z", re.ASCII)


class Authorization(NamedTuple):
    """What a request says about its own signature."""

    key_id: str
    date: str
    region: str
    service: str
    signed_headers: str
    signature: str
    timestamp: str


def read_authorization(request: Request, region: str, service: str, now: float) -> Authorization:
    """Check all that can be checked without the secret."""
    header = request.headers.get("authorization")
    if not header:
        raise Unauthorized(f"the request is not signed: use SigV4 with service {service}, region {region}")
    parsed = _AUTHORIZATION.fullmatch(header.strip())
    if parsed is None:
        raise Unauthorized(f"the Authorization header is not a well-formed {ALGORITHM} signature")
    # curl 7.88 repeats an X-Amz-Date that it is given, and the gateway joins the two with a comma.
    authorization = Authorization._make(
        (*parsed.groups(), request.headers.get("x-amz-date", "").partition(",")[0].strip())
    )
    if (authorization.region, authorization.service) != (region, service):
        raise Unauthorized(
            f"the signature is scoped to {authorization.region}/{authorization.service}; "
            f"it must be {region}/{service}"
        )
    skew = _seconds(authorization.timestamp) - now
    if abs(skew) > MAX_SKEW_SECONDS:
        raise Unauthorized(
            f"the signature has expired or is not yet valid: X-Amz-Date is {abs(skew):.0f} s "
            f"{'ahead of' if skew > 0 else 'behind'} our clock, and {MAX_SKEW_SECONDS} s is allowed"
        )
    if not authorization.timestamp.startswith(authorization.date):
        raise Unauthorized("the date in the signature's Credential is not that of X-Amz-Date")
    signed = authorization.signed_headers.split(";")
    if "host" not in signed:
        raise Unauthorized("the signature's SignedHeaders must include host")
    if absent := [name for name in signed if name not in request.headers]:
        raise Unauthorized(f"the signed header {shown(absent[0])} is not in the request")
    return authorization


def is_authentic(request: Request, authorization: Authorization, secret: bytes) -> bool:
    scope = f"{authorization.date}/{authorization.region}/{authorization.service}/aws4_request"
    for canonical in canonical_requests(request, authorization.signed_headers):
        hashed = hashlib.sha256(canonical.encode(errors="surrogatepass")).hexdigest()
        signer = _signer(secret, scope).copy()
        signer.update(f"{ALGORITHM}\n{authorization.timestamp}\n{scope}\n{hashed}".encode())
        if hmac.compare_digest(signer.hexdigest(), authorization.signature):
            return True
    return False


def canonical_requests(request: Request, signed_headers: str) -> Iterator[str]:
    """The specification's form first, then the others in which real clients sign the same request."""
    names = signed_headers.split(";")
    headers = "".join(f"{name}:{' '.join(request.headers[name].split())}\n" for name in names)
    body_hash = hashlib.sha256(request.body).hexdigest()
    # Every client writes a plain path, and the lack of a query, in the same way.
    for path in [request.path] if _PLAIN_PATH.fullmatch(request.path) else _paths(request.path):
        for query in _queries(request.raw_query) if request.raw_query else [""]:
            yield f"{request.method}\n{path}\n{query}\n{headers}\n{signed_headers}\n{body_hash}"


def _paths(decoded: str) -> Iterator[str]:
    """The gateway has decoded the path, so we cannot tell whether `:` was sent as itself or as `%3A`."""
    once = quote(_normalised(decoded), errors="surrogatepass")
    yield once
    if once != decoded:
        yield quote(once)
        # curl 7.88 signs the path as it sends it.
        yield decoded


def _normalised(path: str) -> str:
    segments: list[str] = []
    for segment in path.split("/"):
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    return "/" + "/".join(segments) + ("/" if segments and path.endswith("/") else "")


def _queries(raw: str) -> Iterator[str]:
    pairs = [pair.partition("=")[::2] for pair in raw.split("&") if pair]
    yield "&".join(map("=".join, sorted((_recoded(name), _recoded(value)) for name, value in pairs)))
    # botocore sorts a URL's query without encoding it, and curl 7.88 does neither.
    yield "&".join(map("=".join, sorted(pairs)))
    yield raw


def _recoded(text: str) -> str:
    return quote(unquote_to_bytes(text.replace("+", " ").encode(errors="surrogatepass")), safe="")


def _seconds(timestamp: str) -> float:
    try:
        if _TIMESTAMP.fullmatch(timestamp):
            return datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        pass
    raise Unauthorized("the signature needs an X-Amz-Date header in the form 20260131T235959Z")


@lru_cache(maxsize=1024)
def _signer(secret: bytes, scope: str) -> hmac.HMAC:
    """Copying a keyed HMAC costs less than keying one."""
    key = b"AWS4" + secret
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return hmac.new(key, digestmod="sha256")
