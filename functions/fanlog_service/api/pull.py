from typing import Annotated

from msgspec import Meta

from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.log.model import Offset
from fanlog_service.usecases.pull import DEFAULT_LEASE_SECONDS, Pulled, PullRequest, PullUseCases
from fanlog_service.web.model import Model, Token


class Ack(Model):
    """After a partial ack the rest may be pulled again at once, unless `keepLease` is set."""

    ack_token: Token
    through_offset: Offset | None = None
    keep_lease: bool = False


class Hold(Model):
    ack_token: Token
    seconds: Annotated[int, Meta(ge=0, le=43_200)] | None = None


class Nack(Hold):
    """Messages after `throughOffset` were not tried, so this pull does not count as a delivery of them."""

    through_offset: Offset | None = None


class Settled(Model):
    pass


class PullRoutes:
    def __init__(self, pull: PullUseCases) -> None:
        self._pull = pull

    @route("POST", "/v1/subscriptions/{subscriptionId}/pull")
    def pull(self, caller: Caller, subscription_id: str, body: PullRequest) -> Pulled:
        """Lease one partition, and get its next messages. A paused subscription gives none."""
        return self._pull.pull(caller, subscription_id, body)

    @route("POST", "/v1/subscriptions/{subscriptionId}/ack")
    def ack(self, caller: Caller, subscription_id: str, body: Ack) -> Settled:
        """Commit a pull's messages, or those up to and including `throughOffset`."""
        self._pull.ack(caller, subscription_id, body.ack_token, body.through_offset, body.keep_lease)
        return Settled()

    @route("POST", "/v1/subscriptions/{subscriptionId}/nack")
    def nack(self, caller: Caller, subscription_id: str, body: Nack) -> Settled:
        """Give a pull's messages back, to be handed out again after `seconds` (default 0)."""
        self._pull.hold(caller, subscription_id, body.ack_token, body.seconds or 0, body.through_offset)
        return Settled()

    @route("POST", "/v1/subscriptions/{subscriptionId}/extend")
    def extend(self, caller: Caller, subscription_id: str, body: Hold) -> Settled:
        """Keep a pull's lease for `seconds` from now (default 30)."""
        seconds = DEFAULT_LEASE_SECONDS if body.seconds is None else body.seconds
        self._pull.hold(caller, subscription_id, body.ack_token, seconds)
        return Settled()
