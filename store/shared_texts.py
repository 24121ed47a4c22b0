"""System prompts and lists of tools. Each is stored once, and for as long as some run has it.

A writer sees that its texts are there both before and after it writes its runs. An eraser looks for runs both
before and after it deletes a text, and puts back what it then finds in use. So whichever comes last mends a
race between them.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from ..model.batches import batches
from ..model.prompts import ID_LENGTH, SYSTEM_PROMPT, OfferedTool, filled, toolset_id
from ..model.run import Run, member_templates, template_of
from .conditions import Exists
from .fields import STORED_FIELDS
from .records import Build, StoredDocument
from .run_parts import RunParts, SharedIds, join_run

if TYPE_CHECKING:
    from .base import Store

PROMPT, TOOLSET = "prompt", "toolset"  # Kinds of document.

_NAMED_IN = {PROMPT: ("prompt_id", "member_prompt_ids"), TOOLSET: ("toolset_id",)}
_ERASED_AT_ONCE = 2000
_read_ids = msgspec.json.Decoder(SharedIds).decode


@contextmanager
def keeping_texts(store: "Store", builds: Sequence[Build]) -> Iterator[None]:
    """For a block that writes these builds."""
    bodies: dict[str, dict[str, Any]] = {PROMPT: {}, TOOLSET: {}}
    for run in (build.run for build in builds if build.run):
        for template in filter(None, (template_of(run), *member_templates(run).values())):
            bodies[PROMPT][template.id] = template.pieces
        if tools_id := toolset_id(run.offered_tools):
            bodies[TOOLSET][tools_id] = run.offered_tools
    added = _add_missing(store, bodies)
    yield
    added += _add_missing(store, bodies)
    rewritten = {build.id for build in builds if build.version}
    if added and rewritten - store.stored_builds(rewritten):  # One was deleted since it was read.
        erase_unused_texts(store)


def _add_missing(store: "Store", bodies: dict[str, dict[str, Any]]) -> int:
    missing = []
    for kind, own in bodies.items():
        for text_id in own.keys() - {one.id for one in store.get_documents(kind, own)} if own else ():
            items = [one if kind == PROMPT else one.model_dump(exclude_none=True) for one in own[text_id]]
            missing.append(StoredDocument(kind, text_id, {"items": items}))
    if missing:
        store.put_documents(missing)
    return len(missing)


def whole_runs(store: "Store", stored: Sequence[tuple[RunParts, Iterable[str]]]) -> list[Run]:
    """From each run's parts and findings. Its tools and its members' prompts come with its steps."""
    ids = [_read_ids(parts.record) for parts, _ in stored]
    with_steps = [one for one, (parts, _) in zip(ids, stored, strict=True) if parts.trajectory]
    of_members = {prompt_id for one in with_steps for prompt_id, _ in one.members.values()}
    prompts = _items(store, PROMPT, {one.prompt_id for one in ids} | of_members)
    toolsets = {
        tools_id: [*map(OfferedTool.model_validate, items)]
        for tools_id, items in _items(store, TOOLSET, {one.toolset_id for one in with_steps}).items()
    }
    runs = [join_run(*one) for one in stored]
    for run, own, (parts, _) in zip(runs, ids, stored, strict=True):
        if own.prompt_id in prompts:
            run.metadata[SYSTEM_PROMPT] = filled(prompts[own.prompt_id], own.prompt_values)
        if parts.trajectory:
            run.offered_tools = list(toolsets.get(own.toolset_id, ()))
            run.member_prompts = {
                agent: filled(prompts[prompt_id], values)
                for agent, (prompt_id, values) in own.members.items()
                if prompt_id in prompts
            }
    return runs


def _items(store: "Store", kind: str, ids: set[str | None]) -> dict[str | None, list[Any]]:
    wanted = [one for one in ids if one]
    return {one.id: one.body["items"] for one in store.get_documents(kind, wanted)} if wanted else {}


def erase_unused_texts(store: "Store") -> None:
    for kind in (PROMPT, TOOLSET):
        if stored := set(store.document_ids(kind)):
            for ids in batches(stored - _in_use(store, kind), _ERASED_AT_ONCE):
                erased = store.get_documents(kind, ids)
                store.delete_documents(kind, ids)
                in_use = _in_use(store, kind)
                if wanted_again := [one for one in erased if one.id in in_use]:
                    store.put_documents(wanted_again)


def _in_use(store: "Store", kind: str) -> set[str]:
    store.refresh_runs()
    fields = [STORED_FIELDS[name] for name in _NAMED_IN[kind]]
    return {one.key[0][:ID_LENGTH] for field in fields for one in store.groups(Exists(field), [field], ())}
