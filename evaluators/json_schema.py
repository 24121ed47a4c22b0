"""The answer is JSON of a stated shape."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from pydantic import Field, PrivateAttr
from referencing import Registry

from ..formats.yaml_file import YamlFile
from ..model.errors import BadInput
from ..model.run import Run
from ..model.score import Score
from ..model.validation import InvalidValue
from ..model.values import plain_json
from ..model.wording import brief
from .base import Evaluator
from .context import Context
from .evidence import answer, answer_name, answer_step
from .verdicts import failed, passed, quoted

_FENCED = re.compile(r"```\w*[ \t]*\r?\n(.*)```", re.DOTALL)


class JsonSchema(Evaluator):
    """The answer is JSON that the schema accepts."""

    type = "json_schema"

    shape: dict[str, Any] | str = Field(alias="schema", exclude=True)
    """The schema, or the path of a JSON or YAML file that holds it."""
    allow_fence: bool = False
    """Accept JSON inside a Markdown code fence."""

    _validator: Any = PrivateAttr(None)

    def prepare(self, folder: Path) -> None:
        try:
            schema = plain_json(
                YamlFile(folder / self.shape).data if isinstance(self.shape, str) else self.shape
            )
            if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
                raise BadInput("not a valid JSON Schema")
            kind = validator_for(schema, Draft202012Validator)
            kind.check_schema(schema)
        except BadInput as error:
            raise InvalidValue(str(error), ["schema"]) from None
        except SchemaError as error:
            raise InvalidValue(
                f"not a valid JSON Schema: {brief(error.message)}", ["schema", *error.path]
            ) from None
        # With a registry of its own, a `$ref` to a URL is never fetched.
        self._validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)

    def depends_on(self) -> Any:
        return self._prepared().schema

    def evaluate(self, run: Run, context: Context) -> Score:
        text = answer(run).strip()
        if self.allow_fence and (fenced := _FENCED.fullmatch(text)):
            text = fenced[1]
        try:
            data = json.loads(text, parse_constant=_refuse)
        except (ValueError, RecursionError) as error:
            return failed(f"{answer_name(run)} is not JSON ({error}): {quoted(text)}", answer_step(run))
        if fault := best_match(self._prepared().iter_errors(data)):
            problem = f"breaks the schema at {fault.json_path}: {brief(fault.message, 300)}"
            return failed(f"{answer_name(run)} {problem}", answer_step(run))
        return passed("the answer is JSON that fits the schema")

    def _prepared(self) -> Any:
        if self._validator is None:
            self.prepare(Path.cwd())
        return self._validator


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")
