"""Which spellings of an identifier are the same, which are not, and which are no identifier."""

import polars as pl
import pytest

from stocktake.config.model import Field
from stocktake.core.cleaning import clean, members, short_name, uuid_in_serial

UUID = "7c1e9a52-3b0d-4f68-9a21-5d0c7e4b8f13"


def forms(compare, *texts):
    return clean(pl.Series(texts), Field("field", compare=compare))[0]


@pytest.mark.parametrize(
    ("compare", "texts"),
    [
        ("serial", ["5cg7kq2", "5CG7KQ2"]),
        ("tag", ["730", "0730", "0000730"]),
        ("serial", ["VMware-42 1b 9c 07", "vmware-421B9C07", "VMware421b-9c07"]),
        ("mac", ["3C:52:82:0A:0B:7F", "3c-52-82-0a-0b-7f", "3c52.820a.0b7f", "3C52820A0B7F", "3c:52:82:a:b:7f"]),
        ("mac", ["3c52820a0b7f", "3c 52 82 0a 0b 7f", "0x3c52820a0b7f", "3c5282-0a0b7f", "3c52-820a-0b7f"]),
        ("uuid", [UUID, UUID.upper(), f"{{{UUID}}}", UUID.replace("-", ""), "529a1e7c-0d3b-684f-9a21-5d0c7e4b8f13"]),
        ("hostname", ["kiln", "KILN$", "kiln.local", "kiln.localdomain", "Kiln.LAN", "kiln.home", "kiln.local."]),
        ("hostname", ["kiln.works.example", "KILN.works.example."]),
    ],
)
def test_spellings_of_one_identifier_are_equal(compare, texts):
    found = forms(compare, *texts)
    assert (found.null_count(), found.n_unique()) == (0, 1)


@pytest.mark.parametrize(
    ("compare", "texts"),
    [
        ("tag", ["0A73", "A73", "730", "73"]),
        ("serial", ["KQ-20-1", "KQ-2-01", "KQ201", "KQ 201"]),
        ("serial", ["4E17", "4e170", "12E3456"]),
        ("uuid", [UUID, "7c1e9a52-3b0d-4f68-219a-5d0c7e4b8f13"]),
        ("hostname", ["kiln", "kiln.works.local", "kiln.works.example", "kiln.homes", "kilnlan"]),
    ],
)
def test_different_identifiers_stay_different(compare, texts):
    assert forms(compare, *texts).drop_nulls().n_unique() == len(texts)


@pytest.mark.parametrize(
    ("compare", "texts"),
    [
        ("serial", ["3.58E+14", "3,58E+14", "7e+11", "3.58E14"]),
        ("tag", ["1.00234E+11"]),
        ("mac", ["3c:52:82:0a:0b", "3c:52:82:0a:0b:7g", "3c:52:82:0a:0b:7f:01", "wired", "1.12E+11"]),
        ("uuid", [UUID[:-1], UUID + "0", UUID.replace("c", "x"), "4711"]),
        ("hostname", ["192.0.2.14", "2001:db8::14", "192.0.2.14:22", "$", ".local"]),
    ],
)
def test_a_malformed_identifier_has_no_form(compare, texts):
    assert forms(compare, *texts).to_list() == [None] * len(texts)


def test_a_vmware_serial_spells_a_uuid():
    serials = forms("serial", "VMware-7c 1e 9a 52 3b 0d 4f 68-9a 21 5d 0c 7e 4b 8f 13", "VMware-7c 1e", "5CG7KQ2")
    assert uuid_in_serial(serials).to_list() == [forms("uuid", UUID).item(), None, None]


def test_a_short_name_ends_at_the_first_dot_unless_it_is_free_text():
    names = forms("hostname", "kiln.works.example", "kiln", "Dr. Oda's tablet")
    assert pl.select(short_name(pl.lit(names))).to_series().to_list() == ["kiln", "kiln", "dr. oda's tablet"]


@pytest.mark.parametrize(
    ("compare", "cell", "expected"),
    [
        ("ip", "192.0.2.1, 192.0.2.2;192.0.2.3 192.0.2.4\n", [f"192.0.2.{last}" for last in "1234"]),
        ("mac", "3c 52 82 0a 0b 7f; 3c52.820a.0b80", ["3c:52:82:0a:0b:7f", "3c52.820a.0b80"]),
        ("ip", "Not Available", None),
    ],
)
def test_a_cell_of_a_set_splits_into_members(compare, cell, expected):
    assert members(pl.Series([cell]), Field("field", "set", compare)).to_list() == [expected]
