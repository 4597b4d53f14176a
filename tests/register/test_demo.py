"""The demo's register is right, and what it suggests works."""

import re
import shlex

import pytest
from click.testing import CliRunner

from stocktake import Project
from stocktake.cli import main
from stocktake.demo import truth


def call(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    output = call("demo", str(folder))
    return folder, output, Project(folder).export("records")


def test_no_two_machines_are_merged_and_none_is_split(demo):
    *_, records = demo
    assets = {f"{source}/{key}": asset for source, key, asset in records.select("source", "key", "asset_id").rows()}
    pairs = {(machine, assets[record]) for record, machine in truth().items()}
    assert len(pairs) == len({machine for machine, _ in pairs}) == len({asset for _, asset in pairs})


def test_every_suggested_command_works(demo, monkeypatch):
    folder, output, _ = demo
    monkeypatch.chdir(folder)
    suggested = re.findall(r"^  stocktake (.*?) +#", output, re.MULTILINE)
    assert suggested
    for words in suggested:
        call(*shlex.split(words))
