"""A load and a consolidation commit whole or not at all, and commands take turns."""

import json
from contextlib import ExitStack
from subprocess import PIPE

import pytest
from servers import process

from stocktake.errors import StoreError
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
        assert project.export("jobs")["state"].to_list() == ["FAILED", "COMPLETE"]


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
        assert project.export("jobs")["state"].to_list() == ["COMPLETE", "FAILED", "COMPLETE"]


def test_a_second_command_says_that_it_waits_and_then_sees_the_work_of_the_first(bench, monkeypatch):
    monkeypatch.delenv("STOCKTAKE_STORE", raising=False)
    bench.deliver(desk="key,serial | 1,FX41")
    with ExitStack() as stack:
        with bench.project as first:
            options = {"cwd": bench.folder, "stdout": PIPE, "stderr": PIPE, "text": True}
            second = stack.enter_context(process("stocktake", "run", "--json", **options))
            assert "Waiting" in second.stderr.readline()
            assert first.run().inserted == 1
        summary = json.load(second.stdout)
    assert (summary["job"], summary["unchanged"], summary["inserted"]) == (2, 1, 0)
