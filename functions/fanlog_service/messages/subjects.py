"""A message as a filter sees it."""

from fanlog_service.filtering.subject import Subject
from fanlog_service.messages.model import Message


def subject_of(message: Message) -> Subject:
    content = message.content
    return Subject(content.decoded_attributes(binary=False), None if content.binary else content.body)
