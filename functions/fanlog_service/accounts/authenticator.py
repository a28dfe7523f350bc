"""From a signed request to its caller. It runs in the handler, since authorizers never see the body."""

from typing import NamedTuple

from fanlog_service.accounts import sigv4
from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.store import AccountStore
from fanlog_service.cache import Cache
from fanlog_service.errors import Unauthorized
from fanlog_service.platform import Platform
from fanlog_service.web.request import Request
from fanlog_service.web.tokens import Tokens


class _Credential(NamedTuple):
    secret: bytes
    revoked: bool
    caller: Caller


class Authenticator:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._accounts = AccountStore(platform)
        self._credentials = Cache(self._load, platform.clock, platform.settings.cache_seconds)

    def caller(self, request: Request, service: str) -> Caller:
        """`service` is the name that the signature must be scoped to."""
        authorization = sigv4.read_authorization(
            request, self._platform.settings.region, service, self._platform.clock.now()
        )
        credential = self._credentials.get(authorization.key_id)
        # One message for both, so that nobody can learn which key ids exist.
        if credential is None or not sigv4.is_authentic(request, authorization, credential.secret):
            raise Unauthorized(
                "the signature does not match: check the access key id and secret, and that nothing "
                "changed the request after it was signed"
            )
        if credential.revoked:
            raise Unauthorized("this access key has been revoked")
        if credential.caller.account.disabled:
            raise Unauthorized("this account has been disabled")
        return credential.caller

    def _load(self, key_id: str) -> _Credential | None:
        key = self._accounts.key(key_id)
        account = self._accounts.account(key.account_id) if key else None
        if key is None or account is None:
            return None
        vault = self._platform.vault
        tokens = Tokens(lambda: vault.open(account.sealed_token_key, account.id))
        secret = vault.open(key.sealed_secret, key.id)
        return _Credential(secret, key.revoked, Caller(account, key.read_only, tokens))
