"""The stack's options: CDK context, from cdk.json or `-c name=value`. docs/operations.md lists them."""

import difflib
import ipaddress
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fanlog_service import topology
from fanlog_service.topology import HttpTrigger

Count = Annotated[int, Meta(ge=1)]


class InvalidOption(ValueError):
    pass


class WarmThroughput(Struct, frozen=True, forbid_unknown_fields=True):
    """Units a second. The defaults are what every on-demand table starts with, and cannot be lowered."""

    reads: Annotated[int, Meta(ge=12_000)] = 12_000
    writes: Annotated[int, Meta(ge=4_000)] = 4_000


class Options(Struct, frozen=True, rename="camel"):
    stack_name: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9-]*\Z", max_length=29)] = "Fanlog"
    keep_data: bool = True
    alarm_email: Annotated[str, Meta(pattern=r"^\S+@\S+$")] | None = None
    alarm_topic_arn: Annotated[str, Meta(pattern=r"^arn:[^:]+:sns:")] | None = None
    domain_name: str | None = None
    certificate_arn: Annotated[str, Meta(pattern=r"^arn:[^:]+:acm:")] | None = None
    allow_http: bool = False
    extra_ranges: tuple[str, ...] = ()
    dead_letter_days: Count | None = None
    log_retention_days: Literal[1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 731, 1827, 3653] = 30
    max_mappings: Annotated[int, Meta(ge=0, le=topology.MAX_MAPPINGS)] = topology.DEFAULT_MAX_MAPPINGS
    reserved_concurrency: dict[str, Count] = {}
    provisioned_concurrency: dict[str, Count] = {}
    warm_throughput: dict[str, WarmThroughput] = {}
    emulator: bool = False
    """Build for ministack, which runs functions on this machine's own Python."""

    def __post_init__(self) -> None:
        if (self.domain_name is None) != (self.certificate_arn is None):
            raise ValueError("domainName and certificateArn must be given together")
        if self.alarm_email and self.alarm_topic_arn:
            raise ValueError("give alarmEmail or alarmTopicArn, not both")
        for cidr in self.extra_ranges:
            try:
                ipaddress.ip_network(cidr)
            except ValueError as error:
                raise ValueError(f"extraRanges: {error}") from None
        serving = [f for f in topology.FUNCTIONS if any(isinstance(t, HttpTrigger) for t in f.triggers)]
        _check_names("reservedConcurrency", self.reserved_concurrency, [f.name for f in topology.FUNCTIONS])
        _check_names("provisionedConcurrency", self.provisioned_concurrency, [f.name for f in serving])
        _check_names("warmThroughput", self.warm_throughput, [table.name for table in topology.TABLES])
        for name, provisioned in self.provisioned_concurrency.items():
            if provisioned > self.reserved_concurrency.get(name, provisioned):
                raise ValueError(f"provisionedConcurrency.{name} is more than reservedConcurrency.{name}")

    @property
    def queue_prefix(self) -> str:
        # No stack's name has an underscore, so one stack's prefix is never the start of another's.
        return f"{self.stack_name}_"


def read_options(context: Mapping[str, Any]) -> Options:
    names = [field.encode_name for field in msgspec.structs.fields(Options)]
    # The context holds the CLI's own keys too, so only what looks like a slip can be refused.
    for key in context.keys() - names:
        if meant := difflib.get_close_matches(key, names, n=1, cutoff=0.8):
            raise InvalidOption(f"there is no {key}; did you mean {meant[0]}?")
    try:
        given = {name: _decoded(name, context[name]) for name in names if name in context}
        return msgspec.convert(given, Options, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidOption(str(error)) from None


def _decoded(name: str, value: Any) -> Any:
    """The command line gives lists and objects as text."""
    try:
        return msgspec.json.decode(value) if isinstance(value, str) and value[:1] in ("[", "{") else value
    except msgspec.DecodeError as error:
        raise InvalidOption(f"{name}: {error}") from None


def _check_names(option: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"{option}.{name}: must be one of {', '.join(known)}")
