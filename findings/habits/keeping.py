"""Writes a habit into a suite, as an evaluator."""

import re
from pathlib import Path
from typing import Any

from ...formats.yaml_edit import changed, rewrite
from ...formats.yaml_file import YamlFile
from ...model.errors import BadInput
from ...signals.rules import Rule
from .habit import Habit

_LONGEST_NAME = 64


def evaluator_of(habit: Habit) -> dict[str, Any]:
    demand = {"order": f"after-{habit.after}", "value": f"when-{habit.key}", "agreement": "agreed"}
    name = re.sub(r"[^a-z0-9_-]+", "_", f"{habit.tool}-{demand.get(habit.form, 'claimed')}".lower())
    rule = habit.model_dump(include=set(Rule.model_fields), exclude_defaults=True)
    return {"type": "habit", "name": name[:_LONGEST_NAME], **rule}


def keep(habit: Habit, file: Path) -> str:
    """Adds it to the file's `evaluators`, in place of one with the same name. Gives that name."""
    entry, old = evaluator_of(habit), YamlFile(file).data if file.exists() else {}
    if not isinstance(old, dict) or not isinstance(known := old.get("evaluators") or [], list):
        raise BadInput(f"{file} is no suite: it should be a mapping, whose `evaluators` are a list")
    others = [one for one in known if not isinstance(one, dict) or one.get("name") != entry["name"]]
    new = old | {"evaluators": [*others, entry]}

    def check(written: Path) -> None:
        if YamlFile(written).data != new:
            raise BadInput(f"{file} cannot be changed without changing more; keep the habit in a new file")

    rewrite(file, lambda text: changed(text, old, new), check)
    return str(entry["name"])
