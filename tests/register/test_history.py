"""How assets and their ids carry on from one delivery to the next."""


def test_new_ids_follow_source_rank_and_key(bench):
    bench.deliver(zeta="key,serial | b,FX42 | a,FX41", alpha="key,serial | a,FX43 | b,FX41")
    bench.project.run(["alpha", "zeta"])
    assert bench.ids() == {"zeta/a": 1, "alpha/b": 1, "zeta/b": 2, "alpha/a": 3}


def test_a_merge_keeps_the_oldest_id_and_a_part_gets_its_own_back(bench):
    bench.run(desk="key,asset_tag,serial | 1,T1,", agent="key,asset_tag,serial | 1,,FX41")
    summary = bench.run(agent="key,asset_tag,serial | 1,T1,FX41 | 2,T2,")
    assert (summary.merged, bench.ids()) == (1, {"desk/1": 1, "agent/1": 1, "agent/2": 3})
    assert bench.values(2, "asset_tag") == "T1"
    bench.run(agent="key,asset_tag,serial | 1,T9,FX41 | 2,T2,")
    assert bench.ids() == {"desk/1": 1, "agent/1": 2, "agent/2": 3}


def test_the_id_stays_with_the_machine_and_not_with_its_name_or_key(bench):
    bench.run(
        books="key,serial,cost | renamed,FX41,700 | reinstalled,FX42,800 | replaced,FX43,900 | reused,FX44,950",
        agent="key,serial,hostname | a,FX41,kiln | b,FX42,loom | c,FX43,forge | d,FX44,press",
    )
    before = bench.ids()
    bench.run(agent="key,serial,hostname | a,FX41,kiln2 | b2,FX42,loom2 | c2,FX53,forge | d,FX54,press")
    after = bench.ids()
    assert {record: after[record] for record in before if record != "agent/d"}.items() <= before.items()
    assert (after["agent/b2"], after["agent/c2"], after["agent/d"]) == (before["agent/b"], 5, 6)
    assert bench.values("agent/c2", "cost") is None
    assert bench.values("agent/d", "cost") is None


def test_the_past_holds_a_renamed_machine_together_and_asks_until_the_names_agree(bench):
    bench.run(agent="key,serial,hostname | 1,FX41,kiln", dns="key,hostname | 1,kiln")
    bench.run(agent="key,serial,hostname | 1,FX41,loom")
    assert bench.ids() == {"agent/1": 1, "dns/1": 1}
    bench.run(agent="key,serial,hostname | 1,FX41,forge")
    assert bench.project.export("reviews").select("id", "kind").rows() == [(1, "renamed")]
    assert bench.run(dns="key,hostname | 1,forge").reviews == 0


def test_a_name_goes_to_the_live_machine_before_the_quiet_one(bench):
    bench.run(
        agent="key,seen,serial,hostname | old,2024-01-01,FX41,kiln | new,2024-05-01,FX42,kiln | 3,2024-01-01,FX43,loom",
        dns="key,hostname | 1,kiln | 3,loom",
    )
    assert bench.groups() == {"agent/old", "agent/new dns/1", "agent/3 dns/3"}


def test_a_rule_that_is_withdrawn_undoes_its_joins(bench):
    bench.run(desk="key,hostname | 1,kiln", scan="key,hostname | 1,kiln")
    bench.settings = '[identity.assets]\nweak = ["mac"]'
    bench.project.consolidate()
    assert bench.ids() == {"desk/1": 1, "scan/1": 2}


def test_without_a_key_a_changed_identifier_keeps_the_asset(bench):
    bench.run(sheet="serial,hostname,status | FX41,kiln,Spare")
    summary = bench.run(sheet="serial,hostname,status | FX41,loom,Spare")
    assert summary.inserted == 0
    assert bench.values(1, "presence", "hostname") == ("live", "loom")
