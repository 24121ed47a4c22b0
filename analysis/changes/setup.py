"""Changes in how an agent is set up: its system prompt, its tools and its models."""

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ...model.prompts import OfferedTool
from ...model.run import template_of
from ...model.wording import brief, counted, first_few
from ...store.base import Store
from ...store.conditions import AnyOf, Equals
from ...store.fields import RUN_FIELDS
from .change import Change
from .samples import Sampled, evenly

CHANGING_PART = "{…}"

_MOST_READ = 24  # Of each side's prompts, and of its lists of tools.
_USUAL, _RARE = 0.6, 0.1
_LONG_LINE, _MOST_LINES, _MOST_DIFF_LINES = 200, 3000, 400
_SENTENCE_END = re.compile(r"(?<=[.!?]) +|(?<=。)")


def setup_changes(store: Store, before: Sequence[Sampled], after: Sequence[Sampled]) -> Iterator[Change]:
    yield from _prompt_changes(_prompts(store, before), _prompts(store, after))
    yield from _tool_changes(*(_Tools(store, side) for side in (before, after)))
    yield from _model_changes(before, after)


def _prompts(store: Store, runs: Sequence[Sampled]) -> list[list[str]]:
    """The lines of some runs' prompts, in which a long one is cut into its sentences."""
    chosen = evenly([run.id for run in runs if run.prompt_id], _MOST_READ)
    read = store.find_runs(AnyOf(tuple(Equals(RUN_FIELDS["id"], one) for one in chosen))) if chosen else ()
    texts = (CHANGING_PART.join(template.pieces) for run in read if (template := template_of(run)))
    return [
        [
            part
            for line in text.splitlines()[:_MOST_LINES]
            for part in (_SENTENCE_END.split(line) if len(line) > _LONG_LINE else [line])
        ][:_MOST_LINES]
        for text in texts
    ]


def _prompt_changes(before: list[list[str]], after: list[list[str]]) -> Iterator[Change]:
    """A line that only some of a side's runs have, such as one about the user, is left out."""
    if not (before and after):
        return
    shares = [
        {line: count / len(side) for line, count in Counter(x for lines in side for x in set(lines)).items()}
        for side in (before, after)
    ]

    def is_settled(line: str) -> bool:
        least, most = sorted(share.get(line, 0) for share in shares)
        return most >= _USUAL and not _RARE < least < _USUAL

    def typical(side: list[list[str]], share: dict[str, float]) -> list[str]:
        forms = Counter(tuple(x for x in lines if share[x] >= _USUAL and is_settled(x)) for lines in side)
        return list(max(forms, key=lambda form: (len(set(form)), forms[form])))

    old, new = typical(before, shares[0]), typical(after, shares[1])
    if diff := _diff(old, new):
        signs = Counter(line[0] for line in diff)
        told = [
            f"{counted(signs[sign], 'line')} {verb}"
            for sign, verb in (("+", "added"), ("-", "removed"))
            if signs[sign]
        ]
        text = f"the system prompt changed: {', '.join(told)}"
        yield Change(kind="prompt", subject="system prompt", text=text, diff=_shortened(diff))


def _diff(old: list[str], new: list[str]) -> list[str]:
    return list(islice(difflib.unified_diff(old, new, lineterm="", n=2), 2, None))


def _shortened(diff: list[str]) -> str:
    more = len(diff) - _MOST_DIFF_LINES
    return "\n".join([*diff[:_MOST_DIFF_LINES], *[f"… and {counted(more, 'more line')}"] * (more > 0)])


class _Tools:
    """A side's tools, with the number of runs that were offered each definition."""

    def __init__(self, store: Store, runs: Sequence[Sampled]) -> None:
        lists = dict(Counter(run.toolset_id for run in runs if run.toolset_id).most_common(_MOST_READ))
        examples = {run.toolset_id: run.id for run in runs if run.toolset_id in lists}
        counts = {run_id: lists[toolset] for toolset, run_id in examples.items()}
        self.runs, self.offered = sum(counts.values()), Counter[str]()
        self.definitions: defaultdict[str, Counter[tuple[str | None, str | None]]] = defaultdict(Counter)
        for run in store.read_runs(list(counts)):
            for name, tool in {tool.name: tool for tool in run.offered_tools}.items():
                self.offered[name] += counts[run.id]
                if tool.description or tool.parameters is not None:
                    self.definitions[name][tool.description, _schema_text(tool)] += counts[run.id]


def _schema_text(tool: OfferedTool) -> str | None:
    schema = tool.parameters
    return None if schema is None else json.dumps(schema, indent=2, sort_keys=True, ensure_ascii=False)


def _tool_changes(before: _Tools, after: _Tools) -> Iterator[Change]:
    if not (before.runs and after.runs):
        return
    told = dict.fromkeys(_only_in(after.offered, after.runs, before.offered, before.runs), "is newly offered")
    told |= dict.fromkeys(
        _only_in(before.offered, before.runs, after.offered, after.runs), "is no longer offered"
    )
    for name, words in told.items():
        yield Change(kind="tool_definition", subject=name, text=f"{brief(name, 80)} {words}")
    for name in sorted(before.definitions.keys() & after.definitions.keys()):
        (old, old_runs), (new, new_runs) = (
            side.definitions[name].most_common(1)[0] for side in (before, after)
        )
        if (
            old_runs < _USUAL * before.definitions[name].total()
            or new_runs < _USUAL * after.definitions[name].total()
        ):
            continue
        # A sender may give names alone, so a part that one side lacks has not changed.
        parts = {
            part: _diff(one.splitlines(), other.splitlines())
            for part, one, other in zip(("description", "parameters"), old, new, strict=True)
            if one is not None and other is not None and one.splitlines() != other.splitlines()
        }
        if parts:
            text = f"the {' and '.join(parts)} of {brief(name, 80)} changed"
            diff = _shortened([line for lines in parts.values() for line in lines])
            yield Change(kind="tool_definition", subject=name, text=text, diff=diff)


def _only_in(counts: Counter[str], runs: int, others: Counter[str], other_runs: int) -> list[str]:
    """What one side has, and the other would hardly lack by chance."""
    return sorted(
        name
        for name, count in counts.items()
        if others[name] / other_runs <= count / runs / 20
        and (count / runs >= _USUAL or min(count, count / runs * other_runs) >= 5)
    )


def _model_changes(before: Sequence[Sampled], after: Sequence[Sampled]) -> Iterator[Change]:
    old, new = ([run.models for run in side if run.models] for side in (before, after))
    if not (old and new):
        return
    was, now = (Counter(model for models in side for model in models) for side in (old, new))
    added, dropped = _only_in(now, len(new), was, len(old)), _only_in(was, len(old), now, len(new))
    came, went = (first_few([brief(name, 80) for name in names]) for names in (added, dropped))
    if came and went:
        yield Change(kind="model", subject=added[0], text=f"the model is {came} instead of {went}")
    elif came or went:
        text = f"it also calls {came}" if came else f"it no longer calls {went}"
        yield Change(kind="model", subject=(added or dropped)[0], text=text)
