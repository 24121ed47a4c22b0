"""A job's settings, evaluators and code, as they travel to another machine."""

import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import SecretStr

from ...evaluators.base import Evaluator
from ...evaluators.registry import create_evaluators
from ...formats.yaml_file import expanded
from ...model.diagnosis import DIAGNOSIS
from ...model.errors import BadInput
from ...project.project import Project, redaction_key
from ...project.settings import Settings
from .job import ScoringJob

_INSTALLED = {"site-packages", "dist-packages"}
_VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*(:-[^}]*)?\}")


class WrittenEvaluators(NamedTuple):
    """Evaluators as a file states them, from which a worker makes its own."""

    entries: list[Any]
    judge: dict[str, Any] | None
    folder: Path
    concurrency: int


@dataclass(frozen=True, repr=False)
class WorkerSetup:
    job_id: str
    settings: Settings
    entries: list[Any]
    judge: dict[str, Any] | None
    fingerprints: dict[str, str]
    folder: Path
    files: dict[Path, bytes]  # By their place in `folder`.

    @classmethod
    def pack(cls, project: Project, written: WrittenEvaluators, job: ScoringJob) -> Self:
        """Call it once the evaluators are loaded: their imports show which files they need."""
        own, store = project.settings, project.store.settings
        key = SecretStr(redaction_key(own.redaction).decode())
        settings = Settings(
            store=store.location if store.is_url else str(Path(store.location).expanduser().absolute()),
            index_prefix=own.index_prefix,
            opensearch=own.opensearch,
            redaction=own.redaction.model_copy(update={"key": key}),
            attributes=own.attributes,
            prices=own.prices,
            scores=own.scores,
        )
        folder, entries = written.folder.resolve(), _filled_in(written.entries)
        is_judged = any((e["type"] if isinstance(e, dict) else e) in ("judge", DIAGNOSIS) for e in entries)
        paths = {*_modules_in(folder).values(), *_named_files(entries, folder)}
        files = {path.relative_to(folder): path.read_bytes() for path in paths}
        judge = _filled_in(written.judge) if is_judged else None
        return cls(job.id, settings, entries, judge, job.evaluators, folder, files)

    def project(self) -> Project:
        if "://" not in self.settings.store and not Path(self.settings.store).is_dir():
            raise BadInput(
                f"a worker cannot see {self.settings.store}: work across machines needs OpenSearch"
            )
        return Project(self.settings)

    def evaluators(self) -> list[Evaluator]:
        with _unpacking:
            if self.job_id not in _folders:
                _forget_code(self.folder, *_folders.values())
                _folders[self.job_id] = self._unpack()
            evaluators = create_evaluators(
                self.entries, _folders[self.job_id], self.judge, self.settings.scores
            )
        for evaluator in evaluators:
            if evaluator.fingerprint != self.fingerprints[evaluator.name]:
                raise BadInput(
                    f"a worker has another version of the evaluator {evaluator.name!r}: "
                    "install the same spanjudge and plug-ins everywhere"
                )
        return evaluators

    def _unpack(self) -> Path:
        """On a shared disk the folder itself serves, with whatever else the code reads from it."""
        here = {self.folder / place: content for place, content in self.files.items()}
        if all(path.is_file() and path.read_bytes() == content for path, content in here.items()):
            return self.folder
        _copies.append(copy := tempfile.TemporaryDirectory(prefix="spanjudge-"))
        for place, content in self.files.items():
            (path := Path(copy.name, place)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return Path(copy.name).resolve()


_unpacking = threading.Lock()
_folders: dict[str, Path] = {}
_copies: list[tempfile.TemporaryDirectory[str]] = []  # Removed when the worker ends.


def _forget_code(*folders: Path) -> None:
    """A worker outlives a job, and must not judge with the code that an earlier one imported."""
    for folder in set(folders):
        for name in _modules_in(folder):
            del sys.modules[name]
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


def _modules_in(folder: Path) -> dict[str, Path]:
    """The user's own. A virtual environment, or Python itself, may lie in the folder too."""
    return {
        name: path
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("spanjudge", "__main__", "__mp_main__", *sys.stdlib_module_names)
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str) and file.endswith(".py")
        if (path := Path(file)).is_relative_to(folder) and not _INSTALLED & set(path.parts)
    }


def _named_files(value: Any, folder: Path) -> Iterator[Path]:
    """Such as a JSON schema."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_files(item, folder)
    elif isinstance(value, str) and value.isprintable() and len(value.encode()) < 256:
        path = (folder / value).resolve()
        if path.is_relative_to(folder) and path.is_file():
            yield path


def _filled_in(written: Any) -> Any:
    """With this machine's variables, and escaped so that a worker fills in none of its own."""

    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escaped(item) for key, item in value.items()}
        if isinstance(value, list):
            return [escaped(item) for item in value]
        return _VARIABLE.sub(lambda found: f"${found[0]}", value) if isinstance(value, str) else value

    return escaped(expanded(written))
