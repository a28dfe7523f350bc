"""The JSON API's handler: find the route, authenticate, parse, call it, and encode what it returns.

It matches routes itself. Powertools' resolver keeps the current event on a class, which the local runtime's
threads would share, and importing it adds a sixth to the cold start of `publish`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from fanlog_service.accounts.authenticator import Authenticator
from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.request_quota import RequestQuota
from fanlog_service.api.route import HttpRoute, routes_of
from fanlog_service.errors import ApiError, MethodNotAllowed, NotFound
from fanlog_service.ids import is_id
from fanlog_service.messages.model import own_message_id
from fanlog_service.platform import Platform
from fanlog_service.topics.model import is_topic_id
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.web.handler import HttpHandler
from fanlog_service.web.model import Model, is_topic_name
from fanlog_service.web.repeats import refuse_repeated_keys
from fanlog_service.web.request import Request
from fanlog_service.web.response import Response

JSON = "application/json"
SIGNING_SERVICE = "fanlog"


class ErrorDetail(Model):
    code: str
    message: str
    request_id: str


class ErrorReply(Model):
    error: ErrorDetail


class JsonApi(HttpHandler):
    def __init__(
        self, platform: Platform, resources: Sequence[object], elsewhere: Iterable[type] = ()
    ) -> None:
        """`elsewhere` are other functions' resources, whose paths get a 405 here instead of a 404."""
        super().__init__(platform.telemetry)
        self._authenticator = Authenticator(platform)
        self._request_quota = RequestQuota(platform)
        self._topics = TopicStore(platform)
        self._served = {route: resource for resource in resources for route in routes_of(type(resource))}
        known = [*self._served, *(route for resource in elsewhere for route in routes_of(resource))]
        self._patterns = {route: route.pattern() for route in known}
        self._fixed_paths = {route.path for route in known if not route.parameters}

    def serve(self, request: Request, ids: dict[str, str]) -> Response:
        route, parameters = self._find(request)
        wanted = route.function.__annotations__
        arguments: dict[str, Any] = {"request": request, **parameters}
        ids["operation"] = route.function.__name__
        if route.access != "public":
            caller = arguments["caller"] = self._caller(request)
            self._request_quota.admit(caller.account, caller.portal)
            # The use case asks too. Asking here tells a read-only key so before its request is parsed,
            # and keeps portal tokens from every route that has not been opened to them.
            allowed = rights.account_or_portal if route.portal else rights.account
            ids["account_id"] = allowed(caller, route.access).id
        for name, value in parameters.items():
            if name == "topic_id":
                if not is_topic_name(value):
                    raise NotFound("topic", value)
                ids[name] = arguments["topic"] = value
                if name in wanted:
                    ids[name] = arguments[name] = self._topic_id(arguments["caller"], value)
            elif name.endswith("_id"):
                # Checked once here, so that no store builds a key from arbitrary text.
                if not is_id(value):
                    raise NotFound(name.removesuffix("_id").replace("_", " "), value)
                ids[name] = arguments[name] = own_message_id(value) if name == "message_id" else value
        if "query" in wanted:
            arguments["query"] = request.query(wanted["query"])
        if "body" in wanted:
            arguments["body"] = request.json(wanted["body"])
            if hasattr(arguments["body"], "filter_policy"):
                refuse_repeated_keys(request.text(), "filterPolicy")
        result = route.function(self._served[route], **{k: v for k, v in arguments.items() if k in wanted})
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(route.status if wanted["return"] is None else 204, "", JSON)
        return Response(route.status, msgspec.json.encode(result).decode(), JSON)

    def render_error(self, error: ApiError, request_id: str) -> Response:
        body = ErrorReply(ErrorDetail(error.code, str(error), request_id))
        return Response(error.status, msgspec.json.encode(body).decode(), JSON, error.headers)

    def _caller(self, request: Request) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._authenticator.bearer(token.strip())
        return self._authenticator.caller(request, SIGNING_SERVICE)

    def _topic_id(self, caller: Caller, id_or_name: str) -> str:
        if is_topic_id(id_or_name):
            return id_or_name
        topic_id = self._topics.id_of(caller.account.id, id_or_name)
        if topic_id is None or not rights.reaches(caller, topic_id):
            raise NotFound("topic", id_or_name)
        return topic_id

    def _find(self, request: Request) -> tuple[HttpRoute, dict[str, str]]:
        # `/subscriptions/unsubscribe` is a path of its own, and never a subscription of that name.
        fixed = request.path in self._fixed_paths
        allowed = set()
        for route, pattern in self._patterns.items():
            if (match := pattern.fullmatch(request.path)) and not (fixed and pattern.groups):
                if route.method == request.method and route in self._served:
                    return route, match.groupdict()
                allowed.add(route.method)
        if allowed and request.method not in allowed:
            raise MethodNotAllowed(request.method, allowed)
        raise NotFound("route", f"{request.method} {request.path}")
