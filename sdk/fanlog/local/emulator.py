"""ministack, which stands in for DynamoDB, SQS and KMS, as a child process on loopback."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from botocore.config import Config

from fanlog.local.errors import LocalStackError
from fanlog.local.folder import SAVE_SECONDS, Folder
from fanlog.local.runtime import RUNTIME
from fanlog.local.server import LOOPBACK
from fanlog.local.session import isolated_session
from fanlog.local.snapshots import UNREADABLE
from fanlog_service.aws.clients import CONFIG

START_SECONDS = 60

# All that the child inherits: what Python needs to start, and no credential, endpoint or proxy.
_INHERITED = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUSERBASE",
)
# One client serves every environment, and ministack answers one call at a time.
_CONFIG = CONFIG.merge(Config(proxies={}, max_pool_connections=256, read_timeout=30))


class Emulator:
    def __init__(self, folder: Folder, *, persist: bool) -> None:
        self._folder = folder
        self._persist = persist
        self._log = folder.path / "ministack.log"
        self.port = _free_port()
        self._session = isolated_session()
        self._clients: dict[tuple[bool, str, str], Any] = {}
        state = [folder.snapshots.folder] if persist else []
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("child.py"), *state],
                env=self._environ(),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                # The folder stays locked until the child has saved, even if this process is killed.
                pass_fds=[folder.lock_descriptor],
                # Out of reach of the terminal's Ctrl-C, which would stop it before the streams are drained.
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def client(self, caller: str, service: str, region: str) -> Any:
        """The functions share their clients, which are slow to make."""
        key = (caller == RUNTIME, service, region)
        if key not in self._clients:
            self._clients[key] = emulator_client(self._session, self.port, service, region)
        return self._clients[key]

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._listening():
            if self._process.poll() == UNREADABLE:
                raise LocalStackError(
                    f"The state in {self._folder.path} cannot be read: see {self._log}. "
                    "Delete the folder to start afresh."
                )
            if self._process.returncode is not None or time.monotonic() > deadline:
                raise LocalStackError(f"ministack did not start. Its log ends:\n{self._log_text()[-2000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Stop the child, which saves its state. Raises if it ran and did not."""
        saving = self._persist and self.running
        if saving:
            self._process.terminate()
        else:
            self._process.kill()
        try:
            self._process.wait(SAVE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._process.communicate()
        for client in self._clients.values():
            client.close()
        if saving and self._folder.snapshots.unsaved.exists():
            raise LocalStackError(f"ministack could not save its state: see {self._log}.")

    def _environ(self) -> dict[str, str]:
        folder = self._folder.path
        return {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            # Left to itself, it listens on every interface and removes Docker containers.
            "BIND_HOST": LOOPBACK,
            "GATEWAY_PORT": str(self.port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            "LAMBDA_EXECUTOR": "local",
            "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
            "STATE_DIR": str(self._folder.snapshots.folder),
            "S3_DATA_DIR": str(folder / "s3"),
            "MINISTACK_HOST": "localhost",
            "LOG_LEVEL": "WARNING",
            "TMPDIR": str(folder),
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def _log_text(self) -> str:
        return self._log.read_text(errors="replace")


def emulator_client(session: Any, port: int, service: str, region: str) -> Any:
    return session.create_client(service, region, endpoint_url=f"http://{LOOPBACK}:{port}", config=_CONFIG)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
