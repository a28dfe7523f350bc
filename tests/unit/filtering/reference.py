"""The filter language, written as plainly as it can be. It shares only the reading of a message."""

import ipaddress
import operator
import re

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.values import Constant, as_value

COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def reference_matches(policy, scope, subject):
    fields = subject.fields(scope, Budget())
    return fields is not None and _holds(policy, "", fields.values)


def _holds(node, path, values):
    def member(key, child):
        if key == "$or":
            return any(_holds(branch, path, values) for branch in child)
        if isinstance(child, dict):
            return _holds(child, f"{path}.{key}", values)
        if f"{path}.{key}" not in values:
            return {"exists": False} in child
        return any(_accepts(entry, value) for entry in child for value in values[f"{path}.{key}"])

    return all(member(key, child) for key, child in node.items())


def _accepts(entry, value):
    if not isinstance(entry, dict):
        return as_value(entry) == value
    ((name, operand),) = entry.items()
    match name, value:
        case "exists", _:
            return operand and value not in ("", Constant.NULL)
        case "anything-but", _ if isinstance(operand, dict):
            ((name, texts),) = operand.items()
            return not any(_accepts({name: text}, value) for text in _listed(texts))
        case "anything-but", _:
            return value not in _listed(operand)
        case "numeric", int() | float():
            pairs = zip(operand[::2], operand[1::2], strict=True)
            return all(COMPARISONS[sign](value, bound) for sign, bound in pairs)
        case "prefix", str():
            return value.startswith(operand)
        case "suffix", str():
            return value.endswith(operand)
        case "equals-ignore-case", str():
            return value.lower() == operand.lower()
        case "wildcard", str():
            return bool(re.fullmatch(".*".join(map(re.escape, operand.split("*"))), value, re.DOTALL))
        case "cidr", str():
            try:
                return ipaddress.ip_address(value) in ipaddress.ip_network(operand)
            except ValueError:
                return False
    return False


def _listed(operand):
    return operand if isinstance(operand, list) else [operand]
