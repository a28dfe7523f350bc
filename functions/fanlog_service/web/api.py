"""An HTTP function: route, authenticate, parse, call, and turn any failure into a status."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, cast

import msgspec

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.errors import ApiError, Forbidden, MethodNotAllowed, NotFound, Unavailable
from fanlog_service.ids import is_id
from fanlog_service.telemetry import Telemetry
from fanlog_service.web.model import Model
from fanlog_service.web.request import Request
from fanlog_service.web.route import HttpRoute, Response, routes_of
from fanlog_service.web.router import DirectRouter, Router

JSON = "application/json"


class Principal(Protocol):
    @property
    def read_only(self) -> bool: ...


class ErrorDetail(Model):
    code: str
    message: str
    request_id: str


class ErrorReply(Model):
    error: ErrorDetail


class Api:
    def __init__(
        self,
        resources: Sequence[object],
        telemetry: Telemetry,
        authenticate: Callable[[Request], Principal] | None = None,
        elsewhere: Sequence[type] = (),
        router: Callable[[Sequence[HttpRoute]], Router] = DirectRouter,
    ) -> None:
        """`elsewhere` are other functions' resources, whose paths get a 405 here instead of a 404."""
        self._telemetry = telemetry
        self._authenticate = authenticate
        self._routes = {route: resource for resource in resources for route in routes_of(type(resource))}
        self._known = [*self._routes, *(route for resource in elsewhere for route in routes_of(resource))]
        self._fixed_paths = {route.path for route in self._known if not route.parameters}
        self._router = router(list(self._routes))

    def __call__(self, event: dict[str, Any]) -> dict[str, Any]:
        request_id = event["requestContext"].get("requestId", "")
        failure = partial(_failure, request_id=request_id)
        try:
            reply = self._dispatch(event)
        except ApiError as error:
            reply = failure(error)
        except AWS_FAILURES:
            self._report(request_id)
            reply = failure(Unavailable("storage did not answer; the call may or may not have taken effect"))
        except Exception:
            self._report(request_id)
            reply = failure(ApiError("something went wrong on our side"))
        return for_gateway(reply, request_id)

    def _dispatch(self, event: dict[str, Any]) -> Response:
        request = Request.from_event(event)
        found = self._router.find(event)
        # `/subscriptions/unsubscribe` is a path of its own, and never a subscription of that name.
        if found is None or (found[1] and request.path in self._fixed_paths):
            return self._no_route(request, event["requestContext"].get("requestId", ""))
        route, parameters = found
        result = route.function(self._routes[route], **self._arguments(route, request, parameters))
        if isinstance(result, Response):
            return result
        return Response(route.status, "" if result is None else msgspec.json.encode(result).decode(), JSON)

    def _arguments(self, route: HttpRoute, request: Request, parameters: Mapping[str, str]) -> dict[str, Any]:
        wanted = route.function.__annotations__
        arguments: dict[str, Any] = {"request": request, **parameters}
        if route.access != "public":
            caller = cast("Callable[[Request], Principal]", self._authenticate)(request)
            if caller.read_only and route.access == "write":
                raise Forbidden("this access key is read-only")
            arguments["caller"] = caller
        for name, value in parameters.items():
            # Checked once here, so that no store builds a key from arbitrary text.
            if name.endswith("_id") and not is_id(value):
                raise NotFound(name.removesuffix("_id").replace("_", " "), value)
        if "query" in wanted:
            arguments["query"] = request.query(wanted["query"])
        if "body" in wanted:
            arguments["body"] = request.json(wanted["body"])
        return {name: value for name, value in arguments.items() if name in wanted}

    def _no_route(self, request: Request, request_id: str) -> Response:
        covering = [route for route in self._known if route.covers(request.path)]
        fixed = [route for route in covering if not route.parameters]
        allowed = ", ".join(sorted({route.method for route in fixed or covering}))
        if not allowed or request.method in allowed:
            raise NotFound("route", f"{request.method} {request.path}")
        refusal = _failure(MethodNotAllowed(f"this path does not take {request.method}"), request_id)
        return refusal._replace(headers={"allow": allowed})

    def _report(self, request_id: str) -> None:
        self._telemetry.log.exception("request failed", request_id=request_id)
        self._telemetry.alert("ServerErrors")


def _failure(error: ApiError, request_id: str) -> Response:
    body = ErrorReply(error=ErrorDetail(code=error.code, message=str(error), request_id=request_id))
    headers = {"retry-after": str(error.retry_after)} if error.retry_after else {}
    return Response(error.status, msgspec.json.encode(body).decode(), JSON, headers)


def for_gateway(reply: Response, request_id: str) -> dict[str, Any]:
    headers = {
        "content-type": reply.content_type,
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
        "x-request-id": request_id,
        **reply.headers,
    }
    body = reply.body if isinstance(reply.body, str) else b64encode(reply.body).decode()
    return {
        "statusCode": reply.status,
        "headers": headers,
        "body": body,
        "isBase64Encoded": isinstance(reply.body, bytes),
    }
