from collections.abc import Callable
from typing import Any

import pytest

from stocktake.sources.formats import Column, ReadOptions, read_files


@pytest.fixture
def read() -> Callable[..., list[tuple[Any, ...]]]:
    """Reads the named columns of one file, as rows of (row, fault, cells…)."""

    def read(name: str, content: str | bytes, *names: str, numeric: bool = False, **options: str) -> list[Any]:
        columns = [Column(header, f"c{index}", f"mapped to f{index}", numeric) for index, header in enumerate(names)]
        data = content.encode() if isinstance(content, str) else content
        return read_files([(name, data)], columns, ReadOptions(**options)).drop("file").rows()

    return read
