"""The agents in the settings and in the suite. Files are read anew each time, since people edit them too."""

from copy import deepcopy
from pathlib import Path
from typing import Any

from ..formats import yaml_edit
from ..formats.yaml_file import YamlFile
from ..model.errors import BadInput
from ..project.agents import AgentEntries
from ..service import demo
from .access import Refused
from .site import Site


def is_editable(path: Path) -> bool:
    return path.resolve().parent != Path(demo.__file__).resolve().parent


class AgentFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        file = YamlFile(path) if path.exists() else None
        self._data = (file and file.data) or {}
        entries = (self._data.get("agents") or {}) if isinstance(self._data, dict) else None
        if not isinstance(entries, dict):
            raise BadInput(f"{path}: `agents` should be a mapping of names to settings")
        self.agents = AgentEntries(entries, file)

    @property
    def is_editable(self) -> bool:
        return is_editable(self.path)

    def change(self, old_name: str | None, name: str | None, entry: dict[str, Any] | None = None) -> None:
        """Changes one agent in its file.

        Adds with no `old_name`, removes with no `name`, and otherwise edits and renames.
        """
        if not self.is_editable:
            raise Refused(409, "the demo's agents are part of spanjudge, and cannot be changed")
        before = deepcopy(self._data)
        if old_name and name:
            before["agents"][name] = before["agents"].pop(old_name)
        agents = {key: value for key, value in (before.get("agents") or {}).items() if key != old_name}
        after = before | {"agents": agents | ({name: entry} if name else {})}

        def edit(text: str) -> str:
            if old_name and name and name != old_name:
                text = yaml_edit.renamed(text, ("agents", old_name), name)
            return yaml_edit.changed(text, before, after)

        def check(new: Path) -> None:
            try:
                as_meant = YamlFile(new).data == after
            except BadInput:
                as_meant = False
            if not as_meant:
                raise Refused(
                    409, f"{self.path} shares these settings through a YAML anchor: edit it by hand"
                )

        yaml_edit.rewrite(self.path, edit, check)


def agent_files(site: Site) -> list[AgentFile]:
    """The files that hold agents. New agents go into the first."""
    paths = [site.project.settings.path, *([site.suite] if site.suite else [])]
    return [AgentFile(path.expanduser()) for path in paths]


def files_by_agent(site: Site) -> dict[str, AgentFile]:
    """The file in which each agent is written.

    Of two agents with one name, the suite's counts, as it does for `run`.
    """
    return {name: file for file in agent_files(site) for name in file.agents.entries}


def file_of(site: Site, name: str) -> AgentFile:
    if file := files_by_agent(site).get(name):
        return file
    raise Refused(404, f"there is no agent {name!r}")
