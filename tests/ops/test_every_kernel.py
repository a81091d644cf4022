import re
import sys
from pathlib import Path


def test_every_compiled_kernel_runs_and_agrees_with_the_cpu(run, gpu, build):
    script = Path(__file__).with_name("launched_kernels.py")
    text = run(sys.executable, script, build / "lib/libndrt.so", env={"NDRT_BLAS": "0"}).stdout
    assert re.fullmatch(r"\s*launched ([1-9]\d+) of \1\n", text), text
