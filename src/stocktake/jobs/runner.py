"""Takes a job from its lease to its end, whoever works on it: a command or a worker."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread

import polars as pl

from stocktake.config.graph import get_step, graph
from stocktake.core import parallel
from stocktake.engine.jobs import Job, Observer, Step
from stocktake.engine.loading import load_source
from stocktake.engine.register import Register
from stocktake.engine.running import conclude
from stocktake.engine.summary import Load, Summary
from stocktake.errors import ConnectionLostError, JobLostError, StocktakeError, StoreError
from stocktake.jobs.executors import Executor, Here, executor_for
from stocktake.jobs.site import Site
from stocktake.store.queue import INTERRUPTED, Lease, Order, Queue

_WAITING_LOADS = 2
"""Loads beyond one for each core, since some only wait for a slow disk or share."""


_in_hand: dict[Lease, Site] = {}


@contextmanager
def working_on(site: Site, lease: Lease, observer: Observer) -> Iterator[Job]:
    """Keeps the lease alive, and fails the job if its work ends in an error. The work itself finishes it."""
    job, done = Job(lease, observer), Event()
    if not lease.job:
        yield job
        return
    _in_hand[lease] = site
    heart = Thread(target=_heartbeat, args=(site, lease, done), daemon=True)
    heart.start()
    try:
        yield job
    except JobLostError:
        raise
    except BaseException as error:
        # On a new connection, since losing the job's own may be the error. If it is, a worker's job is tried again.
        with suppress(StoreError), site.opened() as store, Queue(store.database).turn():
            Queue(store.database).fence(lease)
            if not (lease.queued and isinstance(error, ConnectionLostError)):
                job.abandon(store, reason_for(error))
        raise
    finally:
        done.set()
        heart.join()  # A thread that is inside DuckDB when Python exits aborts the process.
        del _in_hand[lease]


def interrupt() -> bool:
    """Fails this process's jobs, so that none of their steps commits any more. Returns whether there was one."""
    in_hand = _in_hand.copy()
    for lease, site in in_hand.items():
        with suppress(StocktakeError), site.opened() as store, Queue(store.database).turn():
            Job(lease, Observer()).abandon(store, reason_for(KeyboardInterrupt()))
    return bool(in_hand)


def reason_for(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    return str(error) if isinstance(error, StocktakeError) else f"An internal error: {error!r}"


def _heartbeat(site: Site, lease: Lease, done: Event) -> None:
    """On a connection of its own, which a short job never opens."""
    pause = site.lease.total_seconds() / 4
    while not done.wait(pause):
        with suppress(StoreError), closing(site.address.open()) as database:
            Queue(database).renew(lease, site.lease)


def prune_after(site: Site, register: Register, observer: Observer) -> None:
    """Counted from midnight, so that only a day's first run has anything to delete. It never fails the run."""
    if site.keep_history is None and site.keep_jobs is None:
        return
    from stocktake.upkeep.retention import prune

    midnight = register.now.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        prune(register.again(), midnight, site.keep_history, site.keep_jobs)
    except StoreError as error:
        observer.note(f"{error} The run is complete, but old history was not deleted.")


def carry_out(site: Site, register: Register, job: Job, order: Order) -> Summary:
    """Runs the graph: the get steps here, and the rest, which is one transaction, in `conclude`."""
    with ExitStack() as stack:
        # A dry run lives in one transaction, which only this process can see.
        executor = stack.enter_context(executor_for(site, register, job.observer)) if job.id else Here(register)
        _get(site, register, executor, job, order)
        if isinstance(executor, Here):
            return executor.run(conclude, job, order)
        summary = executor.run(conclude, replace(job, observer=Observer()), order)
    for note in summary.notes[len(job.summary.notes) :]:
        job.observer.note(note)
    return summary


def _get(site: Site, register: Register, executor: Executor, job: Job, order: Order) -> None:
    flows, loads = graph(site.model), {}
    names = {get_step(name): name for name in order.sources}
    total = len(flows) - len(site.model.sources) + len(names)

    def report(load: Load, step: Step) -> None:
        loads[load.source] = load
        job.steps.append(step)
        for message in filter(None, [*load.notes, load.error]):
            job.observer.note(message)

    def get(step: str) -> bool:
        job.observer.progress(f"Loading {names[step]}", len(job.steps), total)
        if _is_a_deleted_upload(site, register, names[step]):
            report(Load(names[step], "unchanged"), Step(step, "skipped"))
            return True
        load, done = executor.run(load_source, job.apart(), names[step], site.project_file.parent, order)
        report(load, done)
        return load.error is None

    if names:
        register.learn()
    threads = len(names) if site.cluster else pl.thread_pool_size() + _WAITING_LOADS
    for step, cause in parallel.flow({step: flows[step] for step in names}, get, max(threads, 1)).items():
        error = (
            f"{names[step]}: it comes after {names[cause]}, which was not loaded. Nothing was loaded from this source."
        )
        report(Load(names[step], "skipped", error=error), Step(step, "skipped"))
    job.summary.sources = [loads[name] for name in order.sources]
    job.summary.notes += [note for load in job.summary.sources for note in load.notes]
    job.summary.errors += [load.error for load in job.summary.sources if load.error]


def _is_a_deleted_upload(site: Site, register: Register, name: str) -> bool:
    """An erasure deletes the uploads that name a person. What was loaded from one stands until the next."""
    path = site.model.sources[name].settings.path or ""
    is_lost = path.startswith(".stocktake/uploads/") and not (site.project_file.parent / path).exists()
    return is_lost and name in register.feeds and register.feeds[name].layout is not None
