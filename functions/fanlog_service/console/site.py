"""Serves the files of the console and the portal. They are read once, so no request names a path on disk."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path, PurePosixPath

from fanlog_service.invocation import Event
from fanlog_service.web.response import Response, for_gateway

ROOT = "/console"
PORTAL_ROOT = "/portal"
STATIC = Path(__file__).with_name("static")

_PAGE = "index.html"
_PORTAL_PAGE = "portal.html"
_NOT_FRAMED = "frame-ancestors 'none'"
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    # Should a script fail, the browser still will not submit the sign-in form.
    "form-action 'none'",
    _NOT_FRAMED,
    # With no policy allowed, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
}
_FOREVER = {**_HEADERS, "cache-control": "public, max-age=31536000, immutable"}
TO_CONSOLE = Response(308, headers={"location": ROOT})
_NOT_FOUND = Response(404, f"No such file. The console is at {ROOT}.", headers=_HEADERS)


class Site:
    """The page is never cached. The rest is cached for good, under a path that changes with any file,
    so a visit costs one invocation and an upgrade never mixes old modules with new."""

    def __init__(self, files: Mapping[str, str]) -> None:
        assets = f"{ROOT}/{sha256(repr(sorted(files.items())).encode()).hexdigest()[:12]}"
        self._replies = {
            f"{assets}/{name}": Response(200, text, _content_type(name), _FOREVER)
            for name, text in files.items()
            if not name.endswith(".html")
        }
        self._pages = {
            name: Response(200, text.replace("{assets}", assets), _content_type(name), _HEADERS)
            for name, text in files.items()
            if name.endswith(".html")
        }
        self._replies[ROOT] = self._pages[_PAGE]
        self._replies[f"{ROOT}/"] = TO_CONSOLE

    def portal_page(self, frame_origins: Sequence[str]) -> Response:
        framing = f"frame-ancestors {' '.join(frame_origins)}" if frame_origins else _NOT_FRAMED
        policy = "; ".join(framing if directive == _NOT_FRAMED else directive for directive in _POLICY)
        return self._pages[_PORTAL_PAGE]._replace(headers={**_HEADERS, "content-security-policy": policy})

    def __call__(self, event: Event) -> Event:
        reply = self._replies.get(event["rawPath"], _NOT_FOUND)
        return for_gateway(reply, event["requestContext"].get("requestId", ""))


def read_files() -> dict[str, str]:
    paths = (path for path in STATIC.rglob("*") if path.suffix in _CONTENT_TYPES)
    return {path.relative_to(STATIC).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _content_type(name: str) -> str:
    return f"{_CONTENT_TYPES[PurePosixPath(name).suffix]}; charset=utf-8"
