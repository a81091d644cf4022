"""Runs clang-tidy on the C and C++ sources that a build compiles, but for those that passed and have not changed.

clang-tidy cannot parse this CUDA. For .cu files, the build makes nvcc's warnings errors.
"""

import argparse
import functools
import hashlib
import importlib.util
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Earlier releases walk the system's headers again for each source, which more than doubles the time.
CLANG_TIDY = "clang-tidy-22"


@functools.cache
def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@functools.cache
def digest_of(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def flags_by_source(build: Path) -> dict[Path, list[str]]:
    found: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        # The build also compiles nanobind, and sources that it has written or fetched.
        is_ours = source.is_relative_to(ROOT) and not source.is_relative_to(build) and "nanobind" not in source.parts
        if is_ours and source.suffix in (".c", ".cpp"):
            found.setdefault(source, words[1 : words.index("-o")])
    # PyTorch builds this one, so CMake has no command for it.
    torch = importlib.util.find_spec("torch")
    assert torch is not None
    headers = Path(str(torch.origin)).with_name("include")
    found[ROOT / "examples/torch_extension/binding.cpp"] = [
        "-std=c++20",
        f"-I{ROOT}/runtime/include",
        f"-isystem{headers}",
    ]
    return found


def findings(source: Path, flags: list[str], cache: Path) -> str:
    """Empty if the source passes. The cache then holds a digest of every file that clang-tidy read for it."""
    # GCC's folder has omp.h.
    flags = [*flags, "-idirafter", output_of("g++", "-print-file-name=include")]
    command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(source), "--", *flags]
    key = repr([output_of(CLANG_TIDY, "--version"), digest_of(ROOT / ".clang-tidy"), command]).replace(str(ROOT), "")
    entry = cache / hashlib.sha256(key.encode()).hexdigest()
    if entry.exists() and all(digest_of(ROOT / name) == old for name, old in json.loads(entry.read_text()).items()):
        return ""
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        rule, digests = Path(folder, "rule"), Path(folder, "digests")
        result = subprocess.run([*command, f"-Wp,-MD,{rule}"], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            return result.stdout or f"{source}: status {result.returncode}\n{result.stderr}"
        _, *names = shlex.split(rule.read_text().replace("\\\n", " "))
        digests.write_text(json.dumps({name.removeprefix(f"{ROOT}/"): digest_of(Path(name)) for name in names}))
        digests.replace(entry)
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("only", type=Path, nargs="*", help="sources or folders; the default is all")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    sources = {
        source: flags
        for source, flags in flags_by_source(options.build.resolve()).items()
        if any(source.is_relative_to(path.resolve()) for path in options.only or [ROOT])
    }
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for text in pool.map(functools.partial(findings, cache=options.cache), sources, sources.values()):
            print(text, end="", flush=True)
            failures += bool(text)
    print(f"clang-tidy: {len(sources) - failures} of {len(sources)} sources pass")
    return 1 if failures or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
