"""Content decides whether a delivery is new."""

from stocktake.sources.files import checksum


def test_the_order_of_a_snapshots_files_does_not_count():
    assert checksum([b"a\n1\n", b"a\n2\n"]) == checksum([b"a\n2\n", b"a\n1\n"])


def test_every_byte_and_the_file_that_it_is_in_count():
    deliveries = [[b"ab"], [b"aB"], [b"a", b"b"], [b"ab", b""], [b"ab", b"ab"]]
    assert len(set(map(checksum, deliveries))) == len(deliveries)
