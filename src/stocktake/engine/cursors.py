"""Which of a source's files are new. Content decides, so a file that is only copied or touched is not read again."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from stocktake.config.syntax import SourceSection
from stocktake.sources.files import File, digest
from stocktake.store.schema import DELIVERED

TOGETHER = "*"
"""Stands for the files of a snapshot, which are one delivery."""


@dataclass
class Cursor:
    files: list[File]
    settings: SourceSection
    types: dict[str, str]
    """The type of each mapped field, which has a say in how its column is read."""
    history: pl.DataFrame
    """All versions of the source's lines in `DELIVERED`, each with whether it is `undone`."""
    full: bool
    digests: dict[str, str] = field(default_factory=dict)
    """What is being loaded, under the name that the cursor keeps it by."""
    unchanged: list[str] = field(default_factory=list)
    rolled_back: list[str] = field(default_factory=list)

    @cached_property
    def reading(self) -> str:
        return digest((self.settings.model_dump_json(exclude={"path", "max_drop"}) + repr(self.types)).encode())

    @cached_property
    def loaded(self) -> pl.DataFrame:
        return self.history.filter(pl.col("until").is_null()).select(*DELIVERED.columns)

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """The files to load. Each is read once, so that what is loaded is what was digested."""
        in_force = {
            file: (content, reading)
            for file, content, reading in self.loaded.select("file", "digest", "reading").iter_rows()
        }
        latest = self.history.filter("original").sort("since").unique("file", keep="last")
        undone = dict(latest.filter("undone").select("file", "digest").iter_rows())
        together = self.settings.mode == "snapshot"
        for files in [self.files] if together else ([file] for file in self.files):
            name, contents = TOGETHER if together else files[0].name, [file.read() for file in files]
            content = digest(" ".join(sorted(map(digest, contents))).encode())
            # Files apply in name order, so those after one that is loaded are loaded again, over it.
            if not (self.full or self.digests) and in_force.get(name) == (content, self.reading):
                self.unchanged.append(name)
            elif not self.full and undone.get(name) == content:
                self.rolled_back.append(name)
            else:
                self.digests[name] = content
                while contents:
                    yield files[-len(contents)].name, contents.pop(0)

    def after(self, read: pl.Series, filtered: pl.Series) -> pl.DataFrame:
        """The cursor's new lines, given the file of each row that was read and of each that was filtered."""

        def counts(files: pl.Series) -> dict[str, int]:
            return {TOGETHER: len(files)} if TOGETHER in self.digests else dict(files.value_counts().iter_rows())

        kept, left_out = counts(read), counts(filtered)
        lines = [
            (None, name, content, self.reading, kept.get(name, 0) + left_out.get(name, 0), left_out.get(name, 0))
            for name, content in self.digests.items()
        ]
        return pl.DataFrame(lines, DELIVERED.columns, orient="row")
