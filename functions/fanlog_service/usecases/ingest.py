"""Verify, admit and acknowledge. Nothing is correlated here, because a carrier will not wait."""

from fanlog_service.cache import MAX_ENTRIES, Cache
from fanlog_service.errors import NotFound, TooLarge, Unauthorized
from fanlog_service.platform import Platform
from fanlog_service.receipts.providers import ADAPTERS, whatsapp
from fanlog_service.receipts.providers.adapter import Ack, ProviderRequest
from fanlog_service.receipts.stores.admissions import AdmissionStore
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.verification import Verifier
from fanlog_service.web.request import Request

MAX_BODY_BYTES = 4 * 1024 * 1024
RECHECK_SECONDS = 1


class IngestUseCases:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._routes = CarrierRouteStore(platform)
        self._verifiers = Cache(self._load, platform.clock, platform.settings.cache_seconds)
        self._rechecked_at: dict[str, float] = {}
        self._admissions = AdmissionStore(platform)

    def receive(self, request: Request, route_id: str, token: str) -> Ack:
        """The route verifies the caller."""
        if len(request.body) > MAX_BODY_BYTES:
            raise TooLarge(f"the body is {len(request.body):,} bytes; the limit is {MAX_BODY_BYTES:,}")
        try:
            return self._receive(self._verifiers.get(route_id), request, route_id, token)
        except Unauthorized:
            if not self._may_recheck(route_id):
                raise
        # The secret may just have changed, and few providers send a refused receipt again.
        return self._receive(self._verifiers.reload(route_id), request, route_id, token)

    def _receive(self, verifier: Verifier | None, request: Request, route_id: str, token: str) -> Ack:
        if verifier is None:
            raise NotFound("route", route_id)
        url = self._platform.settings.public_url + request.path
        call = ProviderRequest(url, request.raw_query, request.headers, request.body)
        if verifier.route.provider == "whatsapp" and request.method == "GET":
            return Ack(_handshake(verifier, call, token, request.source_ip))
        if refusal := verifier.refusal(call, token, request.source_ip):
            raise Unauthorized(refusal)
        adapter = ADAPTERS[verifier.route.provider]
        # A bare call is a provider checking that the URL answers.
        receipts = adapter.read(call) if call.payload else []
        self._admissions.admit(route_id, receipts)
        self._platform.telemetry.count("ReceiptsAdmitted", len(receipts))
        return adapter.reply_ack if receipts and receipts[0].reply else adapter.ack

    def _load(self, route_id: str) -> Verifier | None:
        found = self._routes.get(route_id)
        return Verifier(found, self._routes.secrets(found)) if found and not found.deleted else None

    def _may_recheck(self, route_id: str) -> bool:
        """At most once a second, so that forged calls cannot drive reads of the Control table."""
        now = self._platform.clock.now()
        if now - self._rechecked_at.get(route_id, 0) < RECHECK_SECONDS:
            return False
        if len(self._rechecked_at) >= MAX_ENTRIES:
            self._rechecked_at.clear()
        self._rechecked_at[route_id] = now
        return True


def _handshake(verifier: Verifier, call: ProviderRequest, token: str, source_ip: str) -> str:
    if refusal := verifier.origin_refusal(token, source_ip):
        raise Unauthorized(refusal)
    if not verifier.secrets.verify_token:
        raise Unauthorized("this route has no verifyToken yet: set it to the token that you give Meta")
    challenge = whatsapp.challenge(call, verifier.secrets.verify_token)
    if challenge is None:
        raise Unauthorized("hub.verify_token is not this route's verifyToken, or hub.mode is not subscribe")
    return challenge
