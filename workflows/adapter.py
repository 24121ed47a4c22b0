"""What every target shares: the checks before a script is written, and the rendering."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from .checks import check
from .definition import Workflow
from .diagnostics import Diagnostics, Unreadable, WorkflowError
from .flow import Flow
from .ir_reader import from_ir
from .renderer import render
from .state_rules import state_rules, unusable_options
from .state_values import StateRule, initial_state


class Adapter(ABC):
    """Writes an IR as a script. A target supplies `template_folder`, `main_template` and `build_tokens`."""

    template_folder: ClassVar[Path]
    main_template: ClassVar[str]

    def __init__(self, ir: Mapping[str, Any], input: Mapping[str, Any] | None = None) -> None:
        self.ir = ir
        self.input = input

    def generate(self) -> str:
        """Raises WorkflowError, with every cause, if the workflow or the input cannot be used."""
        if problems := self.check_compatibility() or self.validate_input():
            raise WorkflowError(problems)
        return self.render(self.main_template, **self.build_tokens())

    def check_compatibility(self) -> list[str]:
        """Every reason why this target cannot run the workflow."""
        diagnostics = Diagnostics("")
        try:
            check(self.workflow, diagnostics)
        except Unreadable as fault:
            return [fault.message]
        if errors := diagnostics.errors():
            return [error.message for error in errors] + self.target_issues()
        unusable = [problem for variable in self.workflow.variables for problem in unusable_options(variable)]
        return unusable + self.target_issues()

    def validate_input(self) -> list[str]:
        """Every problem with the input. With no input there is none, because the script can get it later."""
        if self.input is None:
            return []
        return initial_state(dict(self.input) if isinstance(self.input, Mapping) else self.input, self.rules)[
            1
        ]

    @abstractmethod
    def build_tokens(self) -> dict[str, str]:
        """The text for each placeholder of the main template."""

    def target_issues(self) -> list[str]:
        """Override this to name what the language allows, and the target's framework does not."""
        return []

    def render(self, template: str, /, **tokens: str) -> str:
        """One of this target's stubs, filled in."""
        return render((self.template_folder / template).read_text(encoding="utf-8"), tokens, template)

    @cached_property
    def workflow(self) -> Workflow:
        return from_ir(self.ir)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.workflow.edges)

    @cached_property
    def rules(self) -> dict[str, StateRule]:
        return state_rules(self.workflow)
