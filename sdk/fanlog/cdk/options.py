"""The options of one deployment, and their checks. docs/operations.md lists them."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fanlog_service import topology
from fanlog_service.topology import HttpTrigger

Count = Annotated[int, Meta(ge=1)]
LogRetentionDays = Literal[1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 731, 1827, 3653]

NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9-]*\Z"
# What leaves room for a subscription's id within the 80 characters of a queue's name.
LONGEST_NAME = 29
# How CDK writes a value that is known only at deployment, such as the ARN of another construct.
_TOKEN = r"\$\{Token\["
_LIST_TOKEN = "#{Token["
# CDK writes such a number as one near -1.9e289.
_NUMBER_TOKENS_BELOW = -1e280
_MAY_HOLD_TOKENS = ("alarm_email", "alarm_topic_arn", "domain_name", "certificate_arn", "extra_ranges")
_HOST = rf"([a-z0-9-]+\.)+[a-z0-9-]+|[^/]*{_TOKEN}[^/]*"


class InvalidOption(ValueError):
    """The text names the option and the cause."""


class WarmThroughput(Struct, frozen=True, forbid_unknown_fields=True):
    """Units a second. The defaults are what every on-demand table starts with, and cannot be lowered."""

    reads: Annotated[int, Meta(ge=12_000)] = 12_000
    writes: Annotated[int, Meta(ge=4_000)] = 4_000


class Options(Struct, frozen=True, rename="camel"):
    name: Annotated[str, Meta(pattern=NAME_PATTERN, max_length=LONGEST_NAME)] = msgspec.field(
        default="Fanlog", name="stackName"
    )
    """What the names of its queues and alarms start with. The ready-made app gives it to its stack too."""
    keep_data: bool = True
    alarm_email: Annotated[str, Meta(pattern=rf"^(\S+@\S+$|{_TOKEN})")] | None = None
    alarm_topic_arn: Annotated[str, Meta(pattern=rf"^(arn:[^:]+:sns:|{_TOKEN})")] | None = None
    domain_name: str | None = None
    certificate_arn: Annotated[str, Meta(pattern=rf"^(arn:[^:]+:acm:|{_TOKEN})")] | None = None
    allow_http: bool = False
    extra_ranges: tuple[str, ...] = ()
    dead_letter_days: Count | None = None
    log_retention_days: LogRetentionDays = 30
    max_mappings: Annotated[int, Meta(ge=0, le=topology.MAX_MAPPINGS)] = topology.DEFAULT_MAX_MAPPINGS
    reserved_concurrency: dict[str, Count] = {}
    provisioned_concurrency: dict[str, Count] = {}
    warm_throughput: dict[str, WarmThroughput] = {}
    emulator: bool = False
    """Build for ministack, which runs functions on this machine's own Python."""

    def __post_init__(self) -> None:
        if (self.domain_name is None) != (self.certificate_arn is None):
            raise ValueError("domainName and certificateArn must be given together")
        if self.domain_name is not None and not re.fullmatch(_HOST, self.domain_name):
            raise ValueError("domainName: give only a host name in lower case, such as events.example.com")
        if self.alarm_email and self.alarm_topic_arn:
            raise ValueError("give alarmEmail or alarmTopicArn, not both")
        for cidr in self.extra_ranges:
            try:
                if not re.search(_TOKEN, cidr):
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
        # No name has an underscore, so one deployment's prefix is never the start of another's.
        return f"{self.name}_"


def from_keywords(**keywords: Any) -> Options:
    """Errors name an option as Python spells it."""
    spelled = {field.name: field.encode_name for field in msgspec.structs.fields(Options)}
    if isinstance(warm := keywords.get("warm_throughput"), Mapping):
        keywords["warm_throughput"] = {table: _plain(table, each) for table, each in warm.items()}
    for name, value in keywords.items():
        if _is_unknown(value, text_may_be=name in _MAY_HOLD_TOKENS):
            raise InvalidOption(f"{name}: must be known at synthesis, and this is known only at deployment")
    given = {spelled[name]: value for name, value in keywords.items() if value is not None}
    try:
        return msgspec.convert(given, Options)
    except msgspec.ValidationError as error:
        text = str(error)
        for name, encode_name in spelled.items():
            text = text.replace(encode_name, name)
        raise InvalidOption(re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", text)) from None


def _plain(table: str, warm: object) -> object:
    """A struct's limits are checked only when it is converted from plain data."""
    if isinstance(warm, WarmThroughput):
        return msgspec.structs.asdict(warm)
    if not isinstance(warm, Mapping):
        raise InvalidOption(f"warm_throughput.{table}: must be a fanlog.cdk.WarmThroughput")
    return warm


def _is_unknown(value: object, text_may_be: bool) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_is_unknown(each, text_may_be) for each in value)
    if isinstance(value, str):
        return _LIST_TOKEN in value or (not text_may_be and bool(re.search(_TOKEN, value)))
    return isinstance(value, int | float) and value < _NUMBER_TOKENS_BELOW


def _check_names(option: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"{option}.{name}: must be one of {', '.join(known)}")
