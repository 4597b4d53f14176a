"""The vectorised matcher, driven without a store, against the naive one."""

from itertools import count
from pathlib import Path

import polars as pl
import pytest
from properties.deliveries import project_file
from properties.history import FEEDS, History
from properties.naive import Key
from properties.naive_register import Facts, NaiveRegister
from properties.seeds import SEEDS

from stocktake.config import load_setup
from stocktake.config.model import Model
from stocktake.core.decisions import CONCERNED, DECISION, Decisions
from stocktake.core.matching import place
from stocktake.core.matching.evidence import Evidence
from stocktake.core.matching.identifiers import Identifiers
from stocktake.core.records import INDEX, Records


def identifiers_of(facts: Facts, model: Model, number: dict[Key, int]) -> Identifiers:
    keys = sorted(facts)
    index = pl.DataFrame([(number[key], key[0], facts[key][0], None, True) for key in keys], INDEX, orient="row")
    statements = {}
    for name in ("instance_id", "asset_tag", "serial", "uuid", "mac", "hostname"):
        held = (facts[key][1] for key in keys)
        forms = (each["full"] or each["short"] if name == "hostname" else each.get(name, ()) for each in held)
        said = [(at, form, form) for at, its in enumerate(forms) for form in sorted(its)]
        statements[name] = pl.DataFrame(said, {"at": pl.Int64, "value": pl.String, "form": pl.String}, orient="row")
    sources = {source.rank: source for source in model.sources.values()}
    return Identifiers.of(Records(model.tables["assets"], sources, index, statements), frozenset())


def placed(facts: Facts, past: NaiveRegister, decisions: list[tuple], model: Model) -> dict[Key, int]:
    """Where the core puts each record, from the same past as the naive matcher's."""
    number = dict(zip(sorted(facts), count(1)))
    now, before = (identifiers_of(each, model, number) for each in (facts, past.facts))
    history = (
        pl.DataFrame({"record": number.values(), "was": pl.Series(map(past.asset.get, number), dtype=pl.Int64)})
        .join(now.changes_since(before), on="record", how="left", maintain_order="left")
        .with_columns(former="was", loosened=False, senior=False)
    )
    lost = [(number[key], asset, past.founded(key, asset)) for asset, keys in past.lost.items() for key in keys]
    concerned = [(decision, number[key], None, side, False) for decision, key, side in decisions]
    placement = place(
        Evidence.of(now),
        history,
        pl.DataFrame(lost, {"record": pl.Int64, "row": pl.Int64, "founder": pl.Boolean}, orient="row"),
        pl.DataFrame(schema={"row": pl.Int64, "survivor": pl.Int64}),
        Decisions(pl.DataFrame(schema=DECISION), pl.DataFrame(concerned, CONCERNED, orient="row")),
        max([0, *past.asset.values(), *past.lost]) + 1,
    )
    return dict(zip(number, placement.members["row"], strict=True))


def decide(history: History, naive: NaiveRegister, decisions: list[tuple]) -> None:
    """Bonds or parts two records in some estates, each of which has one decision at most."""
    decided = {history.rows[key].estate for _, key, _ in decisions}
    for estate in set(history.random.sample(range(history.estates), history.estates // 10)) - decided:
        keys = [key for key in naive.asset if history.rows[key].estate == estate]
        if len(keys) > 1:
            pair = history.random.sample(keys, 2)
            is_split = naive.asset[pair[0]] == naive.asset[pair[1]]
            decisions += [(estate, key, side if is_split else None) for side, key in enumerate(pair)]
            if is_split:
                naive.rules.splits.add(frozenset(pair))
            else:
                naive.rules.merges.append(set(pair))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_core_gives_the_groups_and_ids_of_the_naive_matcher(seed: int, tmp_path: Path) -> None:
    history, decisions = History(seed, estates=100), []
    (tmp_path / "stocktake.toml").write_text(project_file(history))
    model, naive = load_setup(tmp_path / "stocktake.toml").models[None], NaiveRegister(history.rules)
    assert list(model.sources) == [feed.name for feed in FEEDS]
    for day in range(7):
        facts = history.facts()
        found = placed(facts, naive, decisions, model)
        naive.deliver(facts)
        assert found == naive.asset, f"day {day}"
        decide(history, naive, decisions)
        history.next_day(0.3)
