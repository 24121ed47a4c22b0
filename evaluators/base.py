"""An evaluator: its fields are its settings, and `evaluate` gives its verdict."""

import asyncio
import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from ..model.case import stated_values
from ..model.conversation import has_turns_to_play, is_final_turn, scripted_turn, user_failure
from ..model.diagnosis import DIAGNOSIS
from ..model.divergence import Divergence, divergence_of, until_divergence
from ..model.errors import SpanjudgeError
from ..model.run import Run
from ..model.score import PASS_MARK, PEOPLES_NAMES, SCORE_NAME, Score
from ..model.score_kinds import ScoreKind, how_to_declare
from ..model.staleness import Basis
from ..model.usage import Usage
from ..model.validation import ONE_IS_A_LIST
from ..model.values import digest, plain_json
from ..model.wording import brief
from .context import Context
from .evidence import require, require_history
from .verdicts import MissingEvidence, failed

Verdict = Score | bool | float | str | None
Turns = Literal["each", "final"]
Seconds = Annotated[float, Field(gt=0, le=86_400)]

Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], ONE_IS_A_LIST]

_USERS_SECONDS = 300.0


class Evaluator(BaseModel, ABC):
    """A subclass sets `type`, adds its settings as fields, and writes `evaluate`, sync or async.

    A number passes from the `threshold` field, and a call may take the `timeout` field's seconds, where the
    subclass has such fields.
    """

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    type: ClassVar[str]
    # Raised when a built-in one can give another verdict than before, so that runs are scored again.
    revision: ClassVar[int] = 1

    name: str = ""
    """The score's name. Default: the type."""
    turns: Turns = "each"
    """Which turns of a case's conversation get a score."""

    _kind: ScoreKind | None = PrivateAttr(None)  # The scale or categories that the settings declare for it.

    @model_validator(mode="before")
    @classmethod
    def _named_by_type(cls, settings: Any) -> Any:
        return {"name": cls.type} | settings if isinstance(settings, dict) else settings

    @field_validator("name")
    @classmethod
    def _fit_for_a_field(cls, name: str) -> str:
        if not re.fullmatch(SCORE_NAME, name):
            raise ValueError("must be 1 to 64 of the characters a-z, 0-9, _ and -")
        if name in PEOPLES_NAMES:
            raise ValueError(f"{name!r} is the name of {PEOPLES_NAMES[name]}; give the evaluator another")
        return name

    @abstractmethod
    def evaluate(self, run: Run, context: Context) -> Verdict | Awaitable[Verdict]:
        """Called only for a run whose agent finished. `None` gives no score."""

    def prepare(self, folder: Path) -> None:
        """Load what the settings name, from `folder`. Raises InvalidValue."""

    def depends_on(self) -> Any:
        """JSON data that decides verdicts besides the settings: a prompt, a model, a file's content."""
        return None

    async def estimate(self, run: Run, context: Context) -> Usage | None:
        """The model calls that scoring this run would make. `None` for an evaluator that makes none."""
        return None

    async def aclose(self) -> None:
        """Release connections. The evaluator may be used again afterwards."""

    @cached_property
    def fingerprint(self) -> str:
        """Changes when a verdict could. Defaults are left out, so that a new setting changes nothing."""
        settings = self.model_dump(exclude={"name", "timeout"}, exclude_defaults=True)
        code = None if self._is_built_in() else source_of(self.__class__)
        declared = [self._kind.model_dump()] if self._kind else []
        return digest(plain_json([self.type, self.revision, settings, code, self.depends_on(), *declared]))[
            :16
        ]

    def applies_to(self, run: Run) -> bool:
        """Whether it scores this turn. A turn that ends its conversation by going wrong gets every score."""
        return run.status != "ok" or bool(user_failure(run) or divergence_of(run)) or self._is_due(run)

    async def score(self, run: Run, context: Context | None = None) -> Score | None:
        """The verdict under the rules that all evaluators share. It does not raise."""
        if not self.applies_to(run):
            return None
        if cause := user_failure(run):
            return Score(status="error", explanation=brief(cause, 1000))
        if run.stop_reason == "cancelled" and (run.connector or run.status != "ok"):
            return Score(status="skipped", explanation="the run was cancelled")
        if run.status != "ok":
            how = "timed out" if run.status == "timeout" else "crashed"
            return failed(f"the agent {how}" + (f": {brief(run.error, 300)}" if run.error else ""))
        try:
            require(run, "capture", "steps")
            require_history(run)
            if divergence := divergence_of(run):
                return await self._score_until(divergence, run, context or Context())
            return self._as_score(await self._verdict(run, context or Context()))
        except MissingEvidence as missing:
            return Score(status="skipped", explanation=str(missing), cause=missing.cause)
        except Exception as error:
            kind = "" if isinstance(error, SpanjudgeError) else f"{error.__class__.__name__}: "
            return Score(status="error", explanation=brief(f"{kind}{error}", 1000).removesuffix(":"))

    def _is_due(self, run: Run) -> bool:
        name = self._expectation()
        if name and run.case and run.turn is not None:
            if getattr(scripted_turn(run), name, None) is not None:
                return True
            if getattr(run.case, name) is None and stated_values(run.case, name):
                return False  # Only other turns state it.
        return self._scores_each_turn() or is_final_turn(run)

    def _scores_each_turn(self) -> bool:
        return self.turns == "each"

    def _expectation(self) -> str | None:
        """The key of a case that it checks, which a turn may state too."""
        return None

    def _spans_conversation(self, run: Run) -> bool:
        """With a simulated user nobody knows in which turn a thing will happen, so all turns count."""
        of_turn = getattr(scripted_turn(run), self._expectation() or "", None) is not None
        return bool(run.case and run.case.user) and not of_turn and not self._scores_each_turn()

    async def _score_until(self, divergence: Divergence, run: Run, context: Context) -> Score | None:
        """A fault before the divergence stands. A pass stands only if nothing later could undo it."""
        part = until_divergence(run, divergence)
        if not part or self._needs_whole_run() or not (self._is_due(run) or self._spans_conversation(run)):
            raise MissingEvidence(str(divergence))
        score = self._as_score(await self._verdict(part, context))
        if score and score.status == "pass" and (has_turns_to_play(run) or not self._pass_is_lasting()):
            raise MissingEvidence(str(divergence))
        return score

    def _needs_whole_run(self) -> bool:
        """Whether it would blame the agent for what a run that was cut short lacks."""
        return self._runs_users_code()

    def _pass_is_lasting(self) -> bool:
        """Whether no further step could turn its pass into a fail."""
        return False

    async def _verdict(self, run: Run, context: Context) -> Any:
        if not self._runs_users_code():
            verdict = self.evaluate(run, context)
            return await verdict if inspect.isawaitable(verdict) else verdict
        seconds = getattr(self, "timeout", None) or _USERS_SECONDS
        try:
            async with asyncio.timeout(seconds) as limit:
                # A copy, because the next evaluator must not see what this one did to the run.
                return await context.call(partial(self.evaluate, run.model_copy(deep=True), context))
        except TimeoutError:
            if limit.expired():
                raise SpanjudgeError(f"the evaluator took more than {seconds:g} s") from None
            raise

    def _as_score(self, verdict: Any) -> Score | None:
        if verdict is None or isinstance(verdict, Score):
            return verdict
        if getattr(verdict, "shape", None) == ():  # One of NumPy's scalars.
            verdict = verdict.item()
        if isinstance(verdict, bool):
            return Score(status="pass" if verdict else "fail", value=float(verdict))
        is_number = isinstance(verdict, int | float) and math.isfinite(verdict)
        if self._kind and (
            isinstance(verdict, str) or (is_number and "threshold" not in self.model_fields_set)
        ):
            return self._kind.score_for(verdict)
        if not is_number:
            advice = f"; {how_to_declare(self.name, verdict)}" if isinstance(verdict, str) else ""
            raise SpanjudgeError(
                f"it returned {brief(repr(verdict), 60)}, not a bool, a finite number or a Score{advice}"
            )
        mark = getattr(self, "threshold", PASS_MARK)
        if verdict >= mark:
            return Score(status="pass", value=verdict)
        return Score(status="fail", value=verdict, explanation=f"{verdict:g} is below the threshold {mark:g}")

    def _is_built_in(self) -> bool:
        return self.__class__.__module__.startswith(f"{__package__}.")

    def _runs_users_code(self) -> bool:
        return not self._is_built_in()

    def _quotes_other_runs(self) -> bool:
        """Whether its scores may hold text of the other runs that it reads."""
        return True

    def _reads_figures(self) -> bool:
        """Whether times, tokens or cost can change its verdict. Users' code may read anything."""
        return self._runs_users_code()


def verdict_basis(evaluator: Evaluator) -> Basis:
    """How much of a run must stay as it is, for this evaluator's score to stay current."""
    return Basis.FIGURES if evaluator._reads_figures() else Basis.GAPS


def is_free(evaluator: Evaluator) -> bool:
    """Whether it is built in, quick, and needs no model and no workspace."""
    return not evaluator._runs_users_code() and evaluator.type not in ("judge", "command", DIAGNOSIS)


def source_of(code: Any) -> str:
    """The whole file, because a function's verdict also depends on what it calls."""
    while isinstance(code, partial):
        code = code.func
    code = inspect.unwrap(code) if hasattr(code, "__qualname__") else code.__class__
    compiled = getattr(getattr(code, "evaluate", code), "__code__", None)
    try:
        place = f"{code.__qualname__}:{compiled and compiled.co_firstlineno}"
        return f"{place}\n{Path(inspect.getfile(code)).read_text(errors='replace')}"
    except (OSError, TypeError):  # Typed into a notebook or a prompt.
        constants = [value for value in compiled.co_consts if not inspect.iscode(value)] if compiled else []
        return repr([code.__qualname__, compiled and (compiled.co_code, compiled.co_names), constants])
