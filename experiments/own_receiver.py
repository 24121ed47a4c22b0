"""The receiver that a runner keeps for its agents, and the variables that point them at it."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..collector.receiver import Receiver
from ..collector.server import in_background
from ..collector.shared_port import receiving_on_one_port
from ..model.errors import BadInput
from ..project.project import Project

_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
_OF_SIGNAL = {f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT": signal for signal in ("traces", "logs")}

_log = logging.getLogger("spanjudge.runner")


@contextmanager
def own_receiver(project: Project, port: int | None, *, served: bool) -> Iterator[str]:
    """Gives its URL, which takes gRPC and HTTP alike. `served`: a `serve` collects into the store."""

    def on(port: int) -> str:
        receiver = Receiver(project.intake, project.settings.limits)
        return stack.enter_context(in_background(receiving_on_one_port(receiver, port)))

    with ExitStack() as stack:
        try:
            url = on(port or 0)
        except BadInput:
            if not (served and port):
                raise
            _log.info("port %d is taken; if it is by `spanjudge serve`, spans sent there will be found", port)
            url = on(0)
        yield url


def exporter_variables(url: str) -> dict[str, str]:
    """For a child process. They override what it would inherit."""
    variables = {_ENDPOINT: url}
    variables |= {name: f"{url}/v1/{signal}" for name, signal in _OF_SIGNAL.items() if name in os.environ}
    # By default a batch leaves every 5 s.
    variables |= {
        name: os.environ.get(name, "100") for name in ("OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY")
    }
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy") for name in os.environ):
        spared = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if spared != "*":
            variables |= dict.fromkeys(
                ("no_proxy", "NO_PROXY"), f"{spared},127.0.0.1" if spared else "127.0.0.1"
            )
    return variables


@contextmanager
def exporting_here(variables: dict[str, str]) -> Iterator[None]:
    """For the exporters of this very process, unless the user has pointed them somewhere."""
    pointed = any(name in os.environ for name in (_ENDPOINT, *_OF_SIGNAL))
    before = {} if pointed else {name: os.environ.get(name) for name in variables}
    os.environ.update({name: variables[name] for name in before})
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
