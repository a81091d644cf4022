"""Checks that each layer includes only itself and the layers below it, and that public headers stay public."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["runtime", "ops", "params"]
FRONT_DOORS = ["c_api", "cli", "python_bindings", "warpctc"]
PRIVATE_LIBRARIES = ("fmt/", "hwy/", "nlohmann/", "zip.h", "omp.h", "cub/", "cublas", "cuda")


def problems_of(path: Path, text: str) -> Iterator[str]:
    """`path` is relative to the repository's root."""
    layer = path.parts[0]
    is_public = "include" in path.parts
    for quote, target in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.MULTILINE):
        included = target.removeprefix("ndrt/").split("/")[0]
        if layer in LAYERS and (included == "ndrt.h" or included in LAYERS[LAYERS.index(layer) + 1 :]):
            yield f"{layer}/ may not include {target}"
        if included.removesuffix(".h") in FRONT_DOORS and layer not in (included.removesuffix(".h"), "examples"):
            yield f"{layer}/ may not include {target}"
        if quote == '"' and (is_public or (layer == "examples" and included in LAYERS)):
            yield f"only the library's own sources may include {target}"
        if is_public and path.suffix == ".h" and path.name != "fmt.h" and target.startswith(PRIVATE_LIBRARIES):
            yield f"a public header may not need {target}"


def main() -> int:
    problems = [
        f"{path.relative_to(ROOT)}: {problem}"
        for folder in [*LAYERS, *FRONT_DOORS, "include", "examples"]
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in {".h", ".c", ".cpp", ".cuh", ".cu"}
        for problem in problems_of(path.relative_to(ROOT), path.read_text())
    ]
    print("\n".join(problems) or "The layers are in order.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
