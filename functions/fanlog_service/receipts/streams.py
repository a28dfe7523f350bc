"""The handlers of the Receipts and Outbound tables' streams."""

from collections.abc import Sequence
from typing import Any

from fanlog_service.aws.batches import (
    Failures,
    Record,
    each_record,
    failures,
    ids_of,
    image_of,
    report_failure,
)
from fanlog_service.aws.table import chunks
from fanlog_service.platform import Platform
from fanlog_service.receipts.applier import ReceiptApplier
from fanlog_service.receipts.notifier import Notifier
from fanlog_service.receipts.stores.admissions import admitted_in
from fanlog_service.receipts.stores.claims import claims_of
from fanlog_service.receipts.stores.outbound import effects_in
from fanlog_service.receipts.stores.quality import QualityStore

_RECEIPTS_AT_ONCE = 1000


class FoldHandler:
    """Takes admitted receipts from one stream, and new claims from the other."""

    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._applier = ReceiptApplier(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        try:
            self._handle(event["Records"])
        except Exception:
            # A batch shares its reads. Only one at a time shows which record cannot be handled.
            self._telemetry.log.exception("batch failed", keys=_keys(event["Records"]))
            return each_record(event, lambda record: self._handle([record]), self._telemetry)
        return failures([])

    def _handle(self, records: Sequence[Record]) -> None:
        items = [image_of(record) for record in records]
        claimed = [item for item in items if item["pk"].startswith("CLAIM#")]
        admitted = [item for item in items if item["pk"].startswith("ADMITTED#")]
        for receipts in chunks((a for item in admitted for a in admitted_in(item)), _RECEIPTS_AT_ONCE):
            self._applier.fold(receipts)
        self._applier.release(claims_of(item).key for item in claimed)


class NotifyHandler:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._notifier = Notifier(platform)
        self._quality = QualityStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        records = event["Records"]
        try:
            effects = [effects_in(image_of(record)) for record in records]
            self._notifier.announce([notice for each in effects for notice in each.notices])
        except Exception:
            report_failure(self._telemetry, "notices not published", keys=_keys(records))
            return failures(records[:1])
        self._quality.add(count for each in effects for count in each.counts)
        return failures([])


def _keys(records: Sequence[Record]) -> list[str]:
    """An admitted item's key names its route, and a state's key its outbound."""
    return [ids_of(record)["pk"] for record in records]
