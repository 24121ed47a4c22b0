"""A fresh copy of a case's workspace, and the diff of what an agent did in it."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from ..model.case import Workspace
from ..model.errors import BadInput
from .result import AgentFailed, AgentResult
from .transport.process import find_program, run_program

SETUP_SECONDS = 900
MAX_DIFF_BYTES = 5_000_000
_GIT_SECONDS = 600
_DEFAULT_STORE = ".spanjudge"


@asynccontextmanager
async def fresh_workspace(workspace: Workspace, folder: Path) -> AsyncIterator[Path]:
    """A set-up copy that is deleted afterwards. Raises BadInput, naming the cause, if it cannot be made."""
    source = (folder / Path(workspace.path).expanduser()).resolve()
    if not source.is_dir():
        raise BadInput(f"workspace: {source} is not a folder")
    scratch = tempfile.TemporaryDirectory(prefix="spanjudge-workspace-", ignore_cleanup_errors=True)
    try:
        copy = Path(scratch.name).resolve() / (source.name or "workspace")
        try:
            if workspace.ref:
                copy = await _check_out(source, workspace.ref, copy)
            else:
                await asyncio.to_thread(_copy_folder, source, copy)
            if workspace.setup:
                await _set_up(workspace.setup, copy)
        except (AgentFailed, OSError) as error:
            raise BadInput(f"workspace: {error}") from None
        yield copy
    finally:
        await asyncio.to_thread(scratch.cleanup)


def _copy_folder(source: Path, copy: Path) -> None:
    """Nothing in the copy may lead back to the original, or the agent would change that."""
    copy.mkdir()
    for entry in source.iterdir():
        _copy_entry(entry, source, copy)


def _copy_entry(entry: Path, source: Path, copy: Path) -> None:
    target = copy / entry.relative_to(source)
    # A `.git` that is no folder points to the original's repository.
    if entry.name == ".git" and (entry.is_symlink() or entry.is_file()):
        return
    if entry.is_symlink():
        leads_to = Path(os.path.realpath(entry))
        if leads_to.is_relative_to(source):
            leads_to = Path(os.path.relpath(leads_to, entry.parent))
        target.symlink_to(leads_to)
    elif entry.is_file():
        shutil.copy2(entry, target)
    elif entry.is_dir() and entry.name != _DEFAULT_STORE and entry != copy.parent:
        target.mkdir()
        for child in entry.iterdir():
            _copy_entry(child, source, copy)


async def _check_out(source: Path, ref: str, copy: Path) -> Path:
    top = await _git(source, "rev-parse", "--show-toplevel")
    try:
        commit = await _git(source, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except AgentFailed:
        raise AgentFailed(f"{source} has no git ref {ref!r}") from None
    # Fetching the one commit brings its past, but not the later commits that may hold the solution.
    await _git(copy.parent, "init", "--quiet", str(copy))
    await _git(copy, "fetch", "--quiet", "--no-tags", "--update-shallow", top, commit)
    await _git(copy, "checkout", "--quiet", "--detach", commit)
    inside = copy / source.relative_to(top)
    if not inside.is_dir():
        raise AgentFailed(f"{source} does not exist at the git ref {ref!r}")
    return inside


async def _set_up(command: list[str] | str, copy: Path) -> None:
    program, *arguments = ["sh", "-c", command] if isinstance(command, str) else command
    try:
        async with asyncio.timeout(SETUP_SECONDS):
            ended = await run_program(
                [find_program(program, copy, os.environ), *arguments], cwd=copy, environment=os.environ
            )
    except TimeoutError:
        raise AgentFailed(f"the set-up command took more than {SETUP_SECONDS} s") from None
    ended._replace(program="the set-up command").require_success()


@asynccontextmanager
async def changes_recorded(workspace: Path, result: AgentResult) -> AsyncIterator[None]:
    """Sets `result.diff` to what changed meanwhile, however the block ends.

    The snapshots go to a repository of our own, so the agent sees none, and its commits hide nothing.
    """
    with tempfile.TemporaryDirectory(prefix="spanjudge-snapshots-", ignore_cleanup_errors=True) as snapshots:
        await _git(Path(snapshots), "init", "--quiet", "--bare", "--template=")
        (info := Path(snapshots, "info")).mkdir(exist_ok=True)
        (info / "exclude").write_text("__pycache__/\n")
        (info / "attributes").write_text("* -text -filter -ident\n")
        ours = (f"--git-dir={snapshots}", f"--work-tree={workspace}", "-c", "core.quotePath=false")

        async def snapshot() -> str:
            # Code 1: some file could not be read. The others were added.
            await _git(workspace, *ours, "add", "--all", "--ignore-errors", fine=(0, 1))
            return await _git(workspace, *ours, "write-tree")

        before = await snapshot()
        try:
            yield
        finally:
            diff = bytearray()

            def keep(chunk: bytes) -> None:
                diff.extend(chunk[: max(0, MAX_DIFF_BYTES + 1 - len(diff))])

            try:
                await _git(
                    workspace, *ours, "diff-tree", "-p", "-M", before, await snapshot(), on_stdout=keep
                )
            except AgentFailed as error:
                result.metadata["diff_error"] = str(error)
            else:
                note = (
                    f"\n[the diff is cut at {MAX_DIFF_BYTES:,} bytes]\n" if len(diff) > MAX_DIFF_BYTES else ""
                )
                result.diff = diff[:MAX_DIFF_BYTES].decode(errors="replace") + note


async def _git(
    cwd: Path, *arguments: str, fine: tuple[int, ...] = (0,), on_stdout: Callable[[bytes], None] | None = None
) -> str:
    # Inside a git hook, GIT_DIR and its kin would turn every command on the user's own repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if arguments[0].startswith("--git-dir"):
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    stdout = bytearray()
    try:
        async with asyncio.timeout(_GIT_SECONDS):
            ended = await run_program(
                [find_program("git", Path(os.devnull), environment), *arguments],
                cwd=cwd,
                environment=environment,
                on_stdout=on_stdout or stdout.extend,
            )
    except TimeoutError:
        raise AgentFailed(f"git took more than {_GIT_SECONDS} s in {cwd}") from None
    if ended.code not in fine:
        raise AgentFailed(ended.describe())
    return os.fsdecode(bytes(stdout)).rstrip("\n")
