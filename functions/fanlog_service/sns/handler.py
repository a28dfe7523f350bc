"""The handler of `/sns`: authenticate, parse, call one action, and render its result."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from fanlog_service.accounts.authenticator import Authenticator
from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.request_quota import RequestQuota
from fanlog_service.errors import ApiError, MethodNotAllowed, NotFound, UnknownKey, shown
from fanlog_service.platform import Platform
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.errors import SnsError, translated
from fanlog_service.sns.keys import CERTIFICATE_PATH, SigningKeys
from fanlog_service.sns.publishing import PublishActions
from fanlog_service.sns.query import MAX_FORM_BYTES, Call
from fanlog_service.sns.replies import Result, refusal, reply
from fanlog_service.web.handler import HttpHandler
from fanlog_service.web.request import Request
from fanlog_service.web.response import Response

SIGNING_SERVICE = "sns"
MAX_UNSIGNED_BYTES = 10 * 1024

Action = Callable[[Any, Any], Result]
"""Takes a caller and the model that its `request` is annotated with."""

# JavaScript's SDK adds a slash. The second path is for a gateway whose greedy route then needs more.
_PATHS = ("/sns", "/sns/query")
# The links in an envelope, where a token stands in for a caller.
_UNSIGNED = ("ConfirmSubscription", "Unsubscribe")


class SnsApi(HttpHandler):
    def __init__(self, platform: Platform) -> None:
        super().__init__(platform.telemetry)
        self._platform = platform
        self._authenticator = Authenticator(platform)
        self._request_quota = RequestQuota(platform)
        self._arns = Arns(platform)
        self._keys = SigningKeys(platform)
        publishing = PublishActions(platform, self._arns)
        self._publishing: dict[str, Action] = {
            "Publish": publishing.publish,
            "PublishBatch": publishing.publish_batch,
        }

    def serve(self, request: Request, ids: dict[str, str]) -> Response:
        if request.method not in ("GET", "POST"):
            raise MethodNotAllowed(request.method, ("GET", "POST"))
        if request.path.removesuffix("/") not in _PATHS:
            return self._certificate(request.path)
        caller = self._caller(request) if "authorization" in request.headers else None
        call = Call.of(request, MAX_FORM_BYTES if caller else MAX_UNSIGNED_BYTES)
        if caller:
            ids["account_id"] = caller.account.id
        elif call.action not in _UNSIGNED:
            raise SnsError(
                "MissingAuthenticationToken", "the request must be signed, for the service sns", 403
            )
        action = self._publishing.get(call.action) or self._managing.get(call.action)
        if action is None:
            why = (
                f"Fanlog does not support the action {shown(call.action)}"
                if call.action
                else "Action is missing"
            )
            raise SnsError("InvalidAction", why)
        ids["operation"] = call.action
        result = action(caller, call.parameters(action.__annotations__["request"]))
        return reply(call.action, result, request.id)

    def render_error(self, error: ApiError, request_id: str) -> Response:
        return refusal(translated(error), request_id, error.headers)

    @cached_property
    def _managing(self) -> dict[str, Action]:
        # Imported late, so that an execution environment which only publishes never pays for it.
        from fanlog_service.sns.managing import managing_actions

        return managing_actions(self._platform, self._arns, self._keys)

    def _caller(self, request: Request) -> Caller:
        try:
            caller = self._authenticator.caller(request, SIGNING_SERVICE)
        except UnknownKey:
            why = "the access key is revoked, or is not one of this deployment's, which start FLK"
            raise SnsError("InvalidClientTokenId", why, 403) from None
        self._request_quota.admit(caller.account, None)
        return caller

    def _certificate(self, path: str) -> Response:
        named = CERTIFICATE_PATH.fullmatch(path)
        if named and (pem := self._keys.certificate(named[1])):
            return Response(200, pem, "text/plain", {"cache-control": "public, max-age=3600"})
        raise NotFound("certificate or route", path)
