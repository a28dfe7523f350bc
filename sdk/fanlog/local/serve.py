"""The body of `fanlog dev`."""

import os
import shlex
import signal
import sys
import time

from fanlog.errors import FanlogError
from fanlog.local import LocalStack, LocalStackError

DEFAULT_PORT = 8470
DEFAULT_DATA = ".fanlog"
EXAMPLE_CUSTOMER = "example-customer"

_LINK_SECONDS = 7 * 24 * 3600
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(port: int = DEFAULT_PORT, data: str | os.PathLike[str] = DEFAULT_DATA, accounts: int = 1) -> int:
    """Serve until a signal says to stop, and return the exit status."""
    signals: list[int] = []
    # A signal only leaves a note, so that not even a second Ctrl-C can cut the saving short.
    previous = {each: signal.signal(each, lambda number, _: signals.append(number)) for each in _STOP_SIGNALS}
    try:
        with LocalStack(port, data, accounts) as stack:
            print(_greeting(stack), flush=True)
            while not signals:
                if not stack.running:
                    raise LocalStackError(f"ministack has died: see {stack.folder / 'ministack.log'}.")
                time.sleep(0.1)
    except LocalStackError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
    print("Stopped. The state is saved.", flush=True)
    return 0


def _greeting(stack: LocalStack) -> str:
    exports = (stack.folder / "env.sh").read_text()
    aws_config = shlex.quote(str(stack.folder / "aws-config"))
    return (
        f"Fanlog is running at {stack.url}\n\n{exports}\nConsole: {stack.url}/console\n"
        f"Portal of the topic {EXAMPLE_CUSTOMER}: {_portal_link(stack)}\n"
        f"For SNS's clients: AWS_CONFIG_FILE={aws_config} AWS_PROFILE=fanlog\n"
        f"Keys: {stack.folder / 'dev.json'}\nLogs: {stack.folder / 'fanlog.log'}\nCtrl-C saves and stops."
    )


def _portal_link(stack: LocalStack) -> str:
    client = stack.client()
    try:
        topic = client.find_topic(EXAMPLE_CUSTOMER) or client.create_topic(EXAMPLE_CUSTOMER)
        return client.create_portal_session(topic.id, expires_in_seconds=_LINK_SECONDS).url
    except FanlogError as error:
        # Such as a quota of topics that is used up, which is no reason not to start.
        return f"none. {error}"
