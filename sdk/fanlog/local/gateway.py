"""API Gateway's part: an HTTP API on its `$default` stage, with payload format 2.0."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from fanlog.local.functions import MAX_PAYLOAD_BYTES, Functions, InvocationFailed
from fanlog_service.clock import Clock, as_datetime
from fanlog_service.invocation import Event
from fanlog_service.topology import FunctionSpec, HttpTrigger

MAX_BODY_BYTES = 10 * 1024 * 1024
MAX_HEAD_BYTES = 10_240

_TEXT = re.compile(r"text/|application/([\w.-]+\+)?(json|xml|javascript)\b", re.IGNORECASE)


class Request(NamedTuple):
    method: str
    target: str
    """The path and query, as they were on the wire."""
    headers: Sequence[tuple[str, str]]
    body: bytes = b""
    source_ip: str = "127.0.0.1"


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def refusal(status: int, message: str) -> Reply:
    """An answer from the gateway itself."""
    return Reply(status, {"content-type": "application/json"}, json.dumps({"message": message}).encode())


TOO_LARGE = refusal(413, "Request Entity Too Large")
CRASHED = refusal(500, "Internal Server Error")
UNAVAILABLE = refusal(503, "Service Unavailable")


class Route:
    def __init__(self, key: str, function: FunctionSpec) -> None:
        self.key = key
        self.function = function
        method, _, path = key.partition(" ")
        segments = path.split("/")
        kinds = [2 if part.endswith("+}") else 1 if part.startswith("{") else 0 for part in segments]
        # A full match beats a greedy one, which beats `$default`; a literal beats a variable.
        self.rank = (key == "$default", 2 in kinds, kinds, method == "ANY")
        # As users report of AWS, a greedy variable also takes the nothing that follows a final slash.
        patterns = [
            (re.escape(part), f"(?P<{part[1:-1]}>[^/]+)", f"(?P<{part[1:-2]}>.*)")[kind]
            for part, kind in zip(segments, kinds, strict=True)
        ]
        verb = r"\S+" if method == "ANY" else method
        self.pattern = re.compile(".*" if key == "$default" else f"{verb} {'/'.join(patterns)}", re.DOTALL)


class Gateway:
    def __init__(
        self,
        specs: Iterable[FunctionSpec],
        functions: Functions,
        clock: Clock,
        account: str,
        new_id: Callable[[], str],
    ) -> None:
        routes = [
            Route(key, spec)
            for spec in specs
            for trigger in spec.triggers
            if isinstance(trigger, HttpTrigger)
            for key in trigger.route_keys
        ]
        self._routes = sorted(routes, key=lambda route: route.rank)
        self._functions = functions
        self._clock = clock
        self._account = account
        self._new_id = new_id

    def handle(self, request: Request) -> Reply:
        if len(request.target) > MAX_HEAD_BYTES:
            return refusal(414, "Request-URI Too Large")
        if len(request.target) + sum(len(k) + len(v) for k, v in request.headers) > MAX_HEAD_BYTES:
            return refusal(431, "Request Header Fields Too Large")
        if len(request.body) > MAX_BODY_BYTES:
            return TOO_LARGE
        # The gateway decodes the path, and then takes a decoded `?` for its end.
        path = unquote(request.target.partition("?")[0]).partition("?")[0]
        for route in self._routes:
            if match := route.pattern.fullmatch(f"{request.method} {path}"):
                return self._invoke(route.function, self._event(request, path, route.key, match.groupdict()))
        return refusal(404, "Not Found")

    def _invoke(self, function: FunctionSpec, event: Event) -> Reply:
        if len(json.dumps(event, ensure_ascii=False).encode(errors="replace")) > MAX_PAYLOAD_BYTES:
            return TOO_LARGE
        if function.name in self._functions.stopped:
            return UNAVAILABLE
        request_id = event["requestContext"]["requestId"]
        try:
            reply = _reply(self._functions.invoke(function, event))
        except InvocationFailed:
            return CRASHED
        except (AttributeError, TypeError, ValueError) as malformed:
            self._functions.observer.failed(function.name, malformed)
            return CRASHED
        if reply.status == 500:
            self._functions.observer.failed(
                function.name, RuntimeError(f"answered 500: {reply.body[:500]!r}")
            )
        reply.headers["apigw-requestid"] = request_id
        return reply

    def _event(self, request: Request, path: str, route_key: str, variables: dict[str, str]) -> Event:
        query = request.target.partition("?")[2]
        cookies = [value for name, value in request.headers if name.lower() == "cookie"]
        headers = _joined((name.lower(), value.strip()) for name, value in request.headers)
        headers.pop("cookie", None)
        headers["content-length"] = str(len(request.body))
        headers["x-forwarded-for"] = request.source_ip
        host = headers.get("host", "")
        now = self._clock.now()
        body, encoded = _body(request.body, headers.get("content-type", ""))
        optional = {
            "cookies": [cookie.strip() for line in cookies for cookie in line.split(";")],
            "queryStringParameters": _joined(parse_qsl(query, keep_blank_values=True)),
            "pathParameters": variables,
            "body": body,
        }
        return {
            "version": "2.0",
            "routeKey": route_key,
            "rawPath": path,
            "rawQueryString": query,
            "headers": headers,
            "requestContext": {
                "accountId": self._account,
                "apiId": "local",
                "domainName": host,
                "domainPrefix": host.partition(".")[0],
                "http": {
                    "method": request.method,
                    "path": path,
                    "protocol": "HTTP/1.1",
                    "sourceIp": request.source_ip,
                    "userAgent": headers.get("user-agent", ""),
                },
                "requestId": self._new_id(),
                "routeKey": route_key,
                "stage": "$default",
                "time": as_datetime(now).strftime("%d/%b/%Y:%H:%M:%S +0000"),
                "timeEpoch": int(now * 1000),
            },
            "isBase64Encoded": encoded,
            **{name: value for name, value in optional.items() if value},
        }


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in pairs:
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined


def _body(body: bytes, content_type: str) -> tuple[str, bool]:
    """The body as an event holds it, and whether that is base64."""
    if not body or _TEXT.match(content_type):
        try:
            return body.decode(), False
        except UnicodeDecodeError:
            pass
    return b64encode(body).decode(), True


def _reply(result: Any) -> Reply:
    if not isinstance(result, dict) or "statusCode" not in result:
        return Reply(200, {"content-type": "application/json"}, json.dumps(result).encode())
    headers = {name.lower(): str(value) for name, value in (result.get("headers") or {}).items()}
    if any(re.search(r"[^\t\x20-\xff]", name + value) for name, value in headers.items()):
        raise ValueError("a response header holds a character that HTTP does not allow")
    if cookies := result.get("cookies"):
        headers["set-cookie"] = ", ".join(cookies)
    text = result.get("body") or ""
    body = b64decode(text) if result.get("isBase64Encoded") else text.encode()
    return Reply(int(result["statusCode"]), headers, body)
