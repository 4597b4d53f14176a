"""Opens the file that an export is written to."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stocktake.errors import StocktakeError

# These lead to a regular file when the shell redirects them, and that file is not ours to replace.
_OPEN_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/[^/]+)/fd/\d+")


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A stream to `path`. A regular file is replaced whole or not at all."""
    try:
        with path.open("ab") if _is_stream(path) else _replacing(Path(os.path.realpath(path))) as stream:
            yield stream
    except BrokenPipeError:
        # A reader that has seen enough, such as `head`, is not a fault to report.
        raise
    except OSError as error:
        reason = f"there is no folder {path.parent}" if error.errno == errno.ENOENT else error.strerror or error
        raise StocktakeError(f"Cannot write {path}: {reason}.") from error


def _is_stream(path: Path) -> bool:
    return bool(_OPEN_DESCRIPTOR.fullmatch(str(path))) or (path.exists() and not path.is_file())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    draft = path.with_name(f".stocktake-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
