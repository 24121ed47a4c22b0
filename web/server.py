"""The web port. It opens at once, and the application is imported when the first request comes."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

from ..collector.listening import listen, port_of, serving, url_of
from ..collector.server import Endpoints, in_background
from ..project.project import Project
from .access import Access, guarded
from .site import Site


class Pages(NamedTuple):
    url: str
    link: str  # With the admin token, if one was made for this start. A browser sends a fragment nowhere.


@contextmanager
def serving_pages(project: Project, endpoints: Endpoints, suite: Path | None = None) -> Iterator[Pages]:
    """Serves the pages and the API for the length of the block.

    On an event loop of their own, so that no page or agent holds up an exporter.
    """
    with in_background(_serving(Site(project, endpoints, suite))) as pages:
        yield pages


@asynccontextmanager
async def _serving(site: Site) -> AsyncIterator[Pages]:
    settings = site.project.settings.collector
    access = Access(site.project.settings)
    with ExitStack() as stack:
        sockets = [stack.enter_context(s) for s in listen(settings.host, settings.web_port, "--web-port")]
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        url = url_of(settings.model_copy(update={"host": reachable}), port_of(sockets))
        site.project.settings.web.url = site.project.settings.web.url or url
        async with serving(guarded(_on_demand(site), access), sockets, settings):
            try:
                yield Pages(url, f"{url}/runs" + (f"#token={access.made_token}" if access.made_token else ""))
            finally:
                await site.tasks.cancel_all()


def _on_demand(site: Site) -> ASGIApp:
    app: ASGIApp | None = None

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal app
        if app is None:
            from .app import create_app

            app = create_app(site)
        await app(scope, receive, send)

    return call
