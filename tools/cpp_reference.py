"""Makes the C++ reference of the public headers' declarations and comments.

Clang's tree says what is public and where it stands, and the text is the header's own. That is read after the
preprocessor, so that what a macro declares is spelled out.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cpp_declarations import PUBLIC_SOURCE, Node, compiled, syntax_trees
from reference_text import assemble, item, prose

HEAD = """\
# C++ reference

`./dev generate` writes this page from the headers, all of which `<ndrt/ndrt.h>` includes. The functions that compute
are in the [op reference](ops.md), and the options of layers and optimizers are explained in [theirs](classes.md).
Copying, moving and destroying are left out. A name that only this page shows
[may change](reliability.md#later-releases).
"""

# The headers of each topic, each as its layer and its name.
TOPICS = {
    "Arrays": "runtime/ndarray runtime/shape runtime/index runtime/print",
    "Contexts and errors": "runtime/context runtime/execution runtime/memory runtime/error runtime/warnings",
    "Autograd": "ops/autograd",
    "Parameters": "params/parameter params/parameter_dict params/initializer",
    "Files": "params/files data/recordio",
    "Blocks": "gluon/block gluon/nn gluon/conv_layers gluon/rnn gluon/rnn_cell gluon/loss",
    "Training": "gluon/trainer gluon/optimizer gluon/lr_scheduler gluon/distributed",
    "Models": "graph/model graph/symbol graph/graph",
    "Decoding": "decoding/beam_search decoding/language_model",
}

ATTRIBUTE = re.compile(r'__attribute__\(\(visibility\("\w+"\)\)\) |\[\[nodiscard\]\] |\binline ')


def joined(lines: Iterable[str]) -> str:
    return " ".join(line.strip().lstrip("/").strip() for line in lines)


class Source:
    """The preprocessed headers. Clang's offsets count its bytes."""

    def __init__(self, text: str) -> None:
        self.bytes = text.encode()

    def between(self, start: int, end: int) -> str:
        return self.bytes[start:end].decode()

    @staticmethod
    def span(node: Node) -> tuple[int, int]:
        begin, end = node["range"]["begin"], node["range"]["end"]
        return begin["offset"], end["offset"] + end["tokLen"]

    def header(self, node: Node) -> Path:
        """From the preprocessor's last line marker."""
        marker = self.bytes.rindex(b"\n# ", 0, self.span(node)[0])
        return Path(self.between(marker, self.bytes.index(b"\n", marker + 1)).split('"')[1])

    def declaration(self, node: Node, subject: Node) -> str:
        """On one line, and without a body. `node` is `subject`, or the template that declares it."""
        start, end = self.span(node)
        if subject["kind"] == "CXXRecordDecl":
            end = self.bytes.index(b"{", subject["loc"]["offset"])
        for child in subject.get("inner", []):
            if child.get("kind") == "CompoundStmt":
                end = self.span(child)[0]
        text = " ".join(re.sub(r"//.*|(?m:^# .*)", "", self.between(start, end)).split())
        if subject["kind"] == "CXXConstructorDecl":
            # Clang's range may end a letter short of `default`.
            text = re.sub(r" : .*| = default?$", "", text)
        return re.sub(r"(?<=[({]) |,? (?=\}$)", "", ATTRIBUTE.sub("", text))

    def comments(self, node: Node) -> tuple[str, str]:
        """A plain comment above, which is about the declarations from here on, and the one about this alone."""
        start, end = self.span(node)
        *above, indent = self.between(self.bytes.rindex(b"\n# ", 0, start), start).split("\n")
        if ATTRIBUTE.sub("", indent).strip():
            return "", ""
        lines = list(itertools.takewhile(lambda line: line.strip()[:2] in ("//", ""), reversed(above)))[::-1]
        own = [line for line in lines if line.strip().startswith("///")]
        own += self.between(end, self.bytes.index(b"\n", end)).split("///<")[1:]
        return joined(line for line in lines if re.match(r"\s*// ", line)), joined(own)


def is_listed(node: Node, owner: str) -> bool:
    takes_its_own = re.search(rf"\((const )?(\w+::)*{owner} &&?\)", node.get("type", {}).get("qualType", ""))
    if node["name"] == f"~{owner}" or (node["name"] in (owner, "operator=") and takes_its_own):
        return False
    if node["kind"] == "CXXRecordDecl" and not node.get("completeDefinition"):
        return False
    # What has a parent of its own is a member that is defined outside its class.
    return not any(node.get(key) for key in ("isImplicit", "explicitlyDeleted", "parentDeclContextId"))


def entries(parent: Node) -> Iterator[tuple[Node, Node]]:
    """Each public declaration, after the node that has its whole text: itself, or its template."""
    is_public = parent.get("tagUsed") != "class"
    for node in parent.get("inner", []):
        if node["kind"] == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif is_public and "name" in node and is_listed(node, parent["name"]):
            subject = node
            if node["kind"].endswith("TemplateDecl"):
                subject = next(each for each in node["inner"] if each.get("name") == node["name"])
            if is_listed(subject, parent["name"]):
                # A template that is one by an `auto` argument has no text of its own.
                yield node if node["range"]["begin"] else subject, subject


def in_namespaces(namespace: Node, scope: str) -> Iterator[tuple[str, Node, Node]]:
    for node, subject in entries(namespace):
        if node["kind"] != "NamespaceDecl":
            yield scope, node, subject
        elif node["name"] != "detail":
            yield from in_namespaces(node, f"{scope}::{node['name']}")


def listing(source: Source, found: Iterable[tuple[Node, Node]]) -> str:
    text = ""
    for node, subject in found:
        note, comment = source.comments(node)
        declaration = source.declaration(node, subject)
        if "detail::" in declaration:
            continue
        text += f"\n{prose(note)}\n\n" if note else ""
        text += item(declaration, comment)
        if subject["kind"] == "CXXRecordDecl":
            text += re.sub(r"(?m)^(?=.)", "  ", listing(source, entries(subject)))
    return text


def describe_header(source: Source, found: list[tuple[str, Node, Node]]) -> str:
    """Its classes, and then all else in each of its namespaces."""
    text = ""
    others: dict[str, list[tuple[Node, Node]]] = {}
    for scope, node, subject in found:
        if subject["kind"] != "CXXRecordDecl":
            others.setdefault(scope, []).append((node, subject))
            continue
        text += f"\n#### {scope}::{subject['name']}\n\n`{source.declaration(node, subject)}`\n\n"
        text += f"{prose(source.comments(node)[1])}\n\n{listing(source, entries(subject))}"
    return text + "".join(f"\n#### In {scope}\n\n{listing(source, nodes)}" for scope, nodes in others.items())


def page(root: Path, topics: Mapping[str, str] = TOPICS) -> str:
    preprocessed = compiled(root, PUBLIC_SOURCE, "--preprocess", "--comments")
    source = Source(preprocessed)
    by_header: dict[Path, list[tuple[str, Node, Node]]] = {}
    for tree in syntax_trees(root, preprocessed):
        for scope, node, subject in in_namespaces(tree, tree["name"]) if tree["kind"] == "NamespaceDecl" else ():
            by_header.setdefault(source.header(node), []).append((scope, node, subject))

    def describe(name: str) -> str:
        header = f"{name.partition('/')[0]}/include/ndrt/{name}.h"
        return f"\n### [`{name}.h`](../{header})\n{describe_header(source, by_header[root / header])}"

    return assemble(HEAD, {topic: "".join(map(describe, names.split())) for topic, names in topics.items()})
