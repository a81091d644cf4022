"""Lists what users may rely on: the C and C++ headers, exported symbols, Python's names and the command's flags.

An entry is a line. `./dev generate` adds new ones to the record, and never takes one out. Edit it by hand only for
what breaks no program, such as a type that is spelled another way.
"""

import ast
import importlib
import inspect
import pkgutil
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import ndrt
from cpp_declarations import Declarations

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests/tools/public_surface.txt"
C_HEADERS = ["c_api/include/ndrt/c_api.h", "warpctc/include/ctc.h"]
# Users do not call these, and some come and go with Python's version.
MACHINERY = {
    f"__{name}__"
    for name in [
        "annotate_func",
        "getnewargs",
        "getstate",
        "hash",
        "new",
        "reduce",
        "replace",
        "repr",
        "setattr",
        "setstate",
        "str",
    ]
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(library: Path, declared: set[str]) -> Iterator[str]:
    """Those of public functions. Weak symbols are inline functions, which a compiler may or may not emit."""
    public = {entry.split(": ")[0] for entry in declared}
    for line in output_of("nm", "--dynamic", "--demangle", "--defined-only", "--without-symbol-versions", library).splitlines():
        _, kind, name = line.split(" ", 2)
        name = re.sub(r"\[abi:\w+\]|(?<!operator)\(.*", "", name)
        if kind == "T" and (name.startswith("ndrt_") or name in public):
            yield f"symbol {name}"


def c_declarations(header: Path) -> Iterator[str]:
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(), flags=re.DOTALL)
    text = re.sub(r'^\s*#.*|extern "C" \{|^\}$', "", text, flags=re.MULTILINE)
    for match in re.finditer(r"(?:[^;{]|\{(?:[^{}]|\{[^}]*\})*\})+;", text):
        declaration = " ".join(match[0].split())
        if enumerators := re.search(r"\benum\b[^{]*\{(.*)\}", declaration):
            yield from (f"c {enumerator.strip()}" for enumerator in enumerators[1].split(",") if enumerator.strip())
        else:
            yield f"c {declaration}"


def signature(function: Any) -> inspect.Signature:
    """What `inspect` makes of a nanobind function varies with Python's version, so we read its first overload."""
    if not hasattr(function, "__nb_signature__"):
        return inspect.signature(function)
    text, _, defaults = function.__nb_signature__[0]
    definition = ast.parse(re.sub(r"\\=?(\d+)", r"defaults[\1]", text) + ": ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            node.annotation = None
    return inspect.signature(eval(f"lambda {ast.unparse(definition.args)}: None", {"defaults": defaults}))


def arguments(function: Any) -> str:
    """Those that may be passed by position, then a slash, then the rest."""
    try:
        parameters = signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""
    by_position: list[str] = []
    by_name: list[str] = []
    for parameter in parameters:
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if isinstance(parameter.default, bool | int | float | str | None):
            text += "=" + repr(parameter.default).replace(" ", "")
        elif parameter.default is not parameter.empty:
            text += "="
        (by_name if parameter.kind >= parameter.KEYWORD_ONLY else by_position).append(text)
    return f": {' '.join([*by_position, '/', *by_name])}"


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("ndrt")


def members(name: str, kind: type) -> Iterator[str]:
    for base in filter(is_ours, kind.__mro__):
        for member in vars(base).keys() - MACHINERY:
            value = getattr(kind, member, None)
            if not member.startswith("_") or (member.startswith("__") and inspect.isroutine(value)):
                yield f"python {name}.{member}{arguments(value)}"


def public_modules() -> Iterator[ModuleType]:
    found = ["ndrt", *(module.name for module in pkgutil.walk_packages(ndrt.__path__, "ndrt."))]
    return (importlib.import_module(name) for name in sorted(found) if "._" not in name)


def python_names() -> Iterator[str]:
    described: set[type] = set()
    for module in public_modules():
        names = vars(module).get("__all__") or [name for name, value in vars(module).items() if is_ours(value)]
        for name in (name for name in names if not name.startswith("_")):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                yield f"python {path}"
                if value not in described:
                    described.add(value)
                    yield from members(path, value)
            else:
                yield f"python {path}{arguments(value)}"


def flags(program: Path) -> Iterator[str]:
    overview = output_of(program, "--help")
    listing = re.split(r"subcommands:\n", overview, flags=re.IGNORECASE)[1].split("\n\n")[0]
    for command in [[], *([name] for name in re.findall(r"^  (\w+)", listing, flags=re.MULTILINE))]:
        for flag in re.findall(r"^\s+(?:-\w, *)?(--[\w-]+)", output_of(program, *command, "--help"), re.MULTILINE):
            yield " ".join(["command", *command, flag])


def current() -> set[str]:
    """That of the build which `ndrt` was imported from."""
    build = Path(ndrt.__file__).parents[2]
    in_headers = (entry for header in C_HEADERS for entry in c_declarations(ROOT / header))
    declared = Declarations().entries
    return {
        *in_headers,
        *(f"c++ {entry}" for entry in declared),
        *symbols(build / "lib/libndrt.so", declared),
        *python_names(),
        *flags(build / "bin/ndrt"),
    }


def recorded() -> set[str]:
    return set(RECORD.read_text().splitlines())


def extends(new: str, old: str) -> bool:
    """A function may gain optional arguments: at the end, or in Python by name."""
    if not old.startswith(("python ", "c++ ")) or ": " not in old or ": " not in new:
        return False
    (new_head, new_rest), (old_head, old_rest) = new.split(" /", 1), old.split(" /", 1)
    gained = [*new_head.removeprefix(old_head).split(), *set(new_rest.split()) - set(old_rest.split())]
    is_kept = f"{new_head} ".startswith(f"{old_head} ") and set(old_rest.split()) <= set(new_rest.split())
    return is_kept and all("=" in argument or argument.startswith("*") for argument in gained)


def missing(old: Iterable[str], new: set[str]) -> list[str]:
    return sorted(entry for entry in old if entry not in new and not any(extends(other, entry) for other in new))


if __name__ == "__main__":
    now = current()
    RECORD.write_text("".join(f"{entry}\n" for entry in sorted({*now, *missing(recorded(), now)})))
