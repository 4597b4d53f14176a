"""Works off the queues of a project. It sleeps until it is signalled or something falls due."""

import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime, timedelta
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import Any

from stocktake.engine.jobs import Observer
from stocktake.engine.running import overdue
from stocktake.errors import StocktakeError, StoreError, UsageError
from stocktake.jobs import schedules
from stocktake.jobs.notices import Notices
from stocktake.jobs.runner import carry_out, working_on
from stocktake.jobs.site import Site
from stocktake.store.database import Database
from stocktake.store.queue import Lease, Order, Queue

_LONGEST_SLEEP = 30
"""Seconds until every queue and the project file are looked at again, signalled or not."""
_AFTER_A_FAULT = 2
_SENDERS = 4


class Worker:
    def __init__(self, load_sites: Callable[[], list[Site]], observer: Observer, slots: int) -> None:
        """`load_sites` reads the project file, and is called again whenever that has changed."""
        self._load_sites, self._observer, self._slots = load_sites, observer, slots
        self._sites = {site.address.schema: site for site in load_sites()}
        self._home = next(iter(self._sites.values()))
        self._edited = self._last_edit()
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._events: SimpleQueue[str | StoreError | None] = SimpleQueue()
        self._stopping = Event()
        self._running: set[object] = set()
        self._sending: set[object] = set()
        self._due: dict[str, float] = {}
        """When each queue is to be looked at."""
        self._crowded: set[str] = set()
        """The queues that may have a job for the next free slot."""
        self._checked: dict[str, float] = {}

    def stop(self) -> None:
        """Takes no more jobs, and lets `run` return when those in hand are done. Safe in a signal handler."""
        self._stopping.set()
        self._events.put(None)

    def run(self, *, until_idle: bool = False) -> None:
        with (
            closing(self._home.address.open(self._observer.waiting)) as holder,
            holder.shared(),
            ThreadPoolExecutor(self._slots) as self._jobs,
            ThreadPoolExecutor(_SENDERS) as self._senders,
        ):
            while not self._stopping.is_set():
                try:
                    self._serve(until_idle)
                    return
                except StoreError as error:
                    if until_idle or not self._due:
                        raise
                    self._observer.note(f"{error} Trying again.")
                    self._stopping.wait(_AFTER_A_FAULT)

    def _serve(self, until_idle: bool) -> None:
        deaf = Event()
        with closing(self._home.address.open()) as control:
            listening = self._home.address.open()
            listening.connection.wait(0)  # Before the first look, so that no signal falls between the two.
            listener = Thread(target=self._listen, args=(listening, deaf), daemon=True)
            listener.start()
            try:
                self._prepare()
                self._observer.note(f"Worker {self._name} is ready.")
                while not self._stopping.is_set():
                    self._reload()
                    for schema in sorted(self._sites, key=self._due.__getitem__):
                        if self._due[schema] <= monotonic() and not self._stopping.is_set():
                            self._look(Queue(control, schema), self._sites[schema])
                    if until_idle and self._is_idle(control):
                        return
                    self._sleep()
            finally:
                deaf.set()
                with suppress(StoreError):
                    control.signal("")
                listener.join(timeout=2)

    def _listen(self, database: Database, deaf: Event) -> None:
        with closing(database):
            try:
                while not deaf.is_set():
                    for schema in database.connection.wait(_LONGEST_SLEEP):
                        self._events.put(schema)
            except StoreError as error:
                self._events.put(None if deaf.is_set() else error)

    def _sleep(self) -> None:
        with suppress(Empty):
            event = self._events.get(timeout=max(min(self._due.values()) - monotonic(), 0))
            while True:
                if isinstance(event, StoreError):
                    raise event
                if event in self._due:
                    self._due[event] = min(self._due[event], monotonic())
                if len(self._running) < self._slots:
                    self._due |= dict.fromkeys(self._crowded & self._due.keys(), 0)
                    self._crowded.clear()
                event = self._events.get_nowait()

    def _is_idle(self, control: Database) -> bool:
        if self._running or self._sending or not self._events.empty():
            return False
        return not any(Queue(control, schema).has_work() for schema in self._sites)

    def _prepare(self) -> None:
        for site in self._sites.values():
            with site.opened() as store:
                site.register(store)
        self._due, self._checked = dict.fromkeys(self._sites, 0), {}

    def _last_edit(self) -> int | None:
        with suppress(OSError):
            return self._home.project_file.stat().st_mtime_ns
        return None

    def _reload(self) -> None:
        if (edited := self._last_edit()) != self._edited:
            self._edited = edited
            try:
                sites = self._load_sites()
                if sites[0].address.url != self._home.address.url:
                    raise UsageError("It names another store, which takes a restart.")
            except UsageError as error:
                self._observer.note(f"The project file has changed, and the worker keeps to the earlier one. {error}")
            else:
                self._sites = {site.address.schema: site for site in sites}
                self._prepare()

    def _look(self, queue: Queue, site: Site) -> None:
        notices = Notices(queue, site)
        queue.reap()
        times = [schedules.submit_due(queue, site.model), self._check_feeds(notices)]
        if len(self._running) >= self._slots:
            self._crowded.add(queue.schema)
        elif claimed := queue.claim(self._name, site.lease):
            self._start(self._jobs, self._running, site, self._work, *claimed)
            times.append(queue.now())  # One job a look, so that one busy queue does not take every slot.
        for notice in notices.take_due():
            self._start(self._senders, self._sending, site, self._send, notice)
        now = queue.now()
        pauses = [(time - now).total_seconds() for time in (*times, queue.next_expiry(), notices.next_due()) if time]
        self._due[queue.schema] = monotonic() + max(min([*pauses, _LONGEST_SLEEP]), 0.01)

    def _check_feeds(self, notices: Notices) -> datetime | None:
        site = notices.site
        limits = [
            source.overdue_after.total_seconds() for source in site.model.sources.values() if source.overdue_after
        ]
        if not (site.model.notify.to and limits):
            return None
        if self._checked.get(site.address.schema, 0) <= monotonic():
            self._checked[site.address.schema] = monotonic() + min(min(limits) / 4, 600)
            with site.opened() as store:
                for message in overdue(site.register(store)).values():
                    notices.alert(message)
        return notices.queue.now() + timedelta(seconds=self._checked[site.address.schema] - monotonic())

    def _start(
        self,
        pool: ThreadPoolExecutor,
        busy: set[object],
        site: Site,
        work: Callable[..., str | None],
        *arguments: object,
    ) -> None:
        busy.add(token := object())

        def task() -> None:
            try:
                message = work(site, *arguments)
            except Exception as error:  # One job's fault must not stop the others.
                message = str(error) if isinstance(error, StocktakeError) else f"An internal error: {error!r}"
            if message:
                self._observer.note(f"{site.tenant}: {message}" if site.tenant else message)
            self._events.put(site.address.schema)
            busy.discard(token)
            self._events.put(site.address.schema)

        pool.submit(task)

    def _work(self, site: Site, lease: Lease, order: Order) -> str:
        with site.opened() as store:
            register = site.register(store)
            try:
                with working_on(site, register, lease, Observer()) as job:
                    if unknown := [name for name in order.sources if name not in site.model.sources]:
                        raise UsageError(f'The project file no longer has the source "{unknown[0]}".')
                    summary = carry_out(site, register, job, order)
            finally:
                Queue(store.database).wake()  # Another worker's job may have been waiting for this one.
        figures = f"{summary.read:,} rows read, {summary.inserted:,} assets inserted, {summary.updated:,} updated"
        return " ".join([f"Job {lease.job}: {figures}, in {summary.seconds:.1f} s.", *summary.errors, *summary.notes])

    def _send(self, site: Site, notice: dict[str, Any]) -> str | None:
        with closing(site.address.open()) as database:
            return Notices(Queue(database), site).send(notice)
