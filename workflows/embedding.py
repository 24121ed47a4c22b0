"""Copies modules of this package into a script, which must run without spanjudge."""

import ast
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

_WIDTH = 110


class _Module(NamedTuple):
    title: str
    body: str
    imports: list[ast.Import | ast.ImportFrom]


class Embedding:
    """Some modules and all that they import from this package, each after those that it needs.

    The files are read and never imported, so compiling needs no framework.
    """

    def __init__(self, *files: Path) -> None:
        self._modules: dict[Path, _Module] = {}
        self._plain: set[str] = set()
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        for file in files:
            self._add(file)

    def need(self, module: str, *names: str) -> None:
        """Adds an import: of these names, or without any of the module itself."""
        if names:
            self._names[module].update(names)
        else:
            self._plain.add(module)

    def imports(self, *, standard: bool) -> str:
        """Those of the standard library, or the others."""

        def wanted(module: str) -> bool:
            return (module.partition(".")[0] in sys.stdlib_module_names) == standard

        lines = [f"import {module}" for module in sorted(filter(wanted, self._plain))]
        for module in sorted(filter(wanted, self._names)):
            lines.append(f"from {module} import {', '.join(sorted(self._names[module]))}")
        return "\n".join(lines)

    def take(self, file: Path) -> str:
        """One module's code, for a place of its own. `code` then leaves it out."""
        return self._modules.pop(file).body

    def code(self) -> str:
        return "\n\n\n".join(
            f"{f'# ---- {module.title} '.ljust(_WIDTH, '-')}\n\n{module.body}"
            for module in self._modules.values()
        )

    def _add(self, file: Path) -> None:
        if file in self._modules:
            return
        module = _read(file)
        for node in module.imports:
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.Import):
                self._plain.update(names)
            elif node.level:
                parts = str(node.module).split(".")
                self._add(file.parents[node.level - 1].joinpath(*parts).with_suffix(".py"))
            else:
                self.need(str(node.module), *names)
        self._modules[file] = module


@cache
def _read(file: Path) -> _Module:
    source = file.read_text(encoding="utf-8")
    tree = ast.parse(source)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    title = str(ast.get_docstring(tree)).partition(".")[0]
    return _Module(title, "\n".join(source.split("\n")[imports[-1].end_lineno :]).strip("\n"), imports)
