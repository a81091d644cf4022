"""Makes the Python reference of the classes' signatures and docstrings.

It shows no annotation, and no text that Python wrote itself, since both vary with Python's version.
"""

import ast
import functools
import importlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

from ndrt import _ops, _records
from reference_text import assemble, item, prose

HEAD = """\
# Python reference

`./dev generate` writes this page from the classes' docstrings, which `help` shows too, with the types. The built-in
layers, losses, optimizers, schedules and initializers have [a page of their own](classes.md), and so have
[the ops](ops.md). A class also has the members of its bases. A name that only this page shows
[may change](reliability.md#later-releases).
"""

# The modules of each topic, without "ndrt.". A class is listed in the first that exports it.
TOPICS = {
    "Arrays and models": ["", "nd", "autograd", "operator"],
    "Parameters and blocks": ["gluon", "gluon.nn", "gluon.rnn", "gluon.loss", "gluon.contrib.nn", "gluon.contrib.rnn"],
    "Training": ["init", "optimizer", "lr_scheduler", "metric"],
    "Data": [
        *("gluon.data", "gluon.data.vision", "gluon.data.vision.transforms", "gluon.contrib.data"),
        *("io", "image", "recordio"),
    ],
    "Symbols": ["sym", "module", "model"],
    "Decoding": ["decoding"],
}

# Their constructors take ndrt's own objects.
NOT_MADE_BY_USERS = {"BeamSearchDecoderCTC", "Graph", "Stream", "Symbol"}


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("ndrt")


def default_text(value: object) -> str:
    """The `repr` of a function or a plain object holds an address."""
    if inspect.isroutine(value) or inspect.isclass(value):
        return value.__name__
    return "..." if " at 0x" in repr(value) else repr(value)


def python_arguments(function: Any) -> str:
    class Shown(str):
        __repr__ = str.__str__

    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else Shown(default_text(each.default)),
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))[1:-1]


def native_arguments(text: str, defaults: tuple[object, ...] | None) -> str:
    """nanobind's signature has a backslash and a number for each default."""
    filled = re.sub(r"\\=?(\d+)", lambda match: default_text((defaults or ())[int(match[1])]), text)
    (arguments,) = (node for node in ast.walk(ast.parse(f"{filled}: ...")) if isinstance(node, ast.arguments))
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(arguments)


def overloads(function: Any, is_bound: bool = True) -> list[tuple[str, str | None]]:
    """The arguments and the docstring of each. A method's first argument is left out."""
    if hasattr(function, "__nb_signature__"):
        found = [(native_arguments(text, defaults), doc) for text, doc, defaults in function.__nb_signature__]
    else:
        found = [(python_arguments(function), function.__doc__)]
    return [(re.sub(r"^\w+(, /)?(, )?", "", arguments) if is_bound else arguments, doc) for arguments, doc in found]


def member_items(owner: type, name: str, member: Any) -> Iterator[str]:
    if isinstance(member, classmethod | staticmethod) or type(member).__name__ == "nb_func":
        for arguments, doc in overloads(getattr(member, "__func__", member), isinstance(member, classmethod)):
            yield item(f"{owner.__name__}.{name}({arguments})", doc)
    elif isinstance(member, property):
        # Without a docstring, nanobind's has its signature for one.
        yield item(name, getattr(member.fget, "__nb_signature__", [(None, member.__doc__)])[0][1])
    elif isinstance(member, functools.cached_property):
        yield item(name, member.__doc__)
    elif inspect.isfunction(member) or hasattr(member, "__nb_signature__"):
        yield from (item(f"{name}({arguments})", doc) for arguments, doc in overloads(member))
    elif name in getattr(owner, "_fields", ()):
        yield item(name, None)


def constructors(made: type) -> list[tuple[str, str | None]]:
    if made.__name__ in NOT_MADE_BY_USERS:
        return []
    init = inspect.getattr_static(made, "__init__")
    is_native = hasattr(init, "__nb_signature__")
    return overloads(init) if is_native or (inspect.isfunction(init) and is_ours(init)) else []


def describe_members(made: type, listed_bases: list[type]) -> str:
    """Its own, and those of its bases that have no entry."""
    inherited = {base for each in listed_bases for base in each.__mro__}
    members: dict[str, Any] = {}
    for base in reversed(made.__mro__):
        if is_ours(base) and base not in inherited:
            members |= vars(base)
    ops = sorted(name for name in _ops.methods if members.get(name) is _ops.methods[name])

    text = ""
    for name in sorted(members.keys() - ops, key=lambda name: (name.lower(), name)):
        member = members[name]
        # A property may override what a base sets in its `__init__`.
        is_override = any(hasattr(base, name) or isinstance(member, property) for base in listed_bases)
        if (name[0] != "_" or name == "__call__") and (member.__doc__ or not is_override):
            text += "".join(member_items(made, name, member))
    if issubclass(made, dict):
        text += "".join(item(key, None) for key in made.__annotations__)
    if ops:
        text += f"\nThese [ops](ops.md) are methods too: {', '.join(f'`{name}`' for name in ops)}.\n"
    return text


def describe(made: type, paths: dict[type, str]) -> str:
    doc = prose(inspect.cleandoc(made.__doc__ or ""))
    # A named tuple without a docstring gets its signature for one.
    text = f"\n### {paths[made]}\n\n{'' if doc.startswith(f'{made.__name__}(') else doc}\n\n"
    listed = [base for base in made.__mro__[1:] if base in paths]
    if nearest := [base for base in listed if not any(base in other.__mro__[1:] for other in listed)]:
        links = [f"[`{base.__name__}`](#{paths[base].replace('.', '').lower()})" for base in nearest]
        text += f"Derives from {' and '.join(links)}.\n\n"
    text += "".join(item(f"{made.__name__}({arguments})", doc) for arguments, doc in constructors(made))
    return text + describe_members(made, listed)


def classes_of(name: str) -> Iterator[tuple[type, str]]:
    module = importlib.import_module(f"ndrt.{name}".rstrip("."))
    from_records = {constructor.made for constructor in _records.CONSTRUCTORS}
    for exported in sorted(module.__all__):
        value = getattr(module, exported)
        if inspect.isclass(value) and is_ours(value) and value not in from_records:
            yield value, f"{module.__name__}.{value.__name__}"


def page() -> str:
    paths: dict[type, str] = {}
    topics: dict[str, list[type]] = {topic: [] for topic in TOPICS}
    for topic, modules in TOPICS.items():
        for made, path in (each for name in modules for each in classes_of(name)):
            if made not in paths:
                paths[made] = path
                topics[topic].append(made)
    return assemble(HEAD, {topic: "".join(describe(made, paths) for made in topics[topic]) for topic in topics})
