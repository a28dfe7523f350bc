from typing import NamedTuple

from msgspec import Struct

from fanlog_service.web.tokens import Tokens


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


class Caller(NamedTuple):
    """Who signed a request. `usecases.rights` decides what they may do."""

    account: Account
    read_only: bool
    tokens: Tokens
