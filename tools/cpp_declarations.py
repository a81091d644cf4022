"""Lists the names that the C++ headers declare for users, from Clang's syntax tree."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

COMPILER = "clang++-19"
PUBLIC_SOURCE = "#include <ndrt/ndrt.h>\n#include <ndrt/ops/custom.h>\n"
WRAPPERS = {"ClassTemplateDecl", "FunctionTemplateDecl", "VarTemplateDecl", "TypeAliasTemplateDecl"}
KINDS = {"CXXMethod", "CXXRecord", "Concept", "Enum", "EnumConstant", "Field", "Function", "TypeAlias", "Using", "Var"}

Node = dict[str, Any]


@dataclass
class Declaration:
    """One in a namespace. The bases of an alias are what it stands for."""

    namespace: str
    name: str
    header: Path
    is_struct: bool
    members: set[str] = field(default_factory=set)
    bases: list[str] = field(default_factory=list)


def compiled(root: Path, source: str, *flags: str) -> str:
    includes = [f"-I{folder}" for folder in (root / "include", *root.glob("*/include"))]
    command = [COMPILER, "-std=c++20", *includes, *flags, "-xc++", "-"]
    return subprocess.run(command, input=source, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def syntax_trees(root: Path, source: str = PUBLIC_SOURCE) -> list[Node]:
    last_file = ""

    def fill_in_file(node: Node) -> Node:
        """Clang names a location's file only where it differs from the one before."""
        nonlocal last_file
        if "offset" in node:
            last_file = node.setdefault("file", last_file)
        return node

    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=ndrt"]
    text = compiled(root, source, "-fsyntax-only", "-w", *dump)
    return list(json.loads("[" + text.replace("\n}\n{", "\n},{") + "]", object_hook=fill_in_file))


def visible_children(node: Node, hidden: tuple[str, ...] = ("private",)) -> Iterator[Node]:
    is_private = node.get("tagUsed") == "class"
    for child in node.get("inner", []):
        if child.get("kind") == "AccessSpecDecl":
            is_private = child["access"] in hidden
        elif child.get("kind") in WRAPPERS and not is_private:
            # A template's instances come after what it declares.
            yield from list(visible_children(child))[:1]
        # A member that is defined outside its class was listed with the class.
        elif not (is_private or child.get("isImplicit") or "parentDeclContextId" in child):
            is_listed = child.get("kind", "").removesuffix("Decl") in {*KINDS, "Namespace"} and "name" in child
            if is_listed and not child.get("explicitlyDeleted"):
                yield child


def plain_name(text: str) -> str:
    return re.sub(r"<.*", "", text).rpartition("::")[2]


def walk(namespace: Node, scope: str) -> Iterator[Declaration]:
    for node in visible_children(namespace):
        if node["kind"] == "NamespaceDecl":
            yield from walk(node, scope if node.get("isInline") else f"{scope}::{node['name']}")
            continue
        header = Path(node["loc"].get("expansionLoc", node["loc"])["file"])
        found = Declaration(scope, node["name"].rpartition("::")[2], header, node.get("tagUsed") == "struct")
        if node["kind"] in ("CXXRecordDecl", "EnumDecl"):
            # Users derive from no class of `detail`.
            children = visible_children(node, ("private", "protected") if "::detail" in scope else ("private",))
            found.members = {child["name"].rpartition("::")[2] for child in children} - {found.name}
            found.bases = [plain_name(base["type"]["qualType"]) for base in node.get("bases", [])]
        elif node["kind"] == "TypeAliasDecl":
            found.bases = [plain_name(node["type"]["qualType"])]
        if node["kind"] != "CXXRecordDecl" or node.get("completeDefinition"):
            yield found


def declarations(root: Path) -> list[Declaration]:
    """Those outside `detail`, each with the members that it inherits."""
    roots = [node for node in syntax_trees(root) if node["kind"] == "NamespaceDecl"]
    found = [each for node in roots for each in walk(node, node["name"])]

    def members_of(derived: Declaration, *path: str) -> set[str]:
        bases = [each for each in found if each.name in derived.bases and each.name not in path]
        return derived.members.union(*(members_of(base, *path, base.name) for base in bases))

    for each in found:
        each.members = members_of(each)
    return [each for each in found if "::detail" not in each.namespace]
