"""What the Python package costs before it does anything."""

import statistics
import subprocess
import sys
from pathlib import Path

import timing

ROOT = Path(__file__).resolve().parent.parent


def import_time(statement: str) -> float:
    """In a new process, in milliseconds."""
    program = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return 1e3 * float(subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout)


def run(device: str, _options: timing.Options) -> None:
    if device != "cpu":
        print("It does not depend on the device.")
        return
    statements = ["import ndrt", "import ndrt, numpy", "import torch"]
    # The first round fills the caches.
    rounds = [[import_time(statement) for statement in statements] for _ in range(4)][1:]
    timing.print_header("In a new process", "Milliseconds")
    for statement, times in zip(statements, zip(*rounds, strict=True), strict=True):
        timing.print_row([f"`{statement}`", f"{statistics.median(times):.0f}"])
    sizes = [f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB" for wheel in sorted(ROOT.glob("dist/*.whl"))]
    print("", *(sizes or ["Run ./dev wheel first to see the wheel's size."]), sep="\n")
