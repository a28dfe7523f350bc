"""The live stack: the runtime in real time, over ministack, behind a real HTTP server."""

import asyncio
import atexit
import errno
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from fanlog.client import Client
from fanlog.local.checkpoints import Checkpoints
from fanlog.local.dispatcher import Dispatcher
from fanlog.local.emulator import Emulator
from fanlog.local.errors import LocalStackError
from fanlog.local.folder import Backlog, Folder, LocalAccount, Running, Saved
from fanlog.local.functions import Observer
from fanlog.local.gateway import UNAVAILABLE
from fanlog.local.lag import all_logged
from fanlog.local.outbounds import erasing_new_outbounds
from fanlog.local.report import Report
from fanlog.local.runtime import RUNTIME, Options, Runtime
from fanlog.local.server import Server
from fanlog.local.session import REGION
from fanlog_service.accounts.store import AccountStore
from fanlog_service.clock import SystemClock
from fanlog_service.delivery.leases import LeaseStore
from fanlog_service.invocation import Builder
from fanlog_service.provisioning.reconciler import subscription_of
from fanlog_service.provisioning.resources import QueueResources
from fanlog_service.queues.waking import Waker, WakeUp
from fanlog_service.sms.outbox import OutboxStore
from fanlog_service.subscriptions.reconcile_requests import ReconcileRequestStore

DRAIN_SECONDS = 3
CATCH_UP_SECONDS = 10
IDLE_POLL_SECONDS = 3


class LocalStack:
    """The whole of Fanlog on loopback, for as long as a `with` block lasts.

    Port 0 picks a free one. The state is kept in the folder `data`; without one it is thrown away.
    `environ` changes the functions' settings, and `builders` replaces their code, by name.
    """

    region = REGION

    def __init__(
        self,
        port: int = 0,
        data: str | os.PathLike[str] | None = None,
        accounts: int = 1,
        *,
        environ: Mapping[str, str] = {},
        builders: Mapping[str, Builder] = {},
    ) -> None:
        if accounts < 1 or not 0 <= port <= 65535:
            raise ValueError("a stack needs at least one account, and a port from 0 to 65535")
        self.accounts: list[LocalAccount] = []
        self._port = port
        self._data = data
        self._wanted_accounts = accounts
        self._environ = {"FANLOG_CACHE_SECONDS": "1", **environ}
        self._builders = builders
        self._owned: ExitStack | None = None
        self._saving = threading.Lock()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        self._require_started()
        return self._server.url

    @property
    def folder(self) -> Path:
        """Where dev.json and fanlog.log are."""
        self._require_started()
        return self._folder.path

    @property
    def running(self) -> bool:
        return self._owned is not None and self._emulator.running

    def client(self, index: int = 0) -> Client:
        """A client of one of `accounts`."""
        url, account = self.url, self.accounts[index]
        return Client(url, account.access_key_id, account.secret_access_key, self.region)

    def caught_up(self) -> bool:
        """Whether every message that has been accepted is in its topic's log."""
        self._require_started()
        return self._emulator.running and all_logged(self._runtime)

    def erasing_new_outbounds(self) -> AbstractContextManager[None]:
        """For a test: leaving the block erases the outbounds, queued texts and inbound texts that were added
        in it, and puts the suppression lists back as they were."""
        self._require_started()
        return erasing_new_outbounds(self._runtime)

    def start(self) -> Self:
        """Return once the stack is ready. Raises `LocalStackError`."""
        if self._owned is not None:
            raise LocalStackError("The stack is already running.")
        with ExitStack() as owned:
            self._server = _bind(self._port)
            owned.callback(self._server.stop)
            data = self._data or owned.enter_context(TemporaryDirectory(prefix="fanlog-"))
            self._folder = Folder(Path(data))
            owned.callback(self._folder.close)
            saved, backlog = self._folder.load()
            log = owned.enter_context(self._folder.open_log())
            report = Report(log, self._save_backlog)
            rolled_back = self._folder.snapshots.unsaved.exists()
            self._emulator = Emulator(self._folder, persist=bool(self._data))
            owned.callback(self._emulator.stop)
            self._emulator.wait_until_ready()
            if rolled_back:
                report.went_back_to(self._folder.snapshots.taken_at())

            self._runtime = Runtime(self._emulator.client, SystemClock(), log, self._options(report))
            self._restore(saved, backlog)
            if rolled_back:
                self._reconcile_every_queue()
            self._wake_sleeping_queues()
            dispatcher = Dispatcher(self._runtime, report.failed)
            owned.callback(self._wind_down, dispatcher, report)
            if self._data:
                self._catch_up()
            self._server.start(self._runtime.gateway.handle)
            self._folder.announce_to_admin(Running(self._emulator.port, self._runtime.environ))
            self._folder.announce(self._server.url, self.region, self.accounts)
            self._owned = owned.pop_all()
        atexit.register(self.stop)
        return self

    def stop(self) -> None:
        """Drain the streams, save the state and stop the child."""
        owned, self._owned = self._owned, None
        if owned is not None:
            atexit.unregister(self.stop)
            owned.close()

    def _require_started(self) -> None:
        if self._owned is None:
            raise LocalStackError("The stack is not running. Use it in a `with` block, or call start().")

    def _options(self, observer: Observer) -> Options:
        return Options(
            self._server.url,
            self.region,
            self._environ,
            self._builders,
            observer=observer,
            schedule_seconds=1,
            idle_seconds=IDLE_POLL_SECONDS,
            on_mapping_change=self._save,
        )

    def _restore(self, saved: Saved, backlog: Backlog) -> None:
        store = AccountStore(self._runtime.platform("local"))
        # An emulator that went back to a snapshot may not know the newest accounts.
        self.accounts = [_usable(store, each) for each in saved.accounts if store.account(each.account_id)]
        while len(self.accounts) < self._wanted_accounts:
            account = store.create_account(f"dev-{len(self.accounts) + 1}")
            self.accounts.append(_with_new_key(store, account.id))
        for mapping in saved.mappings:
            self._runtime.mappings.add(mapping)
        for queue, moments in backlog.alarms.items():
            for moment in moments:
                self._runtime.wake_queue(queue, moment - time.time())
        for stream in self._runtime.streams:
            records = backlog.records.get(stream.name, [])
            for record in records:
                # Time spent stopped does not count against a stream's 24 hours.
                record["dynamodb"]["ApproximateCreationDateTime"] = int(time.time())
            stream.add(records)
        if self._data:
            checkpoints = Checkpoints(self._runtime.client(RUNTIME, "dynamodb"), self._runtime.streams)
            checkpoints.resume()
            for stream in self._runtime.streams:
                stream.on_progress = partial(checkpoints.save, stream.table_name)
        self._save()

    def _reconcile_every_queue(self) -> None:
        """The mappings are saved at each change, so they may be newer than the snapshot."""
        platform = self._runtime.platform("local")
        resources, requests = QueueResources(platform), ReconcileRequestStore(platform)
        for name in {*_listed(resources.queue_names), *_listed(resources.mapped_names)}:
            requests.add(name)

    def _wake_sleeping_queues(self) -> None:
        """The last run's wake-ups ended with it, and so did the workers that hold its leases."""
        platform = self._runtime.platform("local")
        resources = QueueResources(platform)
        names = list(_listed(resources.queue_names))
        LeaseStore(platform).erase([subscription_of(name) for name in names])
        for name in names:
            if resources.count(name) != 0:
                Waker(platform).wake(WakeUp(subscription_of(name)))
        outboxes = sorted(OutboxStore(platform).all_in_use())
        LeaseStore(platform).erase(outboxes)
        for name in outboxes:
            Waker(platform).wake(WakeUp(name))

    def _catch_up(self) -> None:
        """Log what the last run left unlogged, so that the first caller sees true backlogs."""
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while not all_logged(self._runtime) and time.monotonic() < deadline:
            time.sleep(0.05)

    def _save(self) -> None:
        with self._saving:
            self._folder.save(Saved(accounts=self.accounts, mappings=self._runtime.created_mappings()))

    def _save_backlog(self) -> None:
        with self._saving:
            records = {stream.name: stream.behind_checkpoint() for stream in self._runtime.streams}
            alarms = {queue.name: queue.alarms.times for queue in self._runtime.queues()}
            self._folder.save_backlog(Backlog(records=records, alarms=alarms))

    def _close_runtime(self) -> None:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            self._runtime.close()
        else:
            # `push` closes by running its own event loop, which asyncio refuses inside the caller's.
            with ThreadPoolExecutor(1) as elsewhere:
                elsewhere.submit(self._runtime.close).result()

    def _wind_down(self, dispatcher: Dispatcher, report: Report) -> None:
        keeping = bool(self._data) and self._emulator.running
        self._server.answer = lambda request: UNAVAILABLE
        dispatcher.drain(DRAIN_SECONDS if keeping else 0)
        self._server.stop()
        report.muted = True
        self._close_runtime()
        if keeping:
            self._save_backlog()


def _usable(store: AccountStore, account: LocalAccount) -> LocalAccount:
    """Otherwise, revoking the key in dev.json would lock every tool out of the folder for good."""
    key = store.key(account.access_key_id)
    return account if key and not key.revoked else _with_new_key(store, account.account_id)


def _with_new_key(store: AccountStore, account_id: str) -> LocalAccount:
    key = store.create_key(account_id)
    return LocalAccount(account_id, key.access_key_id, key.secret_access_key)


def _listed(list_page: Callable[[str | None], tuple[list[str], str | None]]) -> Iterator[str]:
    names, token = list_page(None)
    yield from names
    while token:
        names, token = list_page(token)
        yield from names


def _bind(port: int) -> Server:
    try:
        return Server(port)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise LocalStackError(f"Port {port} {cause}. Choose another, or 0 for any free one.") from None
