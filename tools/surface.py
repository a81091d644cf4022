"""Keeps the list of the names that users may rely on: those that the manual shows, and those that are declared by a
header that it links.

`./dev generate` adds new names, and never takes one out. A name counts as shown if it and its class are words of the
manual's code, so one may get in by chance: that is the only kind to take out by hand.
"""

import ast
import importlib
import inspect
import pkgutil
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cpp_declarations
import ndrt

ROOT = Path(__file__).resolve().parent.parent
LISTING = ROOT / "tests/tools/public_surface.txt"
FOR_DEVELOPERS = {"architecture.md", "building.md", "choices.md", "performance.md", "reliability.md"}
# The references of classes list whatever exists, which is no promise.
UNREAD = {*FOR_DEVELOPERS, "cpp_reference.md", "python_reference.md"}
HEADERS = ["ndrt.h", "fmt.h", "c_api.h", "runtime/ndarray.h", "runtime/strided_view.h"]
C_HEADERS = ["c_api/include/ndrt/c_api.h", "predict/include/mxnet/c_predict_api.h", "warpctc/include/ctc.h"]
# The languages' syntax calls these, so the manual shows them without naming them.
OPERATORS = re.compile(
    r"__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor)|eq|ne|[lg][te]|neg|pos|abs|invert"
    r"|[gs]etitem|len|iter|contains|call|enter|bool|int|float|index|array|dlpack|dlpack_device)__|operator(?!=$)\W+"
)

# A name as it is listed, and whether it is promised.
Entry = tuple[str, bool]


class Manual:
    def __init__(self, root: Path) -> None:
        pages = [page for page in (root / "README.md", *root.glob("docs/*.md")) if page.name not in UNREAD]
        self.headers = {
            (page.parent / link).resolve() for page in pages for link in re.findall(r"\]\((\S+\.h)\)", page.read_text())
        }
        code = [span for page in pages for span in re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL)]
        code += [path.read_text() for path in root.glob("examples/**/*.*") if path.suffix[1:] in ("cpp", "cu", "py")]
        self.words = set(re.findall(r"\w+", re.sub(r"(//|# ).*", "", "\n".join(code))))

    def shows(self, *names: str) -> bool:
        return all(name in self.words or OPERATORS.fullmatch(name) for name in names)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def c_entries(header: Path) -> Iterator[Entry]:
    """Programs in other languages restate these declarations, so they are kept whole."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(), flags=re.DOTALL)
    text = re.sub(r'^\s*#.*|extern "C" \{|^\}$|\b(NDRT_\w+_API|MXNET_DLL)\b', "", text, flags=re.MULTILINE)
    for match in re.finditer(r"(?:[^;{]|\{(?:[^{}]|\{[^}]*\})*\})+;", text):
        declaration = " ".join(match[0].split())
        enumerators = re.search(r"\benum\b[^{]*\{(.*)\}", declaration)
        parts = enumerators[1].split(",") if enumerators else [declaration]
        yield from ((f"c {part.strip()}", True) for part in parts if part.strip())


def cpp_entries(root: Path, manual: Manual) -> Iterator[Entry]:
    for each in cpp_declarations.declarations(root):
        is_linked = each.header in manual.headers
        is_capacity = each.name.startswith("kMax")
        is_shown = is_linked or (manual.shows(*each.namespace.split("::")[1:], each.name))
        yield f"c++ {each.namespace}::{each.name}", is_shown and not is_capacity
        for member in each.members:
            yield f"c++ {each.namespace}::{each.name}: {member}", is_shown and (is_linked or manual.shows(member))
            # The manual sets options and reads results without naming their structs, which may thus be renamed.
            yield f"c++ {each.namespace}::*: {member}", not is_shown and manual.shows(member) and each.is_struct


def arguments(function: Any) -> list[str]:
    """Those that may be passed by name."""
    # What `inspect` makes of a nanobind function varies with Python's version.
    if callable(function) and hasattr(function, "__nb_signature__"):
        trees = [ast.parse(re.sub(r"\\=?\d+", "...", text) + ": ...") for text, *_ in function.__nb_signature__]
        lists = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.arguments)]
        return [argument.arg for node in lists for argument in node.args + node.kwonlyargs]
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def is_ours(value: Any) -> bool:
    # The stand-in for a module that ndrt lacks is of a class of ours.
    return str(getattr(value, "__module__", "")).startswith("ndrt") and not inspect.ismodule(value)


def python_values() -> Iterator[tuple[str, Any]]:
    found = ["ndrt", *(module.name for module in pkgutil.walk_packages(ndrt.__path__, "ndrt."))]
    for module in (importlib.import_module(name) for name in sorted(found) if "._" not in name):
        names = vars(module).get("__all__") or [name for name, value in vars(module).items() if is_ours(value)]
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in names if name[0] != "_")


def python_entries(manual: Manual) -> Iterator[Entry]:
    def argument_entries(path: str, function: Any, is_shown: bool) -> Iterator[Entry]:
        for argument in set(arguments(function)) - {"self"}:
            yield f"python {path}(): {argument}", is_shown and manual.shows(argument)

    values = list(python_values())
    shown = {path: value for path, value in values if manual.shows(*path.split("."))}
    for path, value in values:
        yield f"python {path}", path in shown
        # The details are not repeated for a second path to a value, nor for a member that a class inherits.
        is_first = path == next((other for other in shown if shown[other] is value), None)
        yield from argument_entries(path, value.__init__ if inspect.isclass(value) else value, is_first)
        if not inspect.isclass(value):
            continue
        bases = [base for base in value.__mro__[1:] if any(base is other for other in shown.values())]
        for name in {name for base in filter(is_ours, value.__mro__) for name in vars(base)}:
            is_shown = is_first and manual.shows(name) and not any(hasattr(base, name) for base in bases)
            if name[0] != "_" or OPERATORS.fullmatch(name):
                yield f"python {path}: {name}", is_shown
            if name[0] != "_":
                yield from argument_entries(f"{path}.{name}", getattr(value, name, None), is_shown)


def command_entries(program: Path, manual: Manual) -> Iterator[Entry]:
    listing = re.split(r"subcommands:\n", output_of(program, "--help"), flags=re.IGNORECASE)[1].split("\n\n")[0]
    for command in [[], *([name] for name in re.findall(r"^  (\w+)", listing, flags=re.MULTILINE))]:
        for flag in re.findall(r"^\s+(?:-\w, *)?(--[\w-]+)", output_of(program, *command, "--help"), re.MULTILINE):
            yield f"{' '.join(['command ndrt', *command])}: {flag}", manual.shows(*re.findall(r"\w+", flag))


def current(root: Path = ROOT) -> tuple[set[str], set[str]]:
    """Every name of the build that `ndrt` was imported from, and those of them that the manual promises."""
    manual, folders = Manual(root), [root / "include", *root.glob("*/include")]
    entries = [
        *((f"header ndrt/{name}", True) for name in HEADERS if any((f / "ndrt" / name).exists() for f in folders)),
        *(entry for header in C_HEADERS for entry in c_entries(root / header)),
        *cpp_entries(root, manual),
        *python_entries(manual),
        *command_entries(Path(ndrt.__file__).parents[2] / "bin/ndrt", manual),
    ]
    entries += [(name.partition(": ")[0], is_promised) for name, is_promised in entries]
    return {name for name, _ in entries}, {name for name, is_promised in entries if is_promised}


def read(path: Path = LISTING) -> set[str]:
    """A line is a name, and after a colon its members, arguments or flags."""
    lines = [line.partition(": ") for line in path.read_text().splitlines()]
    return {owner for owner, _, _ in lines} | {
        f"{owner}: {part}" for owner, _, parts in lines for part in parts.split()
    }


def write(names: Iterable[str], path: Path = LISTING) -> None:
    lines: dict[str, list[str]] = {}
    for owner, _, part in sorted(name.partition(": ") for name in names):
        lines.setdefault(owner, []).extend(part.split())
    path.write_text(
        "".join(f"{owner}: {' '.join(parts)}\n" if parts else f"{owner}\n" for owner, parts in lines.items())
    )


if __name__ == "__main__":
    write(read() | current()[1])
