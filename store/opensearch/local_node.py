"""One OpenSearch node on loopback, which outlives the process that started it."""

import json
import os
import pwd
import random
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import platformdirs
import psutil
from filelock import FileLock

from ...model.errors import BadInput, Unreachable
from ..private_files import make_private
from .installation import is_root

_START_SECONDS = 300
_STOP_SECONDS = 60
# Below those that the system hands out, one of which another program could get while Java starts.
_QUIET_PORTS = range(20_000, 32_000)


def default_folder() -> Path:
    return (
        Path("/var/lib/spanjudge/opensearch")
        if is_root()
        else platformdirs.user_data_path("spanjudge") / "opensearch"
    )


class LocalNode:
    """`folder` holds its data, settings and logs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._state_file = self.folder / "node.json"
        self._home = self.folder / "node"  # The part that the node's own user may write.
        self._output = self.folder / "output.log"

    def url(self) -> str | None:
        """None unless it is running."""
        return str(json.loads(self._state_file.read_text())["url"]) if self._process() else None

    def start(
        self, prefix: Path, *, port: int = 9200, memory_mb: int = 1024, short_lived: bool = False
    ) -> str:
        """Its URL, once it takes writes. Port 0 is any free one. A node that is running is left as it is.

        A `short_lived` one is spared the optimizing compiler, which takes minutes to pay for itself.
        """
        java = [f"-Xms{memory_mb}m", f"-Xmx{memory_mb}m", *["-XX:TieredStopAtLevel=1"] * short_lived]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "start.lock"):
            if not (url := self.url()):
                port = _free_port(port)
                url = f"http://127.0.0.1:{port}"
                self._launch(prefix, port, java, url)
            try:
                self._wait_until_ready(url)
            except BaseException:
                self.stop()
                raise
        return url

    def stop(self) -> bool:
        """False if it was not running."""
        if process := self._process():
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                deadline = time.monotonic() + _STOP_SECONDS
                while self._process() and time.monotonic() < deadline:
                    time.sleep(0.1)
                if self._process():
                    process.kill()
        self._state_file.unlink(missing_ok=True)
        return process is not None

    def _process(self) -> psutil.Process | None:
        try:
            process = psutil.Process(json.loads(self._state_file.read_text())["pid"])
            # Another program may have the id by now.
            ours = any(str(self._home) in part for part in process.cmdline()) or (
                process.environ().get("OPENSEARCH_PATH_CONF") == str(self._home / "config")
            )
        except (OSError, ValueError, psutil.Error):
            return None
        return process if ours else None

    def _launch(self, prefix: Path, port: int, java: list[str], url: str) -> None:
        program = prefix / "libexec" / "opensearch"
        self._configure(program, port, java)
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": "C.UTF-8",
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_PATH_CONF": str(self._home / "config"),
            "OPENSEARCH_TMPDIR": str(self._home / "tmp"),
        }
        user = self._unprivileged_user(program)
        with self._output.open("wb") as output:
            make_private(self._output)
            process = subprocess.Popen(
                [program / "bin" / "opensearch"],
                env=environment,
                cwd=self._home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                umask=0o077,
                **user,
            )
        self._state_file.write_text(json.dumps({"pid": process.pid, "url": url}))

    def _configure(self, program: Path, port: int, java: list[str]) -> None:
        config = self._home / "config"
        shutil.rmtree(config, ignore_errors=True)
        shutil.copytree(program / "config", config)
        for name in ("data", "logs", "tmp"):
            (self._home / name).mkdir(exist_ok=True)
        make_private(self._home)
        disk = "cluster.routing.allocation.disk.watermark"
        settings = {
            "cluster.name": "spanjudge",
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": _free_port(0),
            "path.data": str(self._home / "data"),
            "path.logs": str(self._home / "logs"),
            # The defaults are percentages, and stop writes on a laptop that has 50 GB free.
            f"{disk}.low": "2gb",
            f"{disk}.high": "1gb",
            f"{disk}.flood_stage": "512mb",
        }
        (config / "opensearch.yml").write_text(json.dumps(settings, indent=1))  # JSON is YAML.
        # The options left out write into the installation, which the node's user may not.
        dropped = ("logs/", "HeapDump", "-Xms", "-Xmx")
        options = [
            o for o in (config / "jvm.options").read_text().splitlines() if not any(d in o for d in dropped)
        ]
        (config / "jvm.options").write_text("\n".join([*options, *java, ""]))

    def _unprivileged_user(self, program: Path) -> dict[str, Any]:
        """OpenSearch refuses to run as root."""
        if not is_root():
            return {}
        nobody = pwd.getpwnam("nobody")
        user: dict[str, Any] = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (self._home, *self._home.iterdir(), *(self._home / "config").rglob("*")):
            os.lchown(path, nobody.pw_uid, nobody.pw_gid)
        self.folder.chmod(0o755)
        for path, advice in ((self._home, "choose another --folder"), (program, "set SPANJUDGE_CACHE")):
            if subprocess.run(["test", "-x", path], check=False, cwd="/", **user).returncode:
                raise BadInput(
                    f"root's OpenSearch runs as the user nobody, who cannot enter {path}: {advice}"
                )
        return user

    def _wait_until_ready(self, url: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(base_url=url, trust_env=False, timeout=5) as client:
            while time.monotonic() < deadline:
                with suppress(httpx.HTTPError):
                    if client.get("/_cluster/health?wait_for_status=yellow&timeout=1s").is_success:
                        return
                time.sleep(0.25)
                if not self._process():
                    lines = self._output.read_text(errors="replace").splitlines()
                    cause = next(
                        (line for line in lines if "Exception" in line or "rror" in line), "it exited"
                    )
                    raise Unreachable(f"OpenSearch did not start: {cause[:300]}; see {self._output}")
        raise Unreachable(f"OpenSearch was not ready after {_START_SECONDS} s; see {self._output}")


def _free_port(port: int) -> int:
    for candidate in () if port else random.SystemRandom().sample(_QUIET_PORTS, 20):
        with suppress(BadInput):
            return _probed(candidate)
    return _probed(port)


def _probed(port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise BadInput(
            f"cannot use port {port}: {os.strerror(error.errno or 0)}; choose another --port"
        ) from None
