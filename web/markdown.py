"""An agent's Markdown as a tree of known elements. HTML stays text, and no image is ever fetched."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..analysis.views.shown import Shown

Node = list[Any]  # [tag, attributes, *children], and a child is a node or text.

_LONGEST = 100_000
_DEEPEST = 40
_PARSER = MarkdownIt("js-default", {"html": False})
_MAY_BE_MARKDOWN = re.compile(r"[*_`|#>\[~]|^ *(?:[-+=]|\d+[.)] )", re.MULTILINE)
_FOLLOWED = re.compile(r"(?i)https?://|mailto:")


def markdown_tree(value: Shown | None) -> Node | None:
    """None for a text that would look the same, and for JSON."""
    if not value or value.is_json or len(value.text) > _LONGEST or not _MAY_BE_MARKDOWN.search(value.text):
        return None
    tokens = [inner for token in _PARSER.parse(value.text) for inner in token.children or [token]]
    if all(token.type in ("paragraph_open", "paragraph_close", "text", "softbreak") for token in tokens):
        return None
    path: list[Node] = [["div", {}]]
    for token in tokens:
        if token.hidden:
            continue
        if token.nesting < 0:
            path.pop()
        elif token.nesting > 0:
            path[-1].append(opened := _opened(token))
            path.append(opened)
            if len(path) > _DEEPEST:
                return None
        else:
            path[-1].append(_leaf(token))
    return path[0]


def _opened(token: Token) -> Node:
    if token.tag == "a":
        return _link(str(token.attrs.get("href", "")))
    return [token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}]


def _link(address: str) -> Node:
    return ["a", {"href": address}] if _FOLLOWED.match(address) else ["span", {"title": address}]


def _leaf(token: Token) -> Node | str:
    if token.type in ("fence", "code_block"):
        return ["pre", {}, token.content.removesuffix("\n")]
    if token.type == "code_inline":
        return ["code", {}, token.content]
    if token.type == "image":
        return [*_link(str(token.attrs.get("src", ""))), f"[picture: {token.content or 'not loaded'}]"]
    return [token.tag, {}] if token.tag in ("br", "hr") else token.content
