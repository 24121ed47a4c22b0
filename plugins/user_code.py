"""A user's Python function, named as "module:function" and found beside the file that names it."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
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
