"""Findings of cdk-nag that are accepted, each where it arises and with its reason.

They are only notes on the constructs, so an app that does not run cdk-nag need not install it.
"""

from aws_cdk import Acknowledgment, Stack, Validations
from constructs import Construct


def accept(construct: Construct, rule: str, reason: str) -> None:
    Validations.of(construct).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def accept_wildcard(role: Construct, resource: str, reason: str) -> None:
    """Accept one resource of one role. A finding spells it with each reference in angle brackets."""
    resolved = Stack.of(role).resolve(resource)
    parts = [resolved] if isinstance(resolved, str) else resolved["Fn::Join"][1]
    spelled = (p if isinstance(p, str) else f"<{p.get('Ref') or '.'.join(p['Fn::GetAtt'])}>" for p in parts)
    accept(role, f"IAM5[Resource::{''.join(spelled)}]", reason)
