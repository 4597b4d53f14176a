"""Assets that are added by hand."""

from datetime import date
from decimal import Decimal

import pytest

from stocktake.errors import UsageError


def test_an_added_asset_is_matched_by_later_feeds_and_untouched_by_later_additions(bench):
    project = bench.project
    project.add({"serial": "AAA111", "cost": "1234.500", "purchased_on": date(2024, 3, 4), "site": "Hull"})
    assert project.add({"name": "Projector", "mac": ["3c:52:82:00:00:01"]}).notes == ["manual/2 is in asset 2."]
    assert bench.values("manual/1", "presence") == "unseen"
    bench.run(agent="key,serial,os | a,aaa111,Debian")
    assert bench.groups() == {"agent/a manual/1", "manual/2"}
    kept = bench.values(1, "presence", "cost", "purchased_on", "site", "name")
    assert kept == ("live", Decimal("1234.5"), date(2024, 3, 4), "Hull", None)
    for values in ({}, {"serial": " "}, {"seriall": "X"}, {"cost": "dear"}, {"id": 7}):
        with pytest.raises(UsageError):
            project.add(values)
