"""Everything the client raises. Catch `FanlogError` for all of it, or a subclass for one cause."""


class FanlogError(Exception):
    """The base of every error that Fanlog raises."""

    may_have_applied = False
    """True when the service might have carried the call out, so that repeating it could do it twice."""


class NotConfigured(FanlogError):
    """No usable URL and access key were found."""


class Unreachable(FanlogError):
    """No connection was made, so nothing was sent."""


class NoReply(FanlogError):
    """The request may have been sent, and no reply came."""

    may_have_applied = True


class UnexpectedReply(FanlogError):
    """Something answered, but not as Fanlog does."""

    may_have_applied = True


class StorageError(FanlogError):
    """An embedded Broker's file cannot be opened, read or written."""


class JobFailed(FanlogError):
    """A job that was waited for failed, or was cancelled."""


class JobStillRunning(FanlogError):
    """A wait ran out. The job itself carries on."""


class NoAttemptYet(FanlogError):
    """A wait for a test's result ran out. The test may still be sent."""


class BadFile(FanlogError):
    """The file cannot be read as messages. The text names the line and the cause."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"Line {line}: {cause}")


class ApiError(FanlogError):
    """The service answered with an error status."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(status, code, message, request_id, retry_after)
        self.status = status
        self.code = code
        self.message = message
        self.request_id = request_id
        self.retry_after = retry_after

    def __str__(self) -> str:
        request = f", request {self.request_id}" if self.request_id else ""
        return f"{self.message} ({self.status} {self.code}{request})"


class Invalid(ApiError):
    """400: the message names the field and the cause."""


class Unauthenticated(ApiError):
    """401: the key or the signature was refused."""


class Forbidden(ApiError):
    """403: the resource is visible and the action is not allowed."""


class NotFound(ApiError):
    """404: absent, or not this account's to see."""


class Conflict(ApiError):
    """409: it exists with other settings, or a lease has passed on."""


class TooLarge(ApiError):
    """413: the call holds too many bytes."""


class Throttled(ApiError):
    """429: nothing was done, and the call can be repeated after `retry_after`."""


class ServerError(ApiError):
    """5xx: the service failed, before or after doing the work."""

    may_have_applied = True


def error_for(status: int) -> type[ApiError]:
    named = {
        400: Invalid,
        401: Unauthenticated,
        403: Forbidden,
        404: NotFound,
        409: Conflict,
        413: TooLarge,
        429: Throttled,
    }
    return ServerError if status >= 500 else named.get(status, ApiError)
