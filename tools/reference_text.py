"""The Markdown that the references of the C++ and Python classes share."""

import re
from collections.abc import Mapping


def prose(text: str) -> str:
    """Outside code, `<` would begin a tag, and `*` emphasis."""
    return re.sub(r"(`[^`]*`)|[<*]", lambda match: match[1] or f"\\{match[0]}", text)


def item(code: str, comment: str | None) -> str:
    paragraphs = [" ".join(paragraph.split()) for paragraph in prose(comment or "").split("\n\n") if paragraph]
    return "<br>".join([f"- `{code}`", *paragraphs]) + "\n"


def assemble(head: str, topics: Mapping[str, str]) -> str:
    links = " · ".join(f"[{topic}](#{topic.lower().replace(' ', '-')})" for topic in topics)
    text = f"{head}\n{links}\n" + "".join(f"\n## {topic}\n{body}" for topic, body in topics.items())
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"
