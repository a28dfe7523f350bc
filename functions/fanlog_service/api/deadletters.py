from datetime import datetime
from functools import partial

from msgspec import UNSET, UnsetType

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.subscriptions.model import Protocol
from fanlog_service.usecases.deadletters import DeadLetterUseCases, LetterInfo, QueueSummary
from fanlog_service.usecases.subscription_requests import RedriveRequest
from fanlog_service.web.model import Id, Model, SearchText
from fanlog_service.web.paging import Count, CountQuery, Order, PageQuery, count, paginate, scope_of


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


class Subscriber(Model):
    external_id: str | None
    protocol: Protocol
    endpoint: str | None


class DeadLetterView(MessageView, kw_only=True):
    """`topicName` and `subscription` come with `expand`. Each is null if it is gone."""

    dead_letter_id: str
    subscription_id: str
    reason: str
    attempts: int
    last_error: str | None
    dead_lettered_at: datetime
    topic_name: str | UnsetType | None = UNSET
    subscription: Subscriber | UnsetType | None = UNSET

    @classmethod
    def of(cls, caller: Caller, info: LetterInfo) -> "DeadLetterView":
        letter = info.letter
        view = cls(
            dead_letter_id=letter.id,
            subscription_id=letter.subscription_id,
            reason=letter.reason,
            attempts=letter.attempts,
            last_error=letter.last_error,
            dead_lettered_at=as_datetime(letter.dead_lettered_at),
            **message_fields(letter.delivery.message),
        )
        if info.origin:
            view.topic_name, s = info.origin
            label = s.external_id if s and not caller.portal else None
            view.subscription = Subscriber(label, s.protocol, s.endpoint) if s else None
        return view


class DeadLetterQuery(PageQuery):
    subscription_id: Id | None = None
    message_id: Id | None = None
    search: SearchText = ""
    order: Order = "oldest"
    expand: bool = False


class DeadLetterCountQuery(CountQuery):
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
        """List dead letters, each subscription's in the order of publishing, or its reverse.

        Those of FIFO topics count as older than the rest. `expand` holds a page to 25.

        `search` is the start of a `clientRef`, or of a subscription's name, host or URL, or a topic's whole
        name, in any case. It reads the queue, 2,000 letters to a page, so a page may be empty. So does
        `messageId`, if it names a FIFO message that is no longer stored. A portal token may not `search`.
        """
        newest = query.order == "newest"
        listing = self._dead_letters.list_letters(
            caller, name, query.subscription_id, query.message_id, newest_first=newest
        )
        if search := query.search.strip():
            listing = self._dead_letters.find_among(caller, listing, search)
        scope = scope_of(f"dead letters {name} {query.subscription_id}", query.message_id, search, newest)
        expand = partial(self._dead_letters.read_origins, caller) if query.expand else None
        view = partial(DeadLetterView.of, caller)
        return DeadLetterPage(*paginate(query, caller.tokens, scope, listing, view, expand))

    @route("GET", "/v1/dlqs/{name}/count", portal=True)
    def count_dead_letters(self, caller: Caller, name: str, query: DeadLetterCountQuery) -> Count:
        """Count the dead letters that wait, up to 2,000 in a call."""
        listing = self._dead_letters.list_letters(caller, name, query.subscription_id)
        return count(query, caller.tokens, f"dead letters {name} {query.subscription_id}", listing)

    @route("POST", "/v1/dlqs/{name}/redrive", status=202, portal=True)
    def redrive(self, caller: Caller, name: str, body: RedriveRequest) -> JobStarted:
        """Send dead letters back to their subscriptions, each with a fresh retry schedule."""
        return JobStarted(self._dead_letters.redrive(caller, name, body))

    @route("DELETE", "/v1/dlqs/{name}/messages/{deadLetterId}", status=204)
    def delete_dead_letter(self, caller: Caller, name: str, dead_letter_id: str) -> None:
        """Delete a dead letter for good."""
        self._dead_letters.delete(caller, name, dead_letter_id)
