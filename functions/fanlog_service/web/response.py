"""An HTTP response, and the form in which API Gateway takes it."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple


class Response(NamedTuple):
    status: int
    body: str | bytes = ""
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = {}


def for_gateway(response: Response, request_id: str) -> dict[str, Any]:
    headers = {
        "content-type": response.content_type,
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
        "x-request-id": request_id,
        **response.headers,
    }
    body = response.body if isinstance(response.body, str) else b64encode(response.body).decode()
    return {
        "statusCode": response.status,
        "headers": headers,
        "body": body,
        "isBase64Encoded": isinstance(response.body, bytes),
    }
