"""The agents that a suite or the settings name, ready to be called."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..connectors.base import Connector
from ..connectors.registry import create_connector
from ..formats.yaml_file import YamlFile, expanded
from ..model.errors import BadInput
from ..model.validation import InvalidValue, choices
from .settings import FILE_NAME, Settings


@dataclass(frozen=True)
class Agent:
    """`name` is what its runs are stored under: `support`, or `support@gpt-4o` among several models."""

    name: str
    connector: Connector[Any]
    model: str | None = None


@dataclass(frozen=True)
class AgentEntries:
    """The `agents` key of a file, as it was written."""

    entries: dict[str, Any]
    file: YamlFile | None = None

    @property
    def folder(self) -> Path:
        return self.file.folder if self.file else Path.cwd()

    def connector(self, name: str) -> Connector[Any]:
        """Raises BadInput, with the file and line. Only now are the entry's variables needed."""
        if name not in self.entries:
            raise BadInput(f"no agent {name!r}{self._advice(name)}")
        with self.file.located() if self.file else nullcontext():
            try:
                return create_connector(name, expanded(self.entries[name]), self.folder)
            except InvalidValue as error:
                raise error.under("agents", name) from None

    def agent(self, name: str, model: str | None = None) -> Agent:
        return self.chosen([name], [model] if model else [])[0]

    def chosen(
        self, names: Sequence[str] = (), models: Sequence[str] = (), *, each_model: bool = False
    ) -> list[Agent]:
        """With no names, all. With no models, each agent has the first that it lists."""
        if not names and not self.entries:
            raise BadInput(f"there is no agent: add `agents` to the suite or to {FILE_NAME}")
        connectors = [self.connector(name) for name in dict.fromkeys(names or self.entries)]
        agents = []
        for connector in connectors:
            picked = _models(connector, list(dict.fromkeys(models)), each_model)
            for model in picked:
                agents.append(
                    Agent(
                        f"{connector.name}@{model}" if len(picked) > 1 else connector.name, connector, model
                    )
                )
        for model in models:
            if all(agent.model != model for agent in agents):
                raise BadInput(f"no agent lists the model {model!r}")
        return agents

    def _advice(self, name: str) -> str:
        if not self.entries:
            return f": add it under `agents` in {self.file.path if self.file else FILE_NAME}"
        return f"{f' in {self.file.path}' if self.file else ''}; {choices(name, self.entries)}"


def configured_agents(settings: Settings) -> AgentEntries:
    return AgentEntries(settings.agents, settings.file)


def _models(connector: Connector[Any], asked: list[str], each_model: bool) -> Sequence[str | None]:
    listed: list[str] = connector.settings.models
    if not asked:
        return (listed if each_model else listed[:1]) or [None]
    if "model" not in connector.delivers:
        advice = connector.model_advice and f": {connector.model_advice}"
        raise BadInput(f"agent {connector.name!r} ({connector.type}) cannot be given a model{advice}")
    if picked := [model for model in asked if not listed or model in listed]:
        return picked
    raise BadInput(
        f"agent {connector.name!r} does not list the model {asked[0]!r}; {choices(asked[0], listed)}"
    )
