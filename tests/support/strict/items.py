"""DynamoDB's rules for values and expressions. moto parses and evaluates the expressions."""

import re
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from functools import cache

from moto.core.exceptions import JsonRESTError
from moto.dynamodb.comparisons import get_filter_expression
from moto.dynamodb.models.dynamo_type import DynamoType, Item
from moto.dynamodb.parsing.executors import UpdateExpressionExecutor
from moto.dynamodb.parsing.expressions import UpdateExpressionParser
from moto.dynamodb.parsing.validators import UpdateExpressionValidator

from tests.support.strict.refusal import Refusal

MAX_ITEM_BYTES = 400 * 1024
MAX_EXPRESSION_BYTES = 4096
MAX_DEPTH = 32

_PLACEHOLDER = re.compile(r"[#:]\w+", re.ASCII)
_PLAIN_UPDATE = re.compile(r"SET ((?:#\w+ = :\w+, )*#\w+ = :\w+)(?: ADD ((?:#\w+ :\w+, )*#\w+ :\w+))?")
_PAIR = re.compile(r"(#\w+)[ =]+(:\w+)")
_parse_update = cache(UpdateExpressionParser.make)


def invalid(message):
    return Refusal("ValidationException", message)


def item_size(item):
    """The size that DynamoDB counts. Refuses a value that it cannot store."""
    return sum(text_size(name) + _value_size(value, 1) for name, value in item.items())


def text_size(text):
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise invalid("A string holds a lone surrogate") from None


def _value_size(typed, depth):
    if len(typed) != 1:
        raise invalid("An AttributeValue must have exactly one type")
    if depth > MAX_DEPTH:
        raise invalid("Nesting Levels have exceeded supported limits")
    ((kind, value),) = typed.items()
    match kind:
        case "S":
            return text_size(value)
        case "B":
            return len(value)
        case "N":
            return _number_size(value)
        case "L":
            return 3 + sum(1 + _value_size(each, depth + 1) for each in value)
        case "M":
            return 3 + sum(1 + text_size(name) + _value_size(each, depth + 1) for name, each in value.items())
        case "SS" | "NS" | "BS":
            if not value or len(set(value)) < len(value):
                raise invalid("A set may not be empty or hold duplicates")
            return sum(_value_size({kind[0]: each}, depth) for each in value)
    return 1


def _number_size(text):
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite():
        raise invalid(f"The parameter cannot be converted to a numeric value: {text}")
    digits = len("".join(map(str, number.as_tuple().digits)).strip("0"))
    if digits > 38 or (number and not -130 <= number.adjusted() <= 125):
        raise invalid(f"A number has more than 38 significant digits, or is out of range: {text}")
    return (digits + 1) // 2 + 1


def as_stored(item):
    """DynamoDB keeps a number's value and not its spelling: 5.0 comes back as 5."""
    return {name: _stored(value) for name, value in item.items()}


def _stored(typed):
    if "N" in typed and not typed["N"].isdigit():
        text = format(Decimal(typed["N"]), "f")
        return {"N": text.rstrip("0").removesuffix(".") if "." in text else text}
    if isinstance(typed.get("B"), str):
        return {"B": typed["B"].encode()}
    return typed


def check_expressions(params):
    expressions = [text for name, text in params.items() if name.endswith("Expression")]
    if not all(0 < text_size(text) <= MAX_EXPRESSION_BYTES for text in expressions):
        raise invalid(f"An expression is empty, or longer than {MAX_EXPRESSION_BYTES} bytes")
    used = set(_PLACEHOLDER.findall(" ".join(expressions)))
    given = set()
    for field in ("ExpressionAttributeNames", "ExpressionAttributeValues"):
        if params.get(field) == {}:
            raise invalid(f"{field} must not be empty")
        given.update(params.get(field, ()))
    if given - used:
        raise invalid(f"Names or values unused in expressions: {sorted(given - used)}")
    if used - given:
        raise invalid(f"Names or values used in expressions are not defined: {sorted(used - given)}")
    item_size(params.get("ExpressionAttributeValues", {}))


def predicate(params, field):
    """The condition or filter in `field`, as a function of an item or None."""
    if field not in params:
        return lambda item: True
    with _moto_refusals():
        parsed = get_filter_expression(
            params[field], params.get("ExpressionAttributeNames"), params.get("ExpressionAttributeValues")
        )
    return lambda item: bool(parsed.expr(item and _to_moto(item)))


def updated(item, params, moto_table):
    """A copy of the item after the update expression."""
    names = params.get("ExpressionAttributeNames", {})
    if (plain := _plainly_updated(item, params)) is not None:
        return plain
    result = _to_moto(item)
    with _moto_refusals():
        tree = UpdateExpressionValidator(
            _parse_update(params["UpdateExpression"]),
            expression_attribute_names=names,
            expression_attribute_values=params.get("ExpressionAttributeValues", {}),
            item=result,
            table=moto_table,
        ).validate()
        tree.normalize()
        UpdateExpressionExecutor(tree, result, names).execute()
    return {name: _from_moto(value) for name, value in result.attrs.items()}


def _plainly_updated(item, params):
    """The one form that the service writes, since moto takes milliseconds over it. None for any other."""
    if not (parsed := _PLAIN_UPDATE.fullmatch(params["UpdateExpression"])):
        return None
    names, values = params["ExpressionAttributeNames"], params["ExpressionAttributeValues"]
    assigned, added = (
        [(names[n], values[v]) for n, v in _PAIR.findall(part or "")] for part in parsed.groups()
    )
    changed = [name for name, _ in assigned + added]
    if len(set(changed)) < len(changed) or {"pk", "sk"}.intersection(changed):
        return None
    result = item | dict(assigned)
    for name, value in added:
        old = item.get(name, {"N": "0"})
        if "N" not in old or "N" not in value:
            return None
        result[name] = {"N": str(Decimal(old["N"]) + Decimal(value["N"]))}
    return result


def projected(item, params):
    if "ProjectionExpression" not in params:
        return item
    names = params.get("ExpressionAttributeNames", {})
    wanted = {names.get(name.strip(), name.strip()) for name in params["ProjectionExpression"].split(",")}
    return {name: value for name, value in item.items() if name in wanted}


@contextmanager
def _moto_refusals():
    try:
        yield
    except (JsonRESTError, ValueError) as error:
        raise invalid(getattr(error, "exception_msg", None) or str(error)) from error


def _to_moto(item):
    # Not through its constructor, which keeps every instance and has a size limit of its own.
    result = object.__new__(Item)
    result.attrs = {
        name: DynamoType({kind: list(value) if isinstance(value, list) else value})
        for name, typed in item.items()
        for kind, value in typed.items()
    }
    return result


def _from_moto(typed):
    if typed.type == "L":
        return {"L": [_from_moto(each) for each in typed.value]}
    if typed.type == "M":
        return {"M": {name: _from_moto(each) for name, each in typed.value.items()}}
    return {typed.type: str(typed.value) if typed.type == "N" else typed.value}
