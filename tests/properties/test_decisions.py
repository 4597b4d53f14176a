"""No load breaks what a person decided, or gives an id to another thing."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from properties.registers import assert_same, asset_of, copied, tables
from properties.story import Story

from stocktake.explain import reviews

pytestmark = pytest.mark.slow


def test_merged_records_stay_together(story: Story) -> None:
    for merge in story.decided["merge"]:
        for step in story.steps[merge.step :]:
            assert len(set(map(asset_of(step.tables).get, merge.refs))) == 1, (step.name, merge)


def test_split_records_stay_apart(story: Story) -> None:
    for split in story.decided["split"]:
        for step in story.steps[split.step :]:
            left, *rest = map(asset_of(step.tables).get, split.refs)
            assert left not in rest, (step.name, split)


def test_a_pin_holds_on_its_asset_or_the_survivor(story: Story, tmp_path: Path) -> None:
    for pin in story.decided["set"]:
        pinned = asset_of(story.steps[pin.step].tables)[pin.refs[0]]
        for step in story.steps[pin.step :]:
            assets, now = step.tables["assets"], pinned
            if pinned not in assets["id"]:
                now = copied(step.after, tmp_path / f"{pinned}-{step.name}").show(pinned).id
            assert assets.filter(id=now).select(*pin.pin).to_dicts() == [pin.pin], (step.name, pin)


def test_an_id_is_never_given_to_another_thing(story: Story) -> None:
    last_held: dict[int, set[str]] = {}
    for step in story.steps:
        held, highest = defaultdict(set), max(last_held, default=0)
        for record, asset in asset_of(step.tables).items():
            held[asset].add(record)
        assert held.keys() == set(step.tables["assets"]["id"]), step.name
        for asset, records in held.items():
            assert asset > highest or records & last_held[asset], (step.name, asset)
        last_held |= held


@pytest.mark.parametrize("rule", ["serial", "uuid", "mac", "hostname"])
def test_ignoring_values_gives_what_deriving_everything_would(story: Story, tmp_path: Path, monkeypatch, rule) -> None:
    last = story.steps[-1]
    shared = last.tables["reviews"].filter(pl.col("kind").is_in(["ambiguous", "refused", "truncated"]), rule=rule)
    asked = shared["id"].sort()[::2].to_list()
    assert asked
    in_reach, whole = copied(last.after, tmp_path / "in reach"), copied(last.after, tmp_path / "whole")
    in_reach.answer("ignore", *asked)
    ignoring = reviews._ignoring
    monkeypatch.setattr(reviews, "_ignoring", lambda *given: replace(ignoring(*given), full=True))
    whole.answer("ignore", *asked)
    assert_same(tables(in_reach), tables(whole), rule)
