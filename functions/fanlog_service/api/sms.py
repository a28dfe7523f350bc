from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.usecases.sms import AcceptedText, NewText, SmsUseCases


class SmsRoutes:
    def __init__(self, sms: SmsUseCases) -> None:
        self._sms = sms

    @route("POST", "/v1/sms", status=202)
    def send_sms(self, caller: Caller, body: NewText) -> AcceptedText:
        """Send a text, by the best of `routeIds`.

        The 202 comes after the durable write, and the outbound tells the rest. An `idempotencyKey` that was
        used in the last 24 hours gives the same outbound. One text too many to a number in an hour is a 429.
        """
        return self._sms.send(caller, body)
