from typing import NamedTuple

from msgspec import Struct

from fanlog_service.ids import account_number
from fanlog_service.settings import Settings
from fanlog_service.web.tokens import Tokens

MAX_QUEUES = 500


class Quotas(Struct, frozen=True, rename="camel"):
    topics: int = 100_000
    subscriptions: int = 200_000
    concurrency: int = 20_000_000
    """The sum of `maxConcurrency` over the account's push subscriptions."""
    workers: int = 200
    """How many of its sleeping subscriptions may be sending at once."""
    requests_per_second: int | None = None
    """Signed requests to all functions together. None is no limit."""


class Usage(Struct, frozen=True):
    """What an account holds of each quota, or a change to that."""

    topics: int = 0
    subscriptions: int = 0
    concurrency: int = 0


class Account(Struct, frozen=True):
    id: str
    name: str
    created_at: float
    sealed_token_key: bytes
    quotas: Quotas = Quotas()
    disabled: bool = False
    confirm_by_reply: bool | None = None
    """Whether a 2xx answer may confirm its subscriptions. None leaves it to the kind of stack."""
    has_lookups: bool = False
    """Whether it was made by a release that gives subscriptions their lookups."""
    queues: tuple[str, ...] = ()
    """The ARNs of the SQS queues that the operator says are the account's. One may end in `*`."""

    @property
    def number(self) -> str:
        return account_number(self.id)

    def owns_queue(self, arn: str) -> bool:
        return any(arn.startswith(own[:-1]) if own.endswith("*") else arn == own for own in self.queues)

    def may_confirm_by_reply(self, settings: Settings) -> bool:
        # On the local stack there is no stranger whose endpoint it could subscribe.
        return settings.loopback_only if self.confirm_by_reply is None else self.confirm_by_reply


class AccessKey(Struct, frozen=True):
    id: str
    account_id: str
    created_at: float
    sealed_secret: bytes
    read_only: bool = False
    revoked: bool = False


class NewKey(NamedTuple):
    """The only time that a secret is shown."""

    account_id: str
    access_key_id: str
    secret_access_key: str


class PortalSession(Struct, frozen=True):
    id: str
    account_id: str
    topic_id: str
    read_only: bool
    expires_at: float
    token_digest: str
    generation: str
    """That of its topic when it was made. Revoking all of a topic's sessions ends the generation."""


class Caller(NamedTuple):
    """Who made a request. `usecases.rights` decides what they may do."""

    account: Account
    read_only: bool
    tokens: Tokens
    portal: PortalSession | None = None
    """Set where it is not the account itself, but one of its customers with a portal token."""

    @property
    def session_id(self) -> str | None:
        return self.portal.id if self.portal else None
