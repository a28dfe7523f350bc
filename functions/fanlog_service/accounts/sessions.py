"""Portal sessions in the Control table. Of a session's token, only a digest is stored."""

import re

import msgspec

from fanlog_service.accounts.model import PortalSession
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, When, Write
from fanlog_service.ids import digest, new_id, random_hex
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

# The prefix lets secret scanners find it. The session's id comes next, and then the secret.
_TOKEN = re.compile(r"flp_([0-9a-f]{20})[0-9a-f]{48}")


def session_named_by(token: str) -> str | None:
    parsed = _TOKEN.fullmatch(token)
    return f"ses_{parsed[1]}" if parsed else None


def token_digest(token: str) -> str:
    return digest(token, digits=64)


def _key(session_id: str) -> Key:
    return Key(f"SESSION#{session_id}")


def _generation_key(topic_id: str) -> Key:
    return Key(f"SESSIONS#{topic_id}")


class SessionStore:
    def __init__(self, platform: Platform) -> None:
        self._rng = platform.rng
        self._table = platform.table(CONTROL_TABLE)

    def create(
        self, account_id: str, topic_id: str, read_only: bool, expires_at: float, topic_exists: Write
    ) -> tuple[PortalSession, str]:
        """With its token. Raises `ConditionFailed` if the topic or its generation changed meanwhile."""
        session_id = new_id("ses", self._rng)
        token = f"flp_{session_id.removeprefix('ses_')}{random_hex(self._rng, 48)}"
        writes = []
        if (generation := self._generation(topic_id)) is None:
            generation = random_hex(self._rng, 16)
            begun = self._table.put(_generation_key(topic_id), {"generation": generation}, ABSENT)
            writes = [begun, topic_exists]
        session = PortalSession(
            session_id, account_id, topic_id, read_only, expires_at, token_digest(token), generation
        )
        values = {"doc": msgspec.json.encode(session), "topic": topic_id, "ttl": int(expires_at) + 1}
        self._table.write(self._table.put(_key(session_id), values), *writes)
        return session, token

    def get(self, session_id: str) -> PortalSession | None:
        """None once it has been revoked. One that has only expired may still be found."""
        item = self._table.get(_key(session_id))
        session = msgspec.json.decode(item["doc"], type=PortalSession) if item else None
        return session if session and session.generation == self._generation(session.topic_id) else None

    def revoke(self, topic_id: str, session_id: str) -> None:
        """One that is gone already, or is another topic's, is left as it is."""
        its_own = When("topic = :topic", {":topic": topic_id})
        self._table.try_write(self._table.delete(_key(session_id), its_own))

    def revoke_all(self, topic_id: str) -> None:
        self._table.write(self.revoking_all(topic_id))

    def revoking_all(self, topic_id: str) -> Write:
        return self._table.delete(_generation_key(topic_id))

    def _generation(self, topic_id: str) -> str | None:
        item = self._table.get(_generation_key(topic_id))
        return str(item["generation"]) if item else None
