"""The store's files are private, and a full disk can be freed."""

import json
import os
import secrets
import shutil
import stat
import subprocess
from contextlib import nullcontext, suppress

import pytest
from traces import agent_trace, stored

from spanjudge.model.errors import Unreachable
from spanjudge.model.evidence import Evidence
from spanjudge.project.deletion import delete_runs
from spanjudge.project.project import open_project
from spanjudge.store.opensearch.local_node import LocalNode


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}


def test_a_new_store_and_an_old_one_are_private(tmp_path):
    with open_project(folder := tmp_path / "store") as project:
        stored(project, agent_trace())
        project.intake.spool.add(Evidence(agent_trace()))
        private = modes(folder)
        assert {"spanjudge.db-wal", "spanjudge.db-shm"} < private.keys() and len(private) == 7
        assert set(private.values()) == {0o700, 0o600}
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
        with open_project(folder) as again:
            assert again.store.count_runs() == len(again.intake.spool.entries()) == 1
        assert modes(folder) == private


def test_a_folder_that_holds_other_things_keeps_its_mode(tmp_path):
    (notes := tmp_path / "notes.txt").touch()
    notes.chmod(0o644)
    tmp_path.chmod(0o755)
    with open_project(tmp_path) as project:
        stored(project, agent_trace())
        found = modes(tmp_path)
    assert (found[tmp_path.name], found["notes.txt"], found["spanjudge.db"]) == (0o755, 0o644, 0o600)


def test_a_local_nodes_data_is_private(tmp_path):
    (config := tmp_path / "program" / "config").mkdir(parents=True)
    (config / "jvm.options").touch()
    LocalNode(tmp_path / "data")._configure(config.parent, 9200, [])
    assert modes(tmp_path / "data")["node"] == 0o700


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if shutil.which("mount") and not subprocess.run(mount, check=False, capture_output=True).returncode:
        yield disk
        subprocess.run(["umount", disk], check=True)
        return
    pytest.skip("only root can mount a small disk")


def send(project, number):
    said = [{"role": "user", "content": f"said{number % 2} {secrets.token_hex(8000)}"}]
    *children, root = agent_trace()
    root.attributes = {
        **root.attributes,
        "user.id": f"u{number % 2}",
        "gen_ai.input.messages": json.dumps(said),
    }
    stored(project, [*children, root])


@pytest.mark.parametrize("is_filled_by_another", [False, True])
def test_deleting_frees_a_full_disk(small_disk, is_filled_by_another):
    filling = nullcontext() if is_filled_by_another else pytest.raises(Unreachable, match="is full")
    with open_project(folder := small_disk / "store") as project, filling:
        for number in range(30 if is_filled_by_another else 1000):
            send(project, number)
    if is_filled_by_another:
        with suppress(OSError):
            (small_disk / "other").write_bytes(os.urandom(2**23))
    size = (folder / "spanjudge.db").stat().st_size
    with open_project(folder) as project:
        assert (before := project.store.count_runs()) >= 30
        assert delete_runs(project, project.store.parse("user_id:u0")).runs >= before // 2
        assert (folder / "spanjudge.db").stat().st_size < 0.7 * size
        assert b"said0" not in (folder / "spanjudge.db").read_bytes()
        kept = project.store.count_runs()
        send(project, 1)
        assert project.store.count_runs() == kept + 1 > before // 2


def test_a_disk_can_be_filled_and_freed_again_and_again(small_disk):
    with open_project(folder := small_disk / "store") as project:
        for query in ("user_id:u0", "user_id:u1", "*"):
            with pytest.raises(Unreachable, match="is full"):
                for number in range(1000):
                    send(project, number)
            assert delete_runs(project, project.store.parse(query)).runs
    assert (folder / "spanjudge.db").stat().st_size < 2**20
