"""The customer portal: the account's settings for it, and the sessions that let a customer in."""

import base64
import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from fanlog.client.session import Capability, route
from fanlog.records import Record, stated

_IMAGE_STARTS = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    # A byte order mark, an XML declaration and comments may come before the root element.
    "image/svg+xml": re.compile(rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<svg[\s>]", re.DOTALL),
}


class PortalSession(Record, frozen=True):
    """A customer's way in. No read returns `token` or `url` again, and either one is a credential."""

    session_id: str
    url: str
    token: str
    expires_at: datetime

    @property
    def id(self) -> str:
        return self.session_id

    def __repr__(self) -> str:
        return f"PortalSession(session_id={self.session_id!r}, expires_at={self.expires_at!r})"


class PortalAccess(Record, frozen=True):
    """What the portal token that made a call may reach."""

    session_id: str
    topic_id: str
    read_only: bool
    expires_at: datetime
    max_subscriptions: int


class Portal(Record, frozen=True):
    """`logo_url` is a path on the stack. `session` is None unless the caller has a portal token."""

    name: str | None = None
    color: str | None = None
    logo_url: str | None = None
    frame_origins: tuple[str, ...] = ()
    confirm_by_reply: bool = False
    session: PortalAccess | None = None


class Portals(Capability):
    def create_portal_session(
        self, topic_id: str, *, expires_in_seconds: int | None = None, read_only: bool = False
    ) -> PortalSession:
        """A link to this topic's portal, and its token. It lasts an hour by default, and 7 days at most."""
        body = stated(expiresInSeconds=expires_in_seconds, readOnly=read_only or None)
        # A repeat does no harm: nobody has the token of a session whose reply was lost.
        return self._session.call("POST", route("topics", topic_id, "portal-sessions"), PortalSession, body)

    def revoke_portal_sessions(self, topic_id: str, session_id: str | None = None) -> None:
        """Revoke one of the topic's sessions, or else all of them. It takes effect within 30 seconds."""
        only = () if session_id is None else (session_id,)
        self._session.delete(route("topics", topic_id, "portal-sessions", *only))

    def get_portal(self) -> Portal:
        return self._session.get(route("portal"), Portal)

    def get_portal_logo(self) -> bytes | None:
        """The logo's image, for example to pass to `set_portal` again."""
        path = self.get_portal().logo_url
        return None if path is None else self._session.get(path, bytes)

    def set_portal(
        self,
        *,
        name: str | None = None,
        color: str | None = None,
        logo: bytes | os.PathLike[str] | None = None,
        frame_origins: Sequence[str] | None = None,
    ) -> Portal:
        """Replace all the settings, so that one which is left out is cleared.

        `color` is `#rrggbb`. `logo` is a PNG, JPEG, WebP or SVG image, or its file. Only pages at
        `frame_origins`, such as `https://app.example.com`, may show the portal in a frame.
        """
        image = logo if logo is None or isinstance(logo, bytes) else Path(logo).read_bytes()
        body = stated(
            name=name,
            color=color,
            logo=None if image is None else _data_url(image),
            frameOrigins=frame_origins,
        )
        return self._session.call("PUT", route("portal"), Portal, body)


def _data_url(image: bytes) -> str:
    for media_type, start in _IMAGE_STARTS.items():
        if start.match(image):
            return f"data:{media_type};base64,{base64.b64encode(image).decode()}"
    raise ValueError("The logo must be a PNG, JPEG, WebP or SVG image")
