"""Lists what the C++ headers declare for users, from Clang's syntax tree."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
COMPILER = "clang++-19"
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
WRAPPERS = {"ClassTemplateDecl", "FunctionTemplateDecl", "VarTemplateDecl", "TypeAliasTemplateDecl", "FriendDecl"}
NAMES = {"VarDecl", "TypeAliasDecl", "ConceptDecl", "UsingDecl"}

Node = dict[str, Any]


def namespaces() -> Iterator[Node]:
    folders = [ROOT / "include", *ROOT.glob("*/include")]
    command = [COMPILER, "-std=c++20", "-fsyntax-only", *(f"-I{folder}" for folder in folders)]
    command += ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=ndrt", "-xc++", "-"]
    source = "#include <ndrt/ndrt.h>\n#include <ndrt/ops/custom.h>\n"
    text = subprocess.run(command, input=source, check=True, stdout=subprocess.PIPE, text=True).stdout
    documents = json.loads("[" + text.replace("\n}\n{", "\n},{") + "]")
    return (node for node in documents if node["kind"] == "NamespaceDecl")


def children(node: Node, *kinds: str) -> list[Node]:
    found = (child for child in node.get("inner", []) if not child.get("isImplicit"))
    return [child for child in found if not kinds or child.get("kind") in kinds]


def unwrapped(node: Node) -> Node:
    """What a template or a friend declares. A template's instances come after that."""
    if node["kind"] not in WRAPPERS:
        return node
    return unwrapped(next(iter(children(node, "CXXRecordDecl", *FUNCTIONS, *NAMES, *WRAPPERS)), {"kind": None}))


def spelled(text: str) -> str:
    """In one word. A caller cannot tell a value from a reference to const."""
    return re.sub(r"^const (.*) &$", r"\1", text).replace("std::", "").replace("const ", "const-").replace(" ", "")


def signature(function: Node) -> str:
    parameters = children(function, "ParmVarDecl")
    arguments = [spelled(each["type"]["qualType"]) + "=" * ("init" in each) for each in parameters]
    text = function["type"]["qualType"]
    result = [] if function["kind"] == "CXXConstructorDecl" else ["->" + spelled(text.split("(")[0].strip())]
    flags = ["virtual"] if function.get("virtual") else []
    qualifiers = re.findall(r"const|noexcept|&+", text.rsplit(")", 1)[1].split("->")[0])
    return " ".join([*arguments, "/", *result, *flags, *qualifiers])


class Declarations:
    """A class also has what it inherits from a private base, and a field has its position."""

    def __init__(self) -> None:
        self.entries: set[str] = set()
        self.private_classes: dict[str, Node] = {}
        for node in namespaces():
            self.add_namespace(node, "")

    def add_namespace(self, node: Node, scope: str) -> None:
        scope += "" if node.get("isInline") else node["name"] + "::"
        for child in map(unwrapped, children(node)):
            if child["kind"] == "NamespaceDecl":
                self.add_namespace(child, scope)
            elif "detail::" in scope:
                if child.get("completeDefinition"):
                    self.private_classes[child["name"]] = child
            # A member that is defined outside its class was listed with the class.
            elif "parentDeclContextId" not in child:
                self.add(child, scope)

    def add(self, node: Node, scope: str) -> None:
        name = scope + node.get("name", "")
        if node["kind"] in FUNCTIONS:
            is_for_the_library = "detail::" in signature(node) and "OptionsRef" not in signature(node)
            if not is_for_the_library and not node.get("explicitlyDeleted"):
                self.entries.add(f"{name}: {signature(node)}")
        elif node["kind"] == "EnumDecl":
            for position, enumerator in enumerate(children(node, "EnumConstantDecl")):
                self.entries.add(f"{name}::{enumerator['name']} #{position}")
        elif node["kind"] == "CXXRecordDecl" and node.get("completeDefinition"):
            self.entries.add(name)
            self.add_members(node, name)
        elif node["kind"] in NAMES:
            self.entries.add(name)

    def add_members(self, node: Node, name: str, is_inherited: bool = False) -> None:
        for base in (base["type"]["qualType"] for base in node.get("bases", []) if base["access"] == "public"):
            if private := self.private_classes.get(base.split("<")[0].removeprefix("detail::")):
                self.add_members(private, name, is_inherited=True)
            else:
                self.entries.add(f"{name} is {spelled(base)}")
        visible = ["public"] if is_inherited else ["public", "protected"]
        access = "private" if node["tagUsed"] == "class" else "public"
        fields = children(node, "FieldDecl")
        for child in children(node):
            access = child.get("access", access)
            if child["kind"] == "FieldDecl" and access in visible:
                self.entries.add(f"{name}::{child['name']} #{fields.index(child)} {spelled(child['type']['qualType'])}")
            elif access in visible and not (child["kind"] == "FriendDecl" and "detail::" in str(child)):
                self.add(unwrapped(child), name + "::")
