"""The queue as its users see it: `Project.jobs`."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from stocktake.engine import exporting
from stocktake.engine.register import Register
from stocktake.engine.summary import Summary
from stocktake.errors import UsageError, suggestion
from stocktake.jobs.notices import recipients
from stocktake.jobs.site import Site
from stocktake.store.queue import COMPLETE, Order, Queue
from stocktake.store.schema import NOTICES, STEPS

Kind = Literal["run", "load", "consolidate"]


def order_for(
    site: Site, kind: Kind, sources: Sequence[str], *, accept_drop: bool = False, full: bool = False
) -> Order:
    """With its sources spelled out in rank order, so that two ways of asking for the same are equal."""
    asked, known = [sources] if isinstance(sources, str) else sources, site.model.sources
    for name in asked:
        if name not in known:
            raise UsageError(f'{site.project_file.name} has no source "{name}".{suggestion(name, known)}')
    if kind == "consolidate" and asked:
        raise UsageError("A consolidation takes all that is staged, so it takes no sources.")
    names = () if kind == "consolidate" else tuple(name for name in known if name in asked or not asked)
    return Order(kind, names, accept_drop, full)


@dataclass(frozen=True)
class JobLog:
    id: int
    state: str
    outcome: str | None
    line: dict[str, Any]
    """Its row in the `jobs` view."""
    summary: Summary | None
    steps: pl.DataFrame
    notices: pl.DataFrame


@dataclass(frozen=True)
class Desk:
    _site: Site
    _who: str
    _opened: Callable[[], AbstractContextManager[Register]]

    def submit(
        self,
        sources: Sequence[str] = (),
        *,
        kind: Kind = "run",
        accept_drop: bool = False,
        full: bool = False,
        notify: Sequence[str] = (),
    ) -> int:
        """Queues a job for a worker, and returns its id. If the same is waiting already, it is that one's."""
        order = order_for(self._site, kind, sources, accept_drop=accept_drop, full=full)
        told = recipients(self._site.model.notify, self._who, notify)
        with self._opened() as register:
            return Queue(register.store.database).submit(order, self._who, told)

    def list(self) -> pl.DataFrame:
        with self._opened() as register:
            Queue(register.store.database).reap()
            return exporting.export(register, "jobs")

    def show(self, job: int) -> JobLog:
        with self._opened() as register:
            store, its = register.store, f"job = {job:d}"
            Queue(store.database).reap()
            line = Queue(store.database).line(job)
            steps = store.read(STEPS, where=its).sort("started_at").drop("job", "result")
            notices = store.read(NOTICES, where=its).sort("id").drop("id", "job", "alert")
        summary = Summary.from_json(line["summary"]) if line["summary"] else None
        shown = {name: value for name, value in line.items() if name not in ("queued", "orders", "summary")}
        return JobLog(job, line["state"], line["outcome"], shown, summary, steps, notices)

    def wait(self, job: int, timeout: float | None = None) -> JobLog:
        """Returns when the job has ended, or when `timeout` seconds have passed."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        while (log := self.show(job)).outcome is None and time.monotonic() < deadline:
            time.sleep(0.2)  # With the store let go of, or no worker could start on an embedded one.
        return log

    def cancel(self, job: int) -> None:
        """A job that is running commits nothing more. Sources that it has loaded stay staged."""
        with self._opened() as register:
            Queue(register.store.database).cancel(job)

    def retry(self, job: int) -> int:
        """Queues what a failed or cancelled job was to do as a new job, which tells the same recipients."""
        with self._opened() as register:
            queue = Queue(register.store.database)
            queue.reap()
            line = queue.line(job)
            if line["outcome"] in (None, COMPLETE):
                raise UsageError(f"Job {job} is {line['state']}. Only one that failed or was cancelled can be retried.")
            if line["orders"] is None:
                raise UsageError(f"Job {job} is a `{line['kind']}`, which changed nothing. Give that command again.")
            told = register.store.read(NOTICES, where=f"job = {job:d}")["recipient"]
            return queue.submit(
                Order.from_json(line["orders"]),
                self._who,
                recipients(self._site.model.notify, self._who, ()) + told.to_list(),
            )
