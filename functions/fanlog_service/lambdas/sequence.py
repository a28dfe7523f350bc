"""Appends standard topics' messages to their logs."""

from fanlog_service.fanout.sequencing import Sequencer
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform


def build(platform: Platform) -> Handler:
    return Sequencer(platform)


handler = LambdaHandler("sequence", build)
