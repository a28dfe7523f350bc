"""The ready-made stack, which holds one construct and nothing else."""

from pathlib import Path
from typing import Any

from aws_cdk import Stack
from constructs import Construct
from msgspec.structs import asdict

from fanlog.cdk import Fanlog
from fanlog.cdk.naming import HIDDEN_ID
from fanlog.cdk.options import Options


class FanlogStack(Stack):
    def __init__(
        self,
        scope: Construct,
        id: str | None = None,
        *,
        options: Options | None = None,
        bundle: Path | None = None,
        **stack_keywords: Any,
    ) -> None:
        options = options or Options()
        stack_keywords.setdefault("description", "Fanlog: topics, webhooks and carrier receipts")
        super().__init__(scope, id or options.name, **stack_keywords)
        # The hidden id keeps the logical ids and names that were released. The construct then takes the
        # stack's name, which a stage or `stack_name=` may have changed.
        keywords: dict[str, Any] = asdict(options) | {"name": None}
        self.fanlog = Fanlog(self, HIDDEN_ID, bundle=bundle, **keywords)
