"""Cases as the text of a file that `read_cases` reads back unchanged."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from ..model.case import Case
from ..model.errors import BadInput

_FORMATS = {".yaml": "yaml", ".yml": "yaml", ".json": "json", ".jsonl": "jsonl"}


class _Representer(SafeRepresenter):
    def represent_str(self, data: Any) -> Any:
        """Only double quotes keep every character."""
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if data.isprintable() else '"')


_Representer.add_representer(str, _Representer.represent_str)


def written_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise BadInput(f"{path}: cases are written as {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def cases_text(cases: Sequence[Case], form: str) -> str:
    data = [case.model_dump(mode="json", exclude_defaults=True) for case in cases]
    if form == "jsonl":
        return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in data)
    if form == "json":
        return json.dumps(data, ensure_ascii=False, indent=2) + "\n"
    return yaml_text(data)


def yaml_text(data: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 2**31
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, text)
    return text.getvalue()
