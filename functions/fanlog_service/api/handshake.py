"""The two routes that an endpoint calls with a token from one of our requests."""

from typing import Literal

from fanlog_service.api.route import route
from fanlog_service.usecases.handshake import HandshakeUseCases
from fanlog_service.web.model import Model


class TokenQuery(Model):
    token: str


class StatusReply(Model):
    status: Literal["Confirmed", "Disabled"]


class HandshakeRoutes:
    def __init__(self, handshake: HandshakeUseCases) -> None:
        self._handshake = handshake

    @route("GET", "/v1/subscriptions/confirm", access="public")
    def confirm_subscription(self, query: TokenQuery) -> StatusReply:
        """Confirm a subscription. A token works once, for two days."""
        self._handshake.confirm(query.token)
        return StatusReply("Confirmed")

    @route("POST", "/v1/subscriptions/unsubscribe", access="public")
    def unsubscribe_by_token(self, query: TokenQuery) -> StatusReply:
        """Disable a subscription. Not on GET, which link scanners send."""
        self._handshake.unsubscribe(query.token)
        return StatusReply("Disabled")
