"""The portal's page and logo. They differ by account, so the console's function, which reads no table, cannot
serve them. It serves the portal's scripts and styles."""

from functools import cached_property

from fanlog_service.accounts.branding import BrandingStore
from fanlog_service.api.route import route
from fanlog_service.console.site import PORTAL_ROOT, Site, read_files
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.web.response import Response

_LOGO_HEADERS = {
    # An SVG may hold scripts, which must not run on the origin where the console keeps its key.
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox",
    "content-disposition": "attachment",
    "cache-control": "public, max-age=86400",
}


class PortalPageRoutes:
    """An account that does not exist looks like one that has chosen nothing."""

    def __init__(self, platform: Platform) -> None:
        self._branding = BrandingStore(platform)

    @route("GET", PORTAL_ROOT + "/{accountId}", access="public")
    def get_portal_page(self, account_id: str) -> Response:
        return self._site.portal_page(self._branding.get(account_id).frame_origins)

    @route("GET", PORTAL_ROOT + "/{accountId}/logo", access="public")
    def get_portal_logo(self, account_id: str) -> Response:
        logo = self._branding.get(account_id).logo
        if logo is None:
            raise NotFound("logo")
        return Response(200, logo.image, logo.content_type, _LOGO_HEADERS)

    @cached_property
    def _site(self) -> Site:
        return Site(read_files())
