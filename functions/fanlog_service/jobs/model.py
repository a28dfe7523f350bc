"""A job carries a task: the state of one kind of work. Each slice returns the task that the next resumes."""

from typing import ClassVar, Literal, NamedTuple

from msgspec import Raw, Struct

JobStatus = Literal["running", "done", "failed", "cancelled"]


class Task(Struct, frozen=True):
    kind: ClassVar[str]
    """Stored with the job, so it never changes."""


class Job(Struct, frozen=True):
    id: str
    kind: str
    task: Raw
    created_at: float
    account_id: str | None = None
    """Who may watch and cancel it. The service's own jobs belong to nobody."""
    status: JobStatus = "running"
    processed: int = 0
    skipped: int = 0
    error: str | None = None
    failures: int = 0
    """Slices in a row that raised."""
    session_id: str | None = None
    """The portal session that asked for it, and may watch it too."""


class Step(NamedTuple):
    """What a slice did. A slice may run twice, so all that it does must bear repeating."""

    resume: Task | None = None
    """None when the work is done."""
    processed: int = 0
    skipped: int = 0
    wait_seconds: float = 0
    """The sweeper wakes a waiting job, so on AWS a wait ends up to a minute late."""


class JobFailed(Exception):
    """The work can never finish, and the message tells its owner why. Any other exception is retried."""
