"""Changes in how an agent is set up: its system prompt, its tools and its models."""

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ...model.batches import batches
from ...model.prompts import OfferedTool
from ...model.run import member_templates, template_of
from ...model.wording import brief, counted, first_few
from ...store.base import Store
from .change import Change
from .samples import Sampled, evenly

CHANGING_PART = "{…}"

_MOST_READ = 24  # Of each side's prompts, and of its lists of tools.
_MOST_MEMBERS, _READ_AT_ONCE = 20, 8
_SHORT_LINE, _MOST_QUOTED = 15, 500
_USUAL, _RARE = 0.6, 0.1
_LONG_LINE, _MOST_LINES, _MOST_DIFF_LINES = 200, 3000, 400
_SENTENCE_END = re.compile(r"(?<=[.!?]) +|(?<=。)")


def setup_changes(store: Store, before: Sequence[Sampled], after: Sequence[Sampled]) -> Iterator[Change]:
    old, new = (_prompted_runs(side) for side in (before, after))
    for member in sorted(old.keys() & new.keys(), key=lambda name: (-len(new[name]), name))[:_MOST_MEMBERS]:
        yield from _prompt_changes(member, *(_prompts(store, member, side[member]) for side in (old, new)))
    yield from _tool_changes(*(_Tools(store, side) for side in (before, after)))
    yield from _model_changes(before, after)


def _prompted_runs(runs: Sequence[Sampled]) -> dict[str, list[str]]:
    """For each member of a team, the ids of the runs that have its prompt. The run's own agent is ""."""
    found = defaultdict(list)
    for run in runs:
        members = [one.split("=", 1) for one in run.member_prompt_ids]
        for _, member in members:
            found[member].append(run.id)
        if run.prompt_id and all(run.prompt_id != prompt_id for prompt_id, _ in members):
            found[""].append(run.id)
    return found


def _prompts(store: Store, member: str, run_ids: Sequence[str]) -> list[list[str]]:
    """The lines of its prompt in some of the runs, without those that quote what the run retrieved."""
    found = []
    for some in batches(evenly(run_ids, _MOST_READ), _READ_AT_ONCE):
        for run in store.read_runs(some):
            if template := member_templates(run).get(member) if member else template_of(run):
                quoted = [
                    x for one in run.documents for x in _lines(one.content or "") if len(x) > _SHORT_LINE
                ]
                lines = _lines(CHANGING_PART.join(template.pieces))
                found.append([line for line in lines if not any(x in line for x in quoted[:_MOST_QUOTED])])
    return found


def _lines(text: str) -> list[str]:
    """A long one is cut into its sentences."""
    lines = text.splitlines()[:_MOST_LINES]
    parts = (
        part for line in lines for part in (_SENTENCE_END.split(line) if len(line) > _LONG_LINE else [line])
    )
    return list(islice(parts, _MOST_LINES))


def _prompt_changes(member: str, before: list[list[str]], after: list[list[str]]) -> Iterator[Change]:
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
        text = f"the system prompt{f' of {brief(member, 80)}' * bool(member)} changed: {', '.join(told)}"
        yield Change(kind="prompt", subject=member or "system prompt", text=text, diff=_shortened(diff))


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
