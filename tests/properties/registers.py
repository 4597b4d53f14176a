"""Copies of a project, and comparisons of what they hold."""

import shutil
from pathlib import Path

import polars as pl

from stocktake.project import Project

Tables = dict[str, pl.DataFrame]


def copied(folder: Path, to: Path) -> Project:
    return Project(shutil.copytree(folder, to), who="tester")


def tables(project: Project, as_of: str | None = None) -> Tables:
    with project:
        return {name: project.export(name, as_of=as_of) for name in (*project.model.tables, "records", "reviews")}


def assert_same(found: Tables, expected: Tables, when: str, *, but: tuple[str, ...] = ()) -> None:
    faults = []
    for name in expected:
        ours, theirs = (each[name].drop(but, strict=False) for each in (found, expected))
        if not ours.equals(theirs):
            faults += [f"{name}: {line}" for line in _differences(ours, theirs)[:4] or ["in another order"]]
    assert not faults, "\n".join([f"{when} (found, then expected)", *faults])


def _differences(found: pl.DataFrame, expected: pl.DataFrame) -> list[str]:
    key = ["id"] if "id" in found.columns else ["source", "key"]
    ours, theirs = (each.rows_by_key(key, named=True, unique=True) for each in (found, expected))
    lines = []
    for row in sorted(ours.keys() | theirs.keys()):
        one, other = ours.get(row), theirs.get(row)
        if one is None or other is None:
            lines.append(f"{row} {one} {other}")
        elif one != other:
            lines.append(f"{row} { ({name: (one[name], other[name]) for name in one if one[name] != other[name]}) }")
    return lines


def asset_of(held: Tables) -> dict[str, int]:
    """Each record's asset, by the record's REF."""
    records = held["records"].filter(table="assets")
    return dict(records.select(pl.format("{}/{}", "source", "key"), "asset_id").iter_rows())
