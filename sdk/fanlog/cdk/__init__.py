"""Fanlog as a CDK construct: `Fanlog(stack, "Events")`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if _missing := [name for name in ("aws_cdk", "constructs", "uv") if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"fanlog.cdk needs the `cdk` extra ({', '.join(_missing)} not found). "
        'From a checkout: pip install ".[cdk]"',
        name=_missing[0],
    )

from fanlog.cdk.bundle import BundleFailed
from fanlog.cdk.options import InvalidOption, WarmThroughput

__all__ = ["BundleFailed", "Fanlog", "InvalidOption", "Tables", "WarmThroughput"]

if TYPE_CHECKING:
    from fanlog.cdk.construct import Fanlog, Tables
else:

    def __getattr__(name: str) -> object:
        """Importing CDK starts Node and takes seconds, which the options and the bundle have no need of."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("fanlog.cdk.construct"), name)
