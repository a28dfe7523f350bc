from datetime import datetime

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.deadletters.store import DeadLetter
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.usecases.deadletters import DeadLetterUseCases, QueueSummary, RedriveRequest
from fanlog_service.web.model import Id, Model
from fanlog_service.web.paging import PageQuery, paginate


class DlqView(Model):
    """With `waitingCapped`, counting stopped early and more than `waiting` may wait."""

    name: str
    empty: bool
    waiting: int
    waiting_capped: bool

    @classmethod
    def of(cls, queue: QueueSummary) -> "DlqView":
        return cls(queue.name, queue.empty, queue.waiting.letters, queue.waiting.capped)


class DlqPage(Model):
    dlqs: list[DlqView]
    next_page_token: str | None


class DeadLetterView(MessageView, kw_only=True):
    dead_letter_id: str
    subscription_id: str
    reason: str
    attempts: int
    last_error: str | None
    dead_lettered_at: datetime

    @classmethod
    def of(cls, letter: DeadLetter) -> "DeadLetterView":
        return cls(
            dead_letter_id=letter.id,
            subscription_id=letter.subscription_id,
            reason=letter.reason,
            attempts=letter.attempts,
            last_error=letter.last_error,
            dead_lettered_at=as_datetime(letter.dead_lettered_at),
            **message_fields(letter.delivery.message),
        )


class DeadLetterQuery(PageQuery):
    subscription_id: Id | None = None


class DeadLetterPage(Model):
    messages: list[DeadLetterView]
    next_page_token: str | None


class DeadLetterRoutes:
    def __init__(self, dead_letters: DeadLetterUseCases) -> None:
        self._dead_letters = dead_letters

    @route("GET", "/v1/dlqs")
    def list_dlqs(self, caller: Caller, query: PageQuery) -> DlqPage:
        """List the account's dead-letter queues."""
        listing = self._dead_letters.list_queues(caller)
        return DlqPage(*paginate(query, caller.tokens, "dlqs", listing, DlqView.of))

    @route("GET", "/v1/dlqs/{name}/messages", portal=True)
    def list_dead_letters(self, caller: Caller, name: str, query: DeadLetterQuery) -> DeadLetterPage:
        """List dead letters, each subscription's in the order of publishing."""
        listing = self._dead_letters.list_letters(caller, name, query.subscription_id)
        scope = f"dead letters {name} {query.subscription_id}"
        return DeadLetterPage(*paginate(query, caller.tokens, scope, listing, DeadLetterView.of))

    @route("POST", "/v1/dlqs/{name}/redrive", status=202, portal=True)
    def redrive(self, caller: Caller, name: str, body: RedriveRequest) -> JobStarted:
        """Send dead letters back to their subscriptions, each with a fresh retry schedule."""
        return JobStarted(self._dead_letters.redrive(caller, name, body))

    @route("DELETE", "/v1/dlqs/{name}/messages/{deadLetterId}", status=204)
    def delete_dead_letter(self, caller: Caller, name: str, dead_letter_id: str) -> None:
        """Delete a dead letter for good."""
        self._dead_letters.delete(caller, name, dead_letter_id)
