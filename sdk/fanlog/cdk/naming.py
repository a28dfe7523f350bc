"""The name that keeps one deployment's queues, alarms and metrics apart from another's."""

import re

from aws_cdk import Stack, Token
from constructs import Construct, IConstruct

from fanlog.cdk.options import LONGEST_NAME, NAME_PATTERN, InvalidOption
from fanlog_service.ids import digest

# CDK leaves a construct with this id out of logical ids.
HIDDEN_ID = "Default"
_DIGITS = 8


def path_in_stack(construct: Construct, stack: Stack | None = None) -> list[str]:
    below = construct.node.scopes[len((stack or Stack.of(construct)).node.scopes) :]
    return [each.node.id for each in below if each.node.id != HIDDEN_ID]


def top_stack(construct: IConstruct) -> Stack:
    stack = Stack.of(construct)
    while stack.nested_stack_parent:
        stack = stack.nested_stack_parent
    return stack


def share_an_environment(one: IConstruct, other: IConstruct) -> bool:
    """Two stacks with no `env` may be meant for different accounts."""
    first, second = top_stack(one), top_stack(other)
    known = not (Token.is_unresolved(first.account) or Token.is_unresolved(first.region))
    return first.node.path == second.node.path or (known and first.environment == second.environment)


def default_name(construct: Construct) -> str:
    """A change to what this returns would replace the queues of every deployment that relies on it."""
    # CloudFormation chooses a nested stack's name, and only at deployment.
    stack = top_stack(construct)
    if Token.is_unresolved(stack.stack_name):
        raise InvalidOption("name: give one, since the stack's own is not known until deployment")
    parts = [stack.stack_name, *path_in_stack(construct, stack)]
    if len(parts) == 1 and len(parts[0]) <= LONGEST_NAME and re.match(NAME_PATTERN, parts[0]):
        return parts[0]
    # The digest tells the stack `a-b` with the id `c` from `a` with `b-c`, and from a stack `a-b-c`.
    readable = re.sub(r"[^A-Za-z0-9-]", "", "-".join(parts))[: LONGEST_NAME - _DIGITS - 1].rstrip("-")
    return f"{readable}-{digest('/'.join(parts), digits=_DIGITS)}"
