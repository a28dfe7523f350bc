"""Portal sessions, and the settings of the account's portal."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from fanlog_service.accounts.branding import Branding, BrandingStore, NewBranding
from fanlog_service.accounts.model import Caller, PortalSession
from fanlog_service.accounts.sessions import SessionStore
from fanlog_service.clock import DAY, HOUR
from fanlog_service.platform import Platform
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import CONTROL_TABLE
from fanlog_service.usecases import rights
from fanlog_service.web.model import Model


class NewSession(Model):
    expires_in_seconds: Annotated[int, Meta(ge=1, le=7 * DAY)] = HOUR
    read_only: bool = False


class OpenedSession(NamedTuple):
    """The only time that a token is shown."""

    session: PortalSession
    token: str


class PortalUseCases:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._topics = TopicStore(platform)
        self._sessions = SessionStore(platform)
        self._branding = BrandingStore(platform)

    def create_session(self, caller: Caller, topic_id: str, wanted: NewSession) -> OpenedSession:
        def attempt() -> OpenedSession:
            topic = rights.topic(caller, "manage", topic_id, self._topics.get(topic_id))
            expires_at = self._platform.clock.now() + wanted.expires_in_seconds
            exists = self._topics.not_deleted(topic.id)
            return OpenedSession(
                *self._sessions.create(topic.owner_id, topic.id, wanted.read_only, expires_at, exists)
            )

        return self._platform.table(CONTROL_TABLE).retrying(attempt)

    def revoke_sessions(self, caller: Caller, topic_id: str, session_id: str | None) -> None:
        """One of the topic's sessions, or all of them."""
        rights.topic(caller, "manage", topic_id, self._topics.get(topic_id))
        if session_id:
            self._sessions.revoke(topic_id, session_id)
        else:
            self._sessions.revoke_all(topic_id)

    def get_branding(self, caller: Caller) -> Branding:
        return self._branding.get(rights.account_or_portal(caller, "read").id)

    def set_branding(self, caller: Caller, wanted: NewBranding) -> Branding:
        account = rights.account(caller, "write")
        branding = Branding.of(wanted)
        self._branding.put(account.id, branding)
        return branding
