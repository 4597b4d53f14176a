"""Values that identify nothing, and real ones that look like them."""

import polars as pl
import pytest

from stocktake.config.model import Field
from stocktake.core.cleaning import clean


def placeholders_among(texts, compare, **listed):
    forms, is_placeholder = clean(pl.Series(texts), Field("field", compare=compare, **listed))
    assert not forms.filter(is_placeholder).count()
    return pl.Series(texts).filter(is_placeholder).to_list()


@pytest.mark.parametrize("compare", ["code", "tag", "serial", "uuid", "mac", "hostname"])
def test_a_way_of_saying_nothing_identifies_nothing(compare):
    texts = ["0", "00", "n/A", "NULL", "Unknown", "not specified", "-", "???", "zzzz", "77777777", "tbd"]
    assert placeholders_among(texts, compare) == texts


@pytest.mark.parametrize(
    ("compare", "texts"),
    [
        ("serial", ["TO BE FILLED BY OEM", "default STRING", "System Serial Number", "1234567", "SN-123456789"]),
        ("tag", ["no asset tag", "To be filled by O.E.M."]),
        ("uuid", ["00000000-0000-0000-0000-000000000000", "{FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF}"]),
        ("uuid", ["03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009"]),
        ("uuid", ["12345678-1234-5678-90ab-cddeefaabbcc", "78563412-3412-7856-90ab-cddeefaabbcc"]),
        ("mac", ["00-00-00-00-00-00", "ffff.ffff.ffff", "01:00:5e:00:00:fb", "0:50:56:c0:0:8", "02:42:ac:11:00:02"]),
        ("hostname", ["LOCALHOST", "localhost.localdomain", "diskstation.lan"]),
        ("ip", ["0.0.0.0", "127.0.1.1", "169.254.8.9", "::1", "fe80::1%en0"]),
        ("label", ["SYSTEM MANUFACTURER", "system product name"]),
    ],
)
def test_factory_and_virtual_values_are_placeholders(compare, texts):
    assert placeholders_among(texts, compare) == texts


@pytest.mark.parametrize(
    ("compare", "texts"),
    [
        ("tag", ["123456", "000207", "777", "NA-204"]),
        ("serial", ["1234", "12345X", "OEM4471", "UNKNOWN7", "54321"]),
        ("mac", ["00:50:56:a1:00:08", "52:54:00:3e:71:09", "00:1c:42:00:00:1a", "00:15:5d:01:02:03"]),
        ("hostname", ["localhost2", "nas", "diskstation-lab"]),
        ("ip", ["10.127.0.1", "169.25.4.1", "2001:db8::1"]),
        ("label", ["7777", "Product Name Printer"]),
    ],
)
def test_a_real_value_that_resembles_a_placeholder_is_kept(compare, texts):
    assert placeholders_among(texts, compare) == []


def test_an_added_placeholder_counts_in_any_spelling_and_may_have_a_wildcard():
    texts = ["3c52.820a.0b7f", "A4-BB-6D-00-00-01", "3c:52:82:0a:0b:80"]
    assert placeholders_among(texts, "mac", placeholders=("3C:52:82:0A:0B:7F", "a4:bb:6d:*")) == texts[:2]
    assert placeholders_among(["see (box)", "see box"], "serial", placeholders=("See (Box)",)) == ["see (box)"]


def test_a_removed_placeholder_is_a_value_again():
    assert placeholders_among(["7777", "8888"], "tag", not_placeholders=("7777",)) == ["8888"]
