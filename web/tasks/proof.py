"""Proves a fix of a finding, or looks for one, as the commands do."""

from typing import Any

from ...experiments.proving.bench import Order
from ...experiments.proving.fixing import fix
from ...experiments.proving.proving import prove
from ...project.project import Project
from .channel import Channel


async def work(project: Project, channel: Channel, *, kind: str, order: dict[str, Any]) -> None:
    def on_progress(done: int, total: int) -> None:
        channel.tell("progress", done=done, total=total)

    channel.interrupt_on_cancel()
    outcome = await (fix if kind == "fix" else prove)(project, Order(**order), on_progress, owns_process=True)
    channel.tell("done", outcome=outcome.model_dump(mode="json"))
