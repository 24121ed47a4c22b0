"""A user's Python function, named as "module:function" and found beside the file that names it."""

import ast
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from ..model.errors import BadInput
from ..model.values import digest


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """The function that "module:function" names.

    Raises BadInput, naming the cause, if it cannot be imported.
    """
    module_name, _, attribute = reference.rpartition(":")
    if not module_name or not attribute:
        raise BadInput(f'{reference!r} must read "module:function"')
    try:
        module = _import(module_name, folder.resolve())
    except (Exception, SystemExit) as error:
        raise BadInput(
            f"cannot import {module_name!r} from {folder}: {type(error).__name__}: {error}"
        ) from None
    try:
        function: Callable[..., Any] = attrgetter(attribute)(module)
    except AttributeError:
        raise BadInput(f"module {module_name!r} has no {attribute!r}") from None
    if not callable(function):
        raise BadInput(f"{reference!r} is not a function")
    return function


def local_imports_of(function: Callable[..., Any], folder: Path) -> str:
    """The text of the modules in `folder` that the function's file imports, directly or not."""
    own = getattr(inspect.getmodule(getattr(function, "func", function)), "__file__", None)
    waiting = [Path(own)] if own and Path(own).is_relative_to(folder) else []
    texts = dict.fromkeys(waiting, "")
    while waiting:
        for path in _imported_files(waiting.pop(), folder):
            if path not in texts:
                texts[path] = path.read_text(errors="replace")
                waiting.append(path)
    return "".join(text for _, text in sorted(texts.items()))


def _imported_files(file: Path, folder: Path) -> Iterator[Path]:
    with suppress(SyntaxError, ValueError, IndexError):  # An import that is never reached may name anything.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, package = getattr(node, "level", 0), (getattr(node, "module", None) or "").split(".")
                start = (file.parents[level - 1] if level else folder).joinpath(*package)
                for module in (start, *(start.joinpath(*alias.name.split(".")) for alias in node.names)):
                    files = (Path(f"{module}.py"), module / "__init__.py")
                    yield from (path for path in files if path.is_file() and path.is_relative_to(folder))


def _import(name: str, folder: Path) -> ModuleType:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    if name.endswith(".py"):
        return _import_file(folder / name)
    beside = folder.joinpath(*name.split(".")).with_suffix(".py")
    loaded = sys.modules.get(name)
    if loaded and beside.is_file() and getattr(loaded, "__file__", None) != str(beside):
        return _import_file(beside)  # The name is taken, by a library or by another suite's module.
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    name = f"{path.stem}_{digest(str(path))[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
