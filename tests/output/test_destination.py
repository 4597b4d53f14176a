import errno
import os
import stat
from pathlib import Path

import polars as pl
import pytest

from stocktake.errors import StocktakeError
from stocktake.output.destination import opened
from stocktake.output.files import write


def export_to(path: Path) -> None:
    write(pl.DataFrame({"id": [1]}), "csv", path, title="assets")


@pytest.fixture
def earlier(tmp_path: Path) -> Path:
    path = tmp_path / "assets.csv"
    path.write_text("earlier\n")
    return path


def test_an_existing_file_survives_a_failure(earlier):
    with pytest.raises(StocktakeError, match=r"assets\.csv: No space left"), opened(earlier) as stream:
        stream.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert earlier.read_text() == "earlier\n"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_replaced_file_keeps_its_permissions_and_symbolic_links(earlier):
    earlier.chmod(0o600)
    link = earlier.with_name("latest.csv")
    link.symlink_to(earlier)
    export_to(link)
    assert earlier.read_text() == "id\n1\n"
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o600


def test_a_redirected_descriptor_is_written_to_and_not_replaced(earlier):
    with earlier.open("ab") as redirected:
        export_to(Path(f"/dev/fd/{redirected.fileno()}"))
    assert earlier.read_text() == "earlier\nid\n1\n"


def test_a_named_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        export_to(pipe)
        assert reader.read() == "id\n1\n"


def test_a_closed_pipe_keeps_its_errno():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb", buffering=0) as stream, pytest.raises(BrokenPipeError) as raised:
        write(pl.DataFrame({"id": [1]}), "csv", stream, title="assets")
    assert raised.value.errno == errno.EPIPE


@pytest.mark.parametrize(
    ("name", "reason"),
    [("missing/a.csv", "there is no folder"), (".", "Is a directory"), ("assets.csv/a.csv", "Not a directory")],
)
def test_an_unwritable_path_says_why(earlier, name, reason):
    with pytest.raises(StocktakeError, match=f"Cannot write .*: {reason}"):
        export_to(earlier.parent / name)
