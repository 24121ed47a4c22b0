"""Programs from conda-forge, installed once into the virtual environment."""

import asyncio
import os
import sys
from pathlib import Path

from filelock import FileLock


def conda_program(name, version):
    """Its path. Each has its own folder, because an install removes what it does not name."""
    import rattler

    prefix = Path(sys.prefix, "conda-programs", f"{name}-{version}")

    async def install():
        channel = os.environ.get("SPANJUDGE_CONDA_CHANNEL", "conda-forge")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel], [f"{name}={version}"], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)

    with FileLock(f"{prefix}.lock"):
        if not (prefix / "bin" / name).exists():
            asyncio.run(install())
    return prefix / "bin" / name
