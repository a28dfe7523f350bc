"""What the live stack tells its user: failures in fanlog.log, and the worst also through `logging`."""

import json
import logging
import traceback
from collections.abc import Callable
from datetime import datetime
from typing import TextIO

from fanlog.local.functions import Observer
from fanlog.local.streams import Parked

logger = logging.getLogger("fanlog.local")


class Report(Observer):
    def __init__(self, log: TextIO, keep_parked: Callable[[], None]) -> None:
        self.muted = False
        self._log = log
        self._keep_parked = keep_parked

    def failed(self, function: str, error: BaseException) -> None:
        if self.muted:
            return
        if isinstance(error, Parked):
            self._keep_parked()
            self._warn(
                f"`{function}` keeps failing: {error}. {self._log.name} shows why. "
                "They are kept in backlog.json beside it, and the next start on that folder tries them again."
            )
        else:
            trace = "".join(traceback.format_exception(error))
            self._write(level="ERROR", service=function, message="invocation failed", exception=trace)

    def went_back_to(self, moment: float) -> None:
        when = datetime.fromtimestamp(moment).astimezone().isoformat(" ", "seconds")
        self._warn(
            f"The local stack's emulator was stopped before it could save, so the data went back to {when}. "
            "Whatever was accepted after that is lost, and its offsets will be used again."
        )

    def _warn(self, message: str) -> None:
        self._write(level="WARNING", service="runtime", message=message)
        logger.warning(message)

    def _write(self, **line: str) -> None:
        self._log.write(json.dumps(line) + "\n")
