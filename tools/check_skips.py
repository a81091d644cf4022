"""Reads the JUnit reports of GoogleTest and pytest, and fails if a test was skipped for a reason that is not listed."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# `./dev test` installs everything else that a test needs.
EXPECTED = [
    "no GPU",
    "could not import 'cupy[.'].*",
    "no real files: set NDRT_TEST_DATA",
    "no MXNet: run ./dev test --mxnet",
    "(NDRT_DEBUG|NDRT_EXACT_ALLOCATIONS|ASan) .*",
    "this (CPU|file system|user) .*",
    "this PyTorch has no jit.trace",
]


def skips(report: Path) -> Iterator[tuple[str, str]]:
    """Each skipped test, and its reason."""
    for case in ElementTree.parse(report).iter("testcase"):
        for skip in case.iter("skipped"):
            # GoogleTest puts the place on a line before the reason.
            reason = re.sub(r"\A.*:\d+\n", "", skip.get("message", "")).strip()
            # pytest has the reason for skipping a whole file in the element's text.
            if reason == "collection skipped":
                reason = str(skip.text)
            yield f"{case.get('classname')}.{case.get('name')}", reason


def main(reports: list[str]) -> int:
    found = [skip for report in reports for skip in skips(Path(report))]
    unexpected = [(test, reason) for test, reason in found if not re.fullmatch("|".join(EXPECTED), reason)]
    for test, reason in unexpected:
        print(f"{test} was skipped for a reason that tools/check_skips.py does not list: {reason}")
    print(f"{len(found)} tests were skipped, {len(unexpected)} of them unexpectedly")
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
