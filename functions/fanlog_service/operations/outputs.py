"""The stack's outputs, by which `fanlog admin` finds its resources."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

_DESCRIPTION = re.compile(r"(?P<key>\w+) of the Fanlog construct (?P<path>.+)")


class NotDeployed(Exception):
    pass


class SeveralConstructs(Exception):
    pass


class Outputs(NamedTuple):
    api_url: str
    key_id: str
    control_table: str
    messages_table: str
    receipts_table: str
    outbound_table: str
    parked_bucket: str
    fanout_function: str
    sequence_queue: str
    unsequenced_queue: str


def output_description(path: str, key: str) -> str | None:
    """CDK mangles the keys of a construct's outputs, so these say whose they are. The ready-made stack's
    construct has no path, and its outputs have plain keys."""
    return f"{key} of the Fanlog construct {path}" if path else None


def read_outputs(cloudformation: Any, stack: str, construct: str | None = None) -> Outputs:
    """`construct` is an id or a path within the stack. It is needed only where the stack has several."""
    (described,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
    found = _by_path(described.get("Outputs", ()))
    if not found:
        raise NotDeployed(
            f"the stack {stack} ({described['StackStatus']}) lacks the outputs of a Fanlog deployment"
        )
    wanted = (construct or "").strip().removeprefix(f"{stack}/").strip("/")
    if wanted in found:
        return found[wanted]
    paths = [path for path in found if not wanted or f"/{path}".lower().endswith(f"/{wanted}".lower())]
    if not paths:
        others = ", ".join(sorted(filter(None, found))) or "only the one that needs no --construct"
        raise NotDeployed(f"the stack {stack} has no Fanlog construct {wanted}; it has {others}")
    if len(paths) > 1:
        choices = ", ".join(sorted(paths))
        raise SeveralConstructs(
            f"the stack {stack} has several Fanlog constructs; give --construct: {choices}"
        )
    return found[paths[0]]


def _by_path(outputs: Any) -> dict[str, Outputs]:
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for output in outputs:
        said = _DESCRIPTION.fullmatch(output.get("Description", ""))
        path, key = (said["path"], said["key"]) if said else ("", output["OutputKey"])
        values[path][key.lower()] = output["OutputValue"]
    keys = [field.replace("_", "") for field in Outputs._fields]
    return {
        path: Outputs(*(each[key] for key in keys)) for path, each in values.items() if each.keys() >= {*keys}
    }
