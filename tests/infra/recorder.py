"""A pytest plugin that records what each function asks of AWS and of its settings: `-p tests.infra.recorder`.

Each process writes its own file, so it works under xdist. `make test` records and `make infra` reads.
"""

import json
import os
import re
from collections import UserDict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

FOLDER = Path(os.environ.get("FANLOG_RECORDING") or Path(__file__).parents[2] / "build" / "recording")
START, SETTING, ALERT = "start", "setting", "alert"

_TRANSACTED = {"Put": "PutItem", "Update": "UpdateItem", "Delete": "DeleteItem", "Get": "GetItem"}
_LOCAL_PREFIX = "fanlog-"


class Use(NamedTuple):
    function: str
    action: str
    """As IAM names it, or `START`, `SETTING` or `ALERT`."""
    target: str
    """Such as `table/jobs/index/lookup`, `queue/sub_1` or `key`; or a setting's or a metric's name."""


def recorded():
    return {Use(*use) for file in FOLDER.glob("*.json") for use in json.loads(file.read_text())}


def needs(service, operation, params):
    """The (action, target) pairs that IAM asks about before it lets one call through."""
    if service == "dynamodb":
        return _table_needs(operation, params)
    if service == "sqs":
        name = params.get("QueueName") or params.get("QueueUrl", "").rpartition("/")[2]
        ours = re.sub(r"sub_\w+", "sub_1", name.removeprefix(_LOCAL_PREFIX))
        queue = f"queue/{ours}" if name.startswith(_LOCAL_PREFIX) else "subscriber-queue" if name else "*"
        tagging = [("sqs:TagQueue", queue)] if operation == "CreateQueue" and params.get("tags") else []
        return [(f"sqs:{operation.removesuffix('Batch')}", queue), *tagging]
    if operation == "Invoke":
        return [("lambda:InvokeFunction", f"function/{params['FunctionName'].rpartition(_LOCAL_PREFIX)[2]}")]
    if service == "lambda":
        tagging = [("lambda:TagResource", "mapping")] if params.get("Tags") else []
        return [(f"lambda:{operation}", "mapping" if "UUID" in params else "*"), *tagging]
    return [(f"{service}:{operation}", "key" if service == "kms" else "*")]


def _table_needs(operation, params):
    if "TransactItems" in params:
        parts = [part for item in params["TransactItems"] for part in item.items()]
        pairs = [(_TRANSACTED.get(kind, "ConditionCheckItem"), part["TableName"]) for kind, part in parts]
    elif "RequestItems" in params:
        pairs = [(operation, table) for table in params["RequestItems"]]
    else:
        pairs = [(operation, params["TableName"] + (f"/index/{i}" if (i := params.get("IndexName")) else ""))]
    return [(f"dynamodb:{action}", f"table/{table.removeprefix(_LOCAL_PREFIX)}") for action, table in pairs]


class _WatchedEnviron(UserDict):
    def __init__(self, environ, note):
        self.data = environ
        self._note = note

    def __getitem__(self, name):
        self._note(SETTING, name)
        return self.data[name]

    def get(self, name, default=None):
        self._note(SETTING, name)
        return self.data.get(name, default)


def _watched_platform(runtime, uses, function):
    from fanlog_service.aws.clients import Clients
    from fanlog_service.settings import Settings

    platform = runtime.platform(function)
    if function in runtime.functions._builders:
        return platform  # A test's stand-in says nothing about the real function.

    def note(action, target):
        uses.add(Use(function, action, target))

    def note_call(params, model, **_):
        for need in needs(model.service_model.service_name, model.name, params):
            note(*need)

    def alert(name, amount=1, raise_alert=platform.telemetry.alert):
        note(ALERT, name)
        raise_alert(name, amount)

    def client(service, region):
        made = runtime.client(function, service, region)
        made.meta.events.register("before-parameter-build", note_call, "recorder")
        return made

    note(START, "")
    platform.telemetry.alert = alert
    return replace(
        platform, settings=Settings(_WatchedEnviron(runtime.environ, note)), clients=Clients(client)
    )


@pytest.fixture(scope="session", autouse=True)
def _record_uses():
    from tests.support import stack

    uses = set()

    class WatchedRuntime(stack.Runtime):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.functions._platform = partial(_watched_platform, self, uses)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stack, "Runtime", WatchedRuntime)
        yield
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{os.getpid()}.json").write_text(json.dumps(sorted(uses), indent=0))
