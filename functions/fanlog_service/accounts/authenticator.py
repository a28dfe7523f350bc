"""From a request to its caller. It runs in the handler, since authorizers never see the body."""

import hmac
from typing import NamedTuple

from fanlog_service.accounts import sigv4
from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.sessions import SessionStore, session_named_by, token_digest
from fanlog_service.accounts.store import AccountStore
from fanlog_service.cache import Cache
from fanlog_service.errors import Unauthorized, UnknownKey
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
        self._sessions = Cache(self._load_session, platform.clock, platform.settings.cache_seconds)

    def caller(self, request: Request, service: str) -> Caller:
        """`service` is the name that the signature must be scoped to."""
        authorization = sigv4.read_authorization(
            request, self._platform.settings.region, service, self._platform.clock.now()
        )
        credential = self._credentials.get(authorization.key_id)
        # The JSON API answers both alike. Only SNS's protocol has a code for each.
        if credential is None or not sigv4.is_authentic(request, authorization, credential.secret):
            raise (Unauthorized if credential else UnknownKey)(
                "the signature does not match: check the access key id and secret, and that nothing "
                "changed the request after it was signed"
            )
        if credential.revoked:
            raise UnknownKey("this access key has been revoked")
        return _enabled(credential.caller)

    def bearer(self, token: str) -> Caller:
        session_id = session_named_by(token)
        if session_id is None:
            raise Unauthorized("the bearer token is not a well-formed portal token, which starts with flp_")
        caller = self._sessions.get(session_id)
        session = caller.portal if caller else None
        if not (
            caller
            and session
            and hmac.compare_digest(session.token_digest, token_digest(token))
            and self._platform.clock.now() < session.expires_at
        ):
            raise Unauthorized("this portal token has expired, has been revoked, or is from another stack")
        return _enabled(caller)

    def _load_session(self, session_id: str) -> Caller | None:
        session = SessionStore(self._platform).get(session_id)
        account = self._accounts.account(session.account_id) if session else None
        if session is None or account is None:
            return None

        def page_token_key() -> bytes:
            # A key for each topic, so that no page token passes to a customer from anyone else.
            account_key = self._platform.vault.open(account.sealed_token_key, account.id)
            return hmac.digest(account_key, f"portal {session.topic_id}".encode(), "sha256")

        return Caller(account, session.read_only, Tokens(page_token_key), session)

    def _load(self, key_id: str) -> _Credential | None:
        key = self._accounts.key(key_id)
        account = self._accounts.account(key.account_id) if key else None
        if key is None or account is None:
            return None
        vault = self._platform.vault
        tokens = Tokens(lambda: vault.open(account.sealed_token_key, account.id))
        secret = vault.open(key.sealed_secret, key.id)
        return _Credential(secret, key.revoked, Caller(account, key.read_only, tokens))


def _enabled(caller: Caller) -> Caller:
    if caller.account.disabled:
        raise Unauthorized("this account has been disabled")
    return caller
