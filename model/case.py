"""A case: what to ask an agent, and what to expect of it."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from .values import Json, Text, digest, plain_json


class _Written(BaseModel):
    """Written by a person: a misspelt key is an error, and `id: 7` means the text "7"."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ExpectedTool(_Written):
    name: Text
    arguments: Json = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class ExpectedDocument(_Written):
    """Every key that is given must hold. A bare name is the document's id or its source."""

    name: Text | None = Field(None, min_length=1)
    contains: Text | None = Field(None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: Any) -> Any:
        if isinstance(value, dict) and len(named := {"name", "id", "source"} & value.keys()) == 1:
            return {"name" if key in named else key: item for key, item in value.items()}
        return {"name": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if self.name is None and self.contains is None:
            raise ValueError("give the document's id or source, or text that it `contains`")
        return self


class ContextItem(_Written):
    description: Text
    value: Json


class Workspace(_Written):
    """Where a coding agent works: a folder, or a git ref of it, and a command that prepares the copy."""

    path: Text = "."
    ref: Text | None = None
    setup: list[Text] | Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Case(_Written):
    """An expectation of `None` is not stated. An empty `expected_tools` means that no call is expected."""

    id: Text = ""
    input: Text | None = None
    turns: list[Text] = Field(default_factory=list)
    history: list[dict[str, Json]] = Field(default_factory=list)
    context: list[ContextItem] = Field(default_factory=list)
    tools: list[dict[str, Json]] = Field(default_factory=list)
    workspace: Workspace | None = None
    expected_output: Text | None = None
    expected_contains: list[Text] | None = None
    expected_tools: list[ExpectedTool] | None = None
    expected_outcomes: list[Text] | None = None
    expected_documents: list[ExpectedDocument] | None = None
    labels: list[Text] = Field(default_factory=list)

    @field_validator(
        "expected_contains", "expected_outcomes", "expected_tools", "expected_documents", mode="before"
    )
    @classmethod
    def _one_is_a_list_of_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("history")
    @classmethod
    def _roles_however_spelt(cls, history: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Some connectors would leave out a message of "User" without a word."""
        return [
            message | {"role": role.strip().lower()}
            if isinstance(role := message.get("role"), str)
            else message
            for message in history
        ]

    @field_validator("labels", mode="before")
    @classmethod
    def _labels_as_text(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{key}:{label}" for key, label in plain_json(value).items()]
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _name_by_content(self) -> Self:
        self.id = self.id or "case-" + digest([self.input, self.turns, self.history])[:8]
        return self


def case_prompts(case: Case) -> list[str]:
    """What the user says in each turn: the input, if there is one, and then the turns."""
    return case.turns if case.input is None else [case.input, *case.turns]
