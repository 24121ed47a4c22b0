"""The suites and evaluator files that the pages may launch and edit. A request never names any other file."""

import re
from contextlib import suppress
from pathlib import Path

from ..formats.text_file import read_text
from ..formats.yaml_file import expanded
from ..model.errors import BadInput
from .access import Refused
from .site import Site

_LARGEST_UNNAMED = 2**20
_SUITE_KEY = re.compile(r"""(?m)^(?:\{.*| ?)(?:^|["' {])(?:evaluators|cases)["']? *:""")


def suite_files(site: Site) -> list[Path]:
    """That of `serve --suite`, those of the live rules, and any beside the settings."""
    settings = site.project.settings
    folder = settings_folder(site)
    named = [site.suite.expanduser()] if site.suite else []
    for rule in settings.live:
        if isinstance(rule, dict) and isinstance(rule.get("evaluators"), str):
            named.append(folder / Path(expanded(rule["evaluators"])).expanduser())
    others = {(folder / settings.web.cases).resolve(), settings.file and settings.file.path.resolve()}
    beside = [
        path for path in sorted(folder.glob("*.y*ml")) if path.resolve() not in others and _is_suite(path)
    ]
    found: dict[Path, Path] = {}
    for path in [*named, *beside]:
        found.setdefault(path.resolve(), path)
    return list(found.values())


def suite_file(site: Site, name: str) -> Path:
    if found := next((path for path in suite_files(site) if str(path) == name), None):
        return found
    raise Refused(404, f"{name!r} is none of the suites beside the settings, and not that of `serve --suite`")


def settings_folder(site: Site) -> Path:
    return site.project.settings.path.parent


def _is_suite(path: Path) -> bool:
    with suppress(BadInput, OSError):
        return bool(_SUITE_KEY.search(read_text(path, _LARGEST_UNNAMED)))
    return False
