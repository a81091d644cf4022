"""The lines of index files, image lists and tables of numbers."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from . import error

PathLike = str | os.PathLike[str]


def numbered_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """Those that are not blank. Bytes that are not UTF-8 stay as they are, since they may be part of a file's name."""
    with Path(path).open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise error.FormatError(f"cannot read '{path}': it is not UTF-8 text")
            if not line.isspace():
                yield number, line.removesuffix("\n")


def refuse_line(path: PathLike, number: int, line: str, expected: str) -> NoReturn:
    raise error.FormatError(f"cannot read '{path}' at line {number}: expected {expected}, got {line!r:.80}") from None
