"""Checks that a folder includes only the layers below it, and only what those offer in include/ and internal/."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["runtime", "ops", "params", "graph", "gluon", "decoding", "data"]
FRONT_DOORS = ["c_api", "cli", "predict", "python_bindings", "warpctc"]
USERS = ["include", "examples", "benchmarks"]
PRIVATE_LIBRARIES = ("fmt/", "hwy/", "nlohmann/", "zip.h", "pcre2.h", "omp.h", "cub/", "cublas", "cuda")


def problems_of(path: Path, text: str) -> Iterator[str]:
    """`path` is relative to the repository's root."""
    folder = path.parts[0]
    is_public, is_internal = "include" in path.parts, "internal" in path.parts
    for quote, target in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.MULTILINE):
        owner = target.removeprefix("ndrt/").split("/")[0]
        is_above = folder in LAYERS and (owner == "ndrt.h" or owner in LAYERS[LAYERS.index(folder) + 1 :])
        front_door = owner.removesuffix(".h")
        if is_above or (front_door in FRONT_DOORS and folder not in (front_door, *USERS)):
            yield f"{folder}/ may not include {target}"
        elif quote == '"' and (is_public or (folder in USERS and owner in LAYERS)):
            yield f"only the library's own sources may include {target}"
        elif quote == '"' and owner in LAYERS and "/internal/" not in target and (owner != folder or is_internal):
            yield f"{target} is private: what other folders use belongs in {owner}/internal/"
        elif is_public and path.suffix == ".h" and path.name != "fmt.h" and target.startswith(PRIVATE_LIBRARIES):
            yield f"a public header may not need {target}"


def main() -> int:
    problems = [
        f"{path.relative_to(ROOT)}: {problem}"
        for folder in [*LAYERS, *FRONT_DOORS, *USERS]
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in {".h", ".c", ".cpp", ".cuh", ".cu"}
        for problem in problems_of(path.relative_to(ROOT), path.read_text())
    ]
    print("\n".join(problems) or "The layers are in order.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
