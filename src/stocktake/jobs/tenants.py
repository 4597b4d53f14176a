"""Runs a job for each tenant, side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from stocktake.engine.jobs import Observer
from stocktake.engine.summary import Summaries, Summary
from stocktake.errors import StocktakeError
from stocktake.jobs.session import Session

_ON_A_CLUSTER = 32


class _Named(Observer):
    def __init__(self, observer: Observer, tenant: str) -> None:
        self._observer, self._tenant = observer, tenant

    def progress(self, doing: str, done: int, total: int) -> None:
        self._observer.progress(f"{self._tenant}: {doing}", done, total)

    def note(self, message: str) -> None:
        self._observer.note(f"{self._tenant}: {message}")


def for_each(sessions: list[Session], work: Callable[[Session], Summary]) -> Summaries:
    """One tenant's failure does not stop another."""

    def attempt(session: Session) -> Summary:
        observer = _Named(session.observer, session.site.tenant or "")
        try:
            return work(replace(session, observer=observer))
        except StocktakeError as error:
            observer.note(str(error))
            return Summary(errors=[str(error)])

    with ThreadPoolExecutor(_ON_A_CLUSTER if sessions[0].site.cluster else pl.thread_pool_size() + 2) as pool:
        summaries = pool.map(attempt, sessions)
        return Summaries.of(
            {session.site.tenant or "": summary for session, summary in zip(sessions, summaries, strict=True)}
        )
