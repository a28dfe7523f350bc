"""How many subscriptions have a mapping, or have been promised one. It changes with their `mapping`."""

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When, Write
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

_KEY = Key("MAPPINGS")


class MappingCount:
    def __init__(self, platform: Platform) -> None:
        self._settings = platform.settings
        self._table = platform.table(CONTROL_TABLE)

    def has_room(self) -> bool:
        item = self._table.get(_KEY)
        return bool((item["used"] if item else 0) < self._settings.max_mappings)

    def adding(self, change: int, *, within_limit: bool = False) -> list[Write]:
        if not change:
            return []
        room = None
        if within_limit:
            room = When("attribute_not_exists(pk) OR #used < :most", {":most": self._settings.max_mappings})
        return [self._table.update(_KEY, add={"used": change}, when=room)]
