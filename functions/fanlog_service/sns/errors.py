"""SNS's error codes."""

from fanlog_service import errors
from fanlog_service.errors import ApiError


class SnsError(ApiError):
    """For a code that none of the service's own errors stands for."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status


# The first that fits. Not the model's `Throttled`, which botocore's standard mode would not retry.
_CODES: list[tuple[type[ApiError], str, int]] = [
    (errors.NotFound, "NotFound", 404),
    (errors.Unauthorized, "SignatureDoesNotMatch", 403),
    (errors.Forbidden, "AuthorizationError", 403),
    (errors.Throttled, "Throttling", 429),
    (errors.MethodNotAllowed, "InvalidAction", 405),
    (errors.Invalid, "InvalidParameter", 400),
    (errors.Conflict, "InvalidParameter", 400),
    (errors.TooLarge, "InvalidParameter", 400),
]


def translated(error: ApiError) -> SnsError:
    if isinstance(error, SnsError):
        return error
    found = ((code, status) for kind, code, status in _CODES if isinstance(error, kind))
    code, status = next(found, ("InternalError", 500))
    return SnsError(code, str(error), status)
