"""The child process: ministack, which ends with its parent. Its argument, if any, is the state's folder."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any


def main() -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # ministack files a queue under a URL that holds its own port, and the port changes at every start.
    sqs: Any = import_module("ministack.services.sqs")
    sqs.DEFAULT_PORT = "0"
    # By the time it is stopped, the only requests still open are long polls that nobody waits for.
    import_module("hypercorn.config").Config.graceful_timeout = 0.1
    # The argument is taken away, because ministack parses the command line too.
    with _persisting(Path(sys.argv.pop())) if sys.argv[1:] else nullcontext():
        import_module("ministack.app").main()


@contextmanager
def _persisting(folder: Path) -> Iterator[None]:
    from fanlog.local.persistence import Persistence
    from fanlog.local.snapshots import UNREADABLE, Snapshots

    persistence = Persistence(Snapshots(folder))
    try:
        persistence.open()
    except Exception:
        traceback.print_exc()
        sys.exit(UNREADABLE)
    try:
        yield
    finally:
        # The parent may die while it waits for this save, and that must not cut it short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        persistence.close()


def _stop_with_parent() -> None:
    # Nothing is ever written: the read returns when the parent's end closes, however the parent died.
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
