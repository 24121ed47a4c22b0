"""A server with the projects `shop` and `bank`, in the test's own process."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from otlp import Client
from sites import site

from spanjudge.project.project import open_project
from spanjudge.project.projects import Projects
from spanjudge.service.serving import serving


def bearer(token, project=None):
    headers = {"Authorization": token and f"Bearer {token}", "Spanjudge-Project": project}
    return {name: value for name, value in headers.items() if value}


@contextmanager
def two_projects(folder, settings="", *, collects=False, store=None):
    """Gives `projects`, `shop`, `bank`, `api` with no credentials, the `operator`'s token, and `key(...)`."""
    (config := folder / "spanjudge.yaml").write_text(settings)
    store = store or folder / "store"
    with ExitStack() as stack:
        home = stack.enter_context(open_project(store, config))
        teams = SimpleNamespace(home=home, projects=stack.enter_context(Projects(home)), folder=folder)
        for name in ("shop", "bank"):
            if name not in teams.projects.register().projects:
                teams.projects.create(name)
            setattr(teams, name, stack.enter_context(open_project(store, config, project=name)))
        teams.key = lambda *arguments, **options: teams.projects.create_key(*arguments, **options)[1]
        teams.api = stack.enter_context(site(home))
        teams.operator = teams.api.headers.pop("Authorization", "").removeprefix("Bearer ")
        if collects:
            teams.collector = stack.enter_context(collector_of(home))
        yield teams


@contextmanager
def collector_of(home):
    """Runs are built only when a test asks."""
    own = {"grpc_port": 0, "http_port": 0, "settle": 600}
    home.settings.collector = home.settings.collector.model_copy(update=own)
    with serving(home) as endpoints, (client := Client(endpoints, home)).http:
        yield client


def write_settings(folder, project, text, name="spanjudge.yaml"):
    (path := folder / "projects" / project / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
