"""What people say, by a reply or through their carrier: it is kept, and changes the suppression list."""

from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from fanlog_service import phones
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.ids import digest
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.receipt import Reply
from fanlog_service.receipts.stores.inbound import Inbound, InboundStore
from fanlog_service.suppressions.keywords import Keyword, is_bare_yes, keyword_of
from fanlog_service.suppressions.model import Suppression, started, suppressed
from fanlog_service.suppressions.store import SuppressionStore
from fanlog_service.topology import OUTBOUND_TABLE
from fanlog_service.web.model import Model

LONGEST_SHORT_CODE = 8


class InboundText(Model):
    """The body of a message on an inbound topic. `part` and `parts` come only with a piece of a long text."""

    route_id: str
    provider_ref: str
    sender: str = field(name="from")
    to: str
    body: str
    keyword: Keyword | None
    part: int | UnsetType = UNSET
    parts: int | UnsetType = UNSET

    @classmethod
    def of(cls, inbound: Inbound) -> "InboundText":
        reply = inbound.reply
        part, parts = reply.part or (UNSET, UNSET)
        return cls(
            inbound.route_id,
            reply.reference,
            reply.sender,
            reply.to,
            reply.body,
            inbound.keyword,
            part,
            parts,
        )


class PublishInbound(Task, frozen=True):
    kind = "publishInbound"
    inbound_id: str
    topic_id: str


class RecordOptOut(Task, frozen=True):
    """A carrier's refusal of a submit comes only once, so a job takes over if the list cannot be written."""

    kind = "recordOptOut"
    account_id: str
    route_id: str
    recipient: str
    at: float
    reference: str


class InboundRecorder:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._table = platform.table(OUTBOUND_TABLE)
        self._inbound = InboundStore(platform)
        self._suppressions = SuppressionStore(platform)
        self._jobs = JobStore(platform)

    def record_reply(self, route: CarrierRoute, reply: Reply, at: float) -> None:
        """One transaction keeps the text, applies its keyword and starts the job that publishes it. So each
        of a provider's references acts once."""
        # The last part of a long text may be the one word "end".
        keyword = None if reply.part else keyword_of(reply.body, reply.opt_out_type)
        inbound_id = f"inb_{digest(route.account_id, route.provider, reply.reference, digits=24)}"
        shown = replace(reply, sender=_with_plus(reply.sender), to=_with_plus(reply.to))
        writes = [self._inbound.adding(Inbound(inbound_id, route.account_id, route.id, at, shown, keyword))]
        if topic_id := route.settings.inbound_topic_id:
            writes.append(self._jobs.starting(PublishInbound(inbound_id, topic_id)))
        if keyword and (number := phones.canonical(reply.sender)):

            def change(old: Suppression | None) -> Suppression:
                if keyword == "stop":
                    return suppressed(old, Suppression(number, "keyword", at, at, route.id))
                return started(old, number, at, bare_yes=is_bare_yes(reply.body))

            self._suppressions.change(route.account_id, number, change, *writes)
        else:
            self._table.try_write(*writes)
        self._telemetry.count("InboundTexts")

    def record_opt_out(self, route: CarrierRoute, recipient: str, at: float, reference: str) -> None:
        """A carrier refused a text for this reason. `at` is when that text was submitted, if we know, so
        that a START which has come since then stands."""
        task = RecordOptOut(route.account_id, route.id, recipient, at, reference)
        try:
            self.apply_opt_out(task)
        except AWS_FAILURES:
            self._jobs.start(task)

    def apply_opt_out(self, task: RecordOptOut, job: Job | None = None) -> Step:
        if number := phones.canonical(task.recipient):
            entry = Suppression(number, "carrier", task.at, task.at, task.route_id)
            once = self._suppressions.once(digest(task.route_id, task.reference, number))
            self._suppressions.change(task.account_id, number, lambda old: suppressed(old, entry), once)
        return Step()


def _with_plus(number: str) -> str:
    """Vonage leaves it out."""
    return f"+{number}" if number.isdecimal() and len(number) > LONGEST_SHORT_CODE else number
