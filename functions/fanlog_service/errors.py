"""What a caller can be told, in whichever format its API uses. A message names the field and the cause."""

from collections.abc import Iterable, Mapping


class ApiError(Exception):
    status = 500
    code = "internalError"
    headers: Mapping[str, str] = {}


class Invalid(ApiError):
    status = 400
    code = "invalid"


class Unauthorized(ApiError):
    status = 401
    code = "unauthorized"


class UnknownKey(Unauthorized):
    """One that was never issued here, or has been revoked."""


class Forbidden(ApiError):
    status = 403
    code = "forbidden"


class NotFound(ApiError):
    """Absent, or not the caller's to see: the two must read the same."""

    status = 404
    code = "notFound"

    def __init__(self, thing: str, name: str | None = None) -> None:
        super().__init__(f"no such {thing}" if name is None else f"no such {thing}: {shown(name)}")


class MethodNotAllowed(ApiError):
    status = 405
    code = "methodNotAllowed"

    def __init__(self, method: str, allowed: Iterable[str]) -> None:
        super().__init__(f"this path does not take {method}")
        self.headers = {"allow": ", ".join(sorted(allowed))}


class Conflict(ApiError):
    status = 409
    code = "conflict"


class QuotaExceeded(Conflict):
    code = "quotaExceeded"


class TooLarge(ApiError):
    status = 413
    code = "tooLarge"


class Throttled(ApiError):
    """Nothing was written, so any call may be repeated."""

    status = 429
    code = "throttled"

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.headers = {"retry-after": str(retry_after)}


class Unavailable(ApiError):
    status = 503
    code = "unavailable"
    headers: Mapping[str, str] = {"retry-after": "1"}


def shown(text: str, limit: int = 100) -> str:
    """A caller's text, cut short and escaped for use in a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
