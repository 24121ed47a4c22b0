"""Changes to a YAML file that a person wrote. Only the changed values are rewritten.

A round trip through a YAML library would re-indent the rest, and drop the comments that follow a removed key.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events

from ..model.errors import BadInput
from .text_file import read_text
from .yaml_file import MAX_BYTES

_BLOCK_LEVELS = 3  # New mappings deeper than this are written on one line.
_LONGEST_INLINE = 80  # A longer new list gets a line for each item.
_PLAIN = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z_/][\w./@-]*( [\w./@-]+)*", re.ASCII)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_BLOCK_TEXT = re.compile(r"[|>][0-9+-]*(?P<comment>.*)\n\s*?(?P<margin> +)(?=\S)")

Key = str | int


@dataclass
class _Place:
    """Where a value stands in the text. Only a mapping has `pairs`, and only a list `items`."""

    start: int
    end: int
    column: int = 0
    text: str = ""
    is_flow: bool = False
    pairs: "list[tuple[_Place, _Place]] | None" = None
    items: "list[_Place] | None" = None


def changed(text: str, old: dict[str, Any], new: dict[str, Any], path: Sequence[Key] = ()) -> str:
    """`text`, which ends in a line break, with the mapping at `path` changed from `old` to `new`."""
    mapping = _find(text, path)
    if mapping is None or mapping.pairs is None or not (new or mapping.pairs):
        return _set(text, path, new) if path else text + _block(new, 0, _BLOCK_LEVELS)
    for key, value in new.items():
        if key not in old or _spelt(old[key]) != _spelt(value):
            text = _changed_value(text, old.get(key), value, (*path, key))
    for key in old.keys() - new.keys():
        text = _remove(text, (*path, key))
    return _set(text, path, {}) if path and not new else text


def _spelt(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _changed_value(text: str, old: Any, new: Any, path: Sequence[Key]) -> str:
    if isinstance(old, dict) and isinstance(new, dict) and (isinstance(path[-1], str) or old.keys() & new):
        return changed(text, old, new, path)
    if (
        isinstance(old, list)
        and isinstance(new, list)
        and new
        and (found := _find(text, path))
        and found.items
    ):
        return _changed_list(text, old, new, path)
    return _set(text, path, new)


def _changed_list(text: str, old: list[Any], new: list[Any], path: Sequence[Key]) -> str:
    """Item by item, so that each keeps its comment. From the end, so that earlier places hold."""
    matcher = SequenceMatcher(None, list(map(_spelt, old)), list(map(_spelt, new)), autojunk=False)
    for kind, first, end, new_first, new_end in reversed(matcher.get_opcodes()):
        if kind == "equal":
            continue
        kept = min(end - first, new_end - new_first)
        for value in reversed(new[new_first + kept : new_end]):
            text = _insert_item(text, path, first + kept, value)
        for place in reversed(range(first + kept, end)):
            text = _remove_item(text, path, place)
        for offset in range(kept):
            text = _changed_value(text, old[first + offset], new[new_first + offset], (*path, first + offset))
    return text


def _insert_item(text: str, path: Sequence[Key], place: int, value: Any) -> str:
    parent = _find(text, path)
    assert parent and parent.items
    neighbour = parent.items[max(0, place - 1)]
    line_start, line_end = _line_start(text, neighbour.start), text.index("\n", neighbour.end) + 1
    if not parent.is_flow:
        dash = _dash(text, neighbour)
        margin = text[_line_start(text, dash) : dash]
        if place:
            return text[:line_end] + _item(value, len(margin)) + text[line_end:]
        return text[:dash] + _item(value, len(margin)).lstrip() + " " * len(margin) + text[dash:]
    rest = re.fullmatch(r" *(,?) *(#.*)?\n", text[neighbour.end : line_end])
    if place and rest:  # The line's comment stays with the item that it was written for.
        margin = re.sub(r"\S", " ", text[line_start : neighbour.start])
        before = text[: neighbour.end] + "," * (not rest[1]) + text[neighbour.end : line_end]
        return f"{before}{margin}{_inline(value)}{rest[1]}\n{text[line_end:]}"
    if place:
        return f"{text[: neighbour.end]}, {_inline(value)}{text[neighbour.end :]}"
    margin = text[line_start : neighbour.start]
    gap = " " if margin.strip() else f"\n{margin}"
    return f"{text[: neighbour.start]}{_inline(value)},{gap}{text[neighbour.start :]}"


def _remove_item(text: str, path: Sequence[Key], place: int) -> str:
    parent = _find(text, path)
    assert parent and parent.items
    item = parent.items[place]
    start = item.start if parent.is_flow else _dash(text, item)
    line_start, line_end = _line_start(text, start), text.index("\n", item.end) + 1
    if not text[line_start:start].strip() and re.fullmatch(r" *,? *(#.*)?\n", text[item.end : line_end]):
        return text[:line_start] + text[line_end:]
    if not parent.is_flow:  # The first of a list that is itself an item.
        return text[:start] + text[_dash(text, parent.items[place + 1]) :]
    if comma := re.match(r" *, *", text[item.end :]):
        return text[:start] + text[item.end + comma.end() :]
    return re.sub(r", *\Z", "", text[:start]) + text[item.end :]


def _line_start(text: str, place: int) -> int:
    return text.rfind("\n", 0, place) + 1


def _dash(text: str, item: _Place) -> int:
    """Where the `-` of a block list's item stands. Comments may lie between the two."""
    end = item.start
    while not (line := text[(start := _line_start(text, end)) : end].partition("#")[0].rstrip()):
        end = start - 1
    return start + len(line) - 1


def _item(value: Any, indent: int) -> str:
    if isinstance(value, dict) and value and len(_inline(value)) > _LONGEST_INLINE:
        return f"{' ' * indent}- {_block(value, indent + 2).lstrip()}"
    return f"{' ' * indent}- {_inline(value)}\n"


def renamed(text: str, path: Sequence[str], name: str) -> str:
    key = next((key for key, _ in _pairs(text, path[:-1]) if key.text == path[-1]), None)
    return text[: key.start] + _inline(name) + text[key.end :] if key else text


def rewrite(path: Path, change: Callable[[str], str], check: Callable[[Path], None]) -> None:
    """Replaces the file in one step, and only if `check` passes on the new one. A new file is private."""
    path = path.resolve()
    text = read_text(path, MAX_BYTES) if path.exists() else ""
    from_windows = bool(text) and re.search(b"\r\0?\n", path.read_bytes())
    text = change(text if text.endswith("\n") or not text else text + "\n")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".spanjudge-") as folder:
            new = Path(folder, path.name)
            with new.open("w", encoding="utf-8", newline="\r\n" if from_windows else "\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            check(new)
            new.chmod(0o600)
            if path.exists():
                shutil.copymode(path, new)
            new.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _inline(value: Any) -> str:
    """`value` on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    spelt = getattr(value, "spelling", None) or json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", spelt)


def _block(values: dict[str, Any], indent: int, levels: int = 1) -> str:
    """A line for each key, down to `levels` of mappings."""
    lines = []
    for key, value in values.items():
        beneath = _beneath(value, indent + 2, levels)
        lines.append(
            f"{' ' * indent}{_inline(key)}:" + (f"\n{beneath}" if beneath else f" {_inline(value)}\n")
        )
    return "".join(lines)


def _beneath(value: Any, indent: int, levels: int) -> str:
    """The lines of a value that stands below its key. None for one that stands beside it."""
    if levels > 1 and isinstance(value, dict):
        return _block(value, indent, levels - 1)
    if isinstance(value, list) and len(_inline(value)) > _LONGEST_INLINE:
        return "".join(_item(item, indent) for item in value)
    return ""


def _replaced(text: str, old: _Place, value: Any, start: int) -> str:
    """With `value` from `start` to the end of the old one. A text in a block stays one, if it can."""
    block = _BLOCK_TEXT.match(text, old.start, old.end) if old.text else None
    if not block:
        return f"{text[:start]} {_inline(value)}{text[max(old.end, start) :]}"
    body = value.removesuffix("\n") if isinstance(value, str) else ""
    if body and body == body.strip() and body.replace("\n", "").isprintable():
        lines = "\n".join(line and block["margin"] + line for line in body.split("\n"))
        return f"{text[:start]} |{'-' * (body == value)}{block['comment']}\n{lines}{text[old.end :]}"
    return f"{text[:start]} {_inline(value)}{block['comment']}{text[old.end :]}"


def _set(text: str, path: Sequence[Key], value: Any) -> str:
    parent, levels, name = _find(text, path[:-1]), _BLOCK_LEVELS + 1 - len(path), path[-1]
    if isinstance(name, int):
        assert parent and parent.items
        old = parent.items[name]
        if parent.is_flow:
            return text[: old.start] + _inline(value) + text[old.end :]
        return _replaced(text, old, value, _dash(text, old) + 1)
    assert parent and parent.pairs is not None
    for key, old in parent.pairs:
        if key.text != name:
            continue
        colon = text.index(":", key.end) + 1
        if parent.is_flow or not (beneath := _beneath(value, key.column + 2, levels)):
            return _replaced(text, old, value, colon)
        end = max(old.end, colon)
        line_end = text.index("\n", end) + 1
        return text[:colon] + text[end:line_end] + beneath + text[line_end:]
    if parent.is_flow:
        end = parent.pairs[-1][1].end if parent.pairs else parent.end - 1
        return f"{text[:end]}{', ' * bool(parent.pairs)}{_inline(path[-1])}: {_inline(value)}{text[end:]}"
    line_end = text.index("\n", parent.end) + 1
    return text[:line_end] + _block({name: value}, parent.pairs[0][0].column, levels) + text[line_end:]


def _remove(text: str, path: Sequence[Key]) -> str:
    parent = _find(text, path[:-1])
    assert parent and parent.pairs is not None
    for place, (key, value) in enumerate(parent.pairs):
        if key.text != path[-1]:
            continue
        if not parent.is_flow and not text[key.start - key.column : key.start].strip():
            return text[: key.start - key.column] + text[text.index("\n", value.end) + 1 :]
        if place + 1 < len(parent.pairs):
            return text[: key.start] + text[parent.pairs[place + 1][0].start :]
        if place:
            return text[: parent.pairs[place - 1][1].end] + text[value.end :]
        return text[: key.start] + text[parent.end - 1 :]  # With any comma after it.
    return text


def _pairs(text: str, path: Sequence[str]) -> list[tuple[_Place, _Place]]:
    return (found.pairs or []) if (found := _find(text, path)) else []


def _find(text: str, path: Sequence[Key]) -> _Place | None:
    # Events, because a composed alias has the place of its anchor.
    stream = iter(YAML(typ="safe", pure=True).parse(text))
    found = next(
        (_read(text, event, stream) for event in stream if isinstance(event, events.NodeEvent)), None
    )
    for name in path:
        if isinstance(name, int):
            found = found.items[name] if found and found.items else None
        else:
            found = next((value for key, value in (found and found.pairs) or [] if key.text == name), None)
    return found


def _read(text: str, event: Any, stream: Iterator[Any]) -> _Place:
    place = _Place(event.start_mark.index, event.end_mark.index, event.start_mark.column)
    if not isinstance(event, events.CollectionStartEvent):
        place.text = getattr(event, "value", "")
        place.end = place.start + len(text[place.start : place.end].rstrip())  # A block ends after its line.
        return place
    members = []
    while not isinstance(inner := next(stream), events.CollectionEndEvent):
        members.append(_read(text, inner, stream))
    place.is_flow = bool(event.flow_style)
    if isinstance(event, events.MappingStartEvent):
        place.pairs = list(zip(members[::2], members[1::2], strict=True))
        for key, value in place.pairs:
            if value.start == value.end:  # An empty value is given the place of whatever comes next.
                value.start = value.end = key.end + (text[key.end] == ":")
    else:
        place.items = members
    place.end = inner.end_mark.index if place.is_flow else members[-1].end
    return place
