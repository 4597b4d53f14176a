"""Content decides whether a file is new."""

import pytest

from stocktake.sources import files


@pytest.mark.parametrize("at", [0, 999, 1000, 2499])
def test_every_piece_of_a_large_file_counts(monkeypatch, at):
    monkeypatch.setattr(files, "_DIGESTED_AT_ONCE", 1000)
    content = bytes(2500)
    assert files.digest(content) == files.digest(bytes(2500))
    assert files.digest(content[:at] + b"x" + content[at + 1 :]) != files.digest(content)
