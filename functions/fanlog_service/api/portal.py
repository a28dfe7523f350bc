from datetime import datetime

from fanlog_service.accounts.branding import Branding, NewBranding
from fanlog_service.accounts.model import Caller, PortalSession
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.console.site import PORTAL_ROOT
from fanlog_service.ids import digest
from fanlog_service.settings import Settings
from fanlog_service.subscriptions.portal_list import MAX_FOR_TOKENS
from fanlog_service.usecases.portal import NewSession, PortalUseCases
from fanlog_service.web.model import Model


class PortalLink(Model):
    """`url` opens the portal, and carries `token` in its fragment. Neither is shown again."""

    session_id: str
    url: str
    token: str
    expires_at: datetime


class SessionView(Model):
    session_id: str
    topic_id: str
    read_only: bool
    expires_at: datetime
    max_subscriptions: int

    @classmethod
    def of(cls, session: PortalSession) -> "SessionView":
        expires_at = as_datetime(session.expires_at)
        return cls(session.id, session.topic_id, session.read_only, expires_at, MAX_FOR_TOKENS)


class PortalView(Model):
    """`session` is that of the token which asked. `logoUrl` is a path on the stack's own host."""

    name: str | None
    color: str | None
    logo_url: str | None
    frame_origins: tuple[str, ...]
    confirm_by_reply: bool
    session: SessionView | None


class PortalRoutes:
    def __init__(self, portal: PortalUseCases, settings: Settings) -> None:
        self._portal = portal
        self._settings = settings

    @route("POST", "/v1/topics/{topicId}/portal-sessions", status=201)
    def create_portal_session(self, caller: Caller, topic_id: str, body: NewSession) -> PortalLink:
        """Make a link with which a customer manages the endpoints of one topic."""
        session, token = self._portal.create_session(caller, topic_id, body)
        url = f"{self._settings.public_url}{PORTAL_ROOT}/{session.account_id}#token={token}"
        return PortalLink(session.id, url, token, as_datetime(session.expires_at))

    @route("DELETE", "/v1/topics/{topicId}/portal-sessions", status=204)
    def revoke_portal_sessions(self, caller: Caller, topic_id: str) -> None:
        """Revoke all of a topic's portal sessions, within 30 seconds."""
        self._portal.revoke_sessions(caller, topic_id, None)

    @route("DELETE", "/v1/topics/{topicId}/portal-sessions/{sessionId}", status=204)
    def revoke_portal_session(self, caller: Caller, topic_id: str, session_id: str) -> None:
        """Revoke one portal session, within 30 seconds. One that has ended already is no error."""
        self._portal.revoke_sessions(caller, topic_id, session_id)

    @route("GET", "/v1/portal", portal=True)
    def get_portal(self, caller: Caller) -> PortalView:
        """Get the portal's name, logo and colour, and the sites that may frame it."""
        return self._view(caller, self._portal.get_branding(caller))

    @route("PUT", "/v1/portal")
    def set_portal(self, caller: Caller, body: NewBranding) -> PortalView:
        """Replace the portal's name, logo and colour, and the sites that may frame it."""
        return self._view(caller, self._portal.set_branding(caller, body))

    def _view(self, caller: Caller, branding: Branding) -> PortalView:
        # Browsers cache the logo, so a new one needs a new URL.
        version = digest(branding.logo.image, digits=12) if branding.logo else None
        return PortalView(
            name=branding.name,
            color=branding.color,
            logo_url=version and f"{PORTAL_ROOT}/{caller.account.id}/logo?v={version}",
            frame_origins=branding.frame_origins,
            confirm_by_reply=caller.account.may_confirm_by_reply(self._settings),
            session=SessionView.of(caller.portal) if caller.portal else None,
        )
