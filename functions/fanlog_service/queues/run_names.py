"""The names of runs. A run is one series of attempts at one message, and its name says what began it.

| Name | Begun by |
|---|---|
| empty | The publish |
| `epoch<n>` | A seek |
| `job_…` | A replay, whose job it names |
| `redrive<round>_…` | A redrive or a recovery |
| `resend_…` | A resend |
| `test` | A test |

Two more name a state that stands for no run: `dropped`, and `asked_<run>` for an untried resend or redrive.
"""

import re
from random import Random
from typing import Literal

from fanlog_service.ids import digest, new_id

Cause = Literal["first", "redrive", "replay", "resend", "seek"]

FIRST = ""
TEST = "test"
# Apart from the first run, so that a drop cannot end a copy that did reach the queue.
DROPPED = "dropped"

# Apart from the run's own state, which an at-most-once delivery takes as its lock.
_ASKED = "asked_"
_CAUSES: dict[str, Cause] = {"redrive": "redrive", "job_": "replay", "resend_": "resend", "epoch": "seek"}
_REDRIVEN = re.compile(r"redrive(?P<round>\d+)_(?P<letter>.*)")


def new_resend(rng: Random) -> str:
    return new_id("resend", rng)


def is_replay_or_resend(run: str) -> bool:
    return run.startswith(("job_", "resend_"))


def cause_of(run: str) -> Cause:
    return next((cause for prefix, cause in _CAUSES.items() if run.startswith(prefix)), "first")


def asking_for(run: str) -> str:
    return _ASKED + run


def asked_for(name: str) -> str:
    """The run that a state of this name belongs to or stands for."""
    return name.removeprefix(_ASKED)


def in_round(round_: int, *letter: object) -> str:
    """Of the runs that have the same `letter`, an at-most-once subscription sends only one."""
    return f"redrive{round_}_{digest(*letter, digits=16)}"


def letter_of(run: str) -> str | None:
    redriven = _REDRIVEN.match(run)
    return redriven["letter"] if redriven else None


def sent_since(run: str, round_: int) -> bool:
    redriven = _REDRIVEN.match(run)
    return redriven is not None and int(redriven["round"]) >= round_
