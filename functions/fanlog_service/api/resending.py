from msgspec import field

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.log.model import Moment
from fanlog_service.usecases.recovery import Failures
from fanlog_service.usecases.resending import NewTest, ResendUseCases
from fanlog_service.web.model import Model


class SentTest(Model):
    message_id: str


class Since(Model):
    since: Moment = field(name="from")


class ResendRoutes:
    def __init__(self, resending: ResendUseCases) -> None:
        self._resending = resending

    @route("POST", "/v1/subscriptions/{subscriptionId}/test", status=202, portal=True)
    def send_test(self, caller: Caller, subscription_id: str, body: NewTest) -> SentTest:
        """Make one signed attempt with `test: true`, even while the subscription is paused.

        It is among the attempts, and not in the log. No filter applies to it.
        """
        return SentTest(self._resending.send_test(caller, subscription_id, body))

    @route("POST", "/v1/subscriptions/{subscriptionId}/messages/{messageId}/resend", status=202, portal=True)
    def resend(self, caller: Caller, subscription_id: str, message_id: str) -> None:
        """Queue one message now, with a fresh retry schedule, and remove its dead letter.

        It keeps its `webhook-id` unless it had been delivered. On a FIFO topic it goes to the back.
        """
        self._resending.resend(caller, subscription_id, message_id)

    @route("GET", "/v1/subscriptions/{subscriptionId}/failures", portal=True)
    def count_failures(self, caller: Caller, subscription_id: str, query: Since) -> Failures:
        """Count what `recover` would send."""
        return self._resending.get_failures(caller, subscription_id, query.since.timestamp())

    @route("POST", "/v1/subscriptions/{subscriptionId}/recover", status=202, portal=True)
    def recover(self, caller: Caller, subscription_id: str, body: Since) -> JobStarted:
        """Send again all that has failed since a time: dead letters, and messages that wait for a retry.

        On a FIFO topic a retry keeps its place, and is made within half an hour.
        """
        return JobStarted(self._resending.recover(caller, subscription_id, body.since.timestamp()))
