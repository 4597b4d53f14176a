"""A load and a consolidation commit whole or not at all, and commands take turns."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from stocktake import Project
from stocktake.errors import StoreError
from stocktake.project import Observer
from stocktake.store import Store


def fail_at_the_last_write(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Store, "record_commit", fail)


def test_a_load_that_fails_leaves_nothing_and_can_be_repeated(bench, monkeypatch):
    bench.deliver(desk="key,serial | 1,FX41 | ,FX42")
    with bench.project as project:
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            fail_at_the_last_write(patch, StoreError("The disk is full."))
            project.load()
        assert project.export("staging").is_empty()
        summary = project.run()
        assert (summary.inserted, summary.exceptions) == (1, 1)
        assert project.export("jobs")["status"].to_list() == ["failed", "done"]


def test_an_interrupted_consolidation_leaves_every_table_as_it_was(bench, monkeypatch):
    bench.deliver(desk="key,serial,site | 1,FX41,Ghent")
    bench.project.load()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_at_the_last_write(patch, KeyboardInterrupt())
        bench.project.consolidate()
    with bench.project as project:
        assert not any(project.export(view).height for view in ("assets", "sites", "records", "changes"))
        project.run()
        assert project.export("assets").select("id", "site_id").rows() == [(1, 1)]
        assert project.export("jobs")["status"].to_list() == ["done", "interrupted", "done"]


def test_a_second_command_says_that_it_waits_and_then_sees_the_work_of_the_first(bench):
    waiting = Event()

    class Listener(Observer):
        def note(self, message):
            if "Waiting" in message:
                waiting.set()

    bench.deliver(desk="key,serial | 1,FX41")
    with ThreadPoolExecutor() as pool:
        with bench.project as first:
            second = pool.submit(Project(bench.folder, observer=Listener()).run)
            assert waiting.wait(30)
            assert first.run().inserted == 1
        assert (second.result().job, second.result().unchanged, second.result().inserted) == (2, 1, 0)
