"""What one publish call may hold."""

from base64 import b64decode
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from fanlog_service.clock import MINUTE
from fanlog_service.errors import Invalid, TooLarge
from fanlog_service.messages.model import Content, Draft
from fanlog_service.web.model import Model

MAX_MESSAGES = 10
MAX_BYTES = 262_144
DEDUPLICATION_SECONDS = 10 * MINUTE


class Batch(Model):
    messages: Annotated[list[Draft], Meta(min_length=1, max_length=MAX_MESSAGES)]


def check_draft(draft: Draft, fifo: bool, field: str = "") -> None:
    """`field` locates the draft in its request, as in `messages[3].`."""
    if fifo and draft.group_id is None:
        raise Invalid(f"{field}groupId: a FIFO topic needs one")
    if not fifo and draft.group_id is not None:
        raise Invalid(f"{field}groupId: only a FIFO topic takes one")
    if not fifo and draft.deduplication_id is not None:
        raise Invalid(f"{field}deduplicationId: only a FIFO topic takes one")
    if draft.body_encoding:
        try:
            b64decode(draft.body, validate=True)
        except ValueError as error:
            raise Invalid(f"{field}body: it is not valid base64 ({error})") from None


def check_size(contents: Sequence[Content]) -> None:
    size = sum(content.size for content in contents)
    if size > MAX_BYTES:
        raise TooLarge(
            f"body, subject and attributes come to {size:,} bytes; the limit for one call is {MAX_BYTES:,}"
        )
