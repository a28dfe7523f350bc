"""Which replies opt a person out, or in again."""

import unicodedata
from typing import Literal

Keyword = Literal["stop", "start"]

# Twilio's words, the FCC's and those that AWS adds.
_STOP = (
    "stop",
    "stopall",
    "unsubscribe",
    "cancel",
    "end",
    "quit",
    "revoke",
    "optout",
    "arret",
    "remove",
    "td",
)
_START = ("start", "unstop", "yes")


def keyword_of(body: str, opt_out_type: str = "") -> Keyword | None:
    """`opt_out_type` is Twilio's own verdict, which also knows an account's custom words."""
    word = _folded(opt_out_type or body)
    return "stop" if word in _STOP else "start" if word in _START else None


def is_bare_yes(body: str) -> bool:
    return _folded(body) == "yes"


def _folded(text: str) -> str:
    """Without case, accents, spaces, punctuation or emoji."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
