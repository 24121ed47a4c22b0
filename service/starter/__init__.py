"""The files that `spanjudge init` writes."""

import json
from importlib.resources import files
from pathlib import Path

_FILES = ("spanjudge.yaml", "suite.yaml", "example_agent.py.stub")


def write_starter(folder: Path, store: str | None = None) -> dict[Path, bool]:
    """Writes the files of a new project.

    Gives each file, with whether it was written. One that exists is left as it is.
    """
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    for name in _FILES:
        text = files(__name__).joinpath(name).read_text(encoding="utf-8")
        if store:
            quoted = json.dumps(store.replace("${", "$${"), ensure_ascii=False)
            text = text.replace("\nstore: .spanjudge\n", f"\nstore: {quoted}\n")
        path = folder / name.removesuffix(".stub")
        written[path] = not path.exists()
        if written[path]:
            path.write_text(text, encoding="utf-8")
    return written
