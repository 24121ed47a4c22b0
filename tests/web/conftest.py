"""A project in the test's folder, its API, and a browser."""

from contextlib import ExitStack

import pytest
from chromium import MISSING, chromium
from playwright.sync_api import expect
from sites import site

from spanjudge.project.project import open_project

_PATIENCE_MS = 30_000


@pytest.fixture
def serve(tmp_path, monkeypatch, own_environment):
    """`serve(settings)` writes spanjudge.yaml and gives the API, with its `project`. The store is SQLite."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(settings=None, suite=None):
            if settings is not None:
                (tmp_path / "spanjudge.yaml").write_bytes(settings.encode())
            project = stack.enter_context(open_project())
            api = stack.enter_context(site(project, suite))
            api.project, api.store = project, project.store
            return api

        yield start


@pytest.fixture
def api(project):
    """On both stores."""
    with site(project) as client:
        yield client


# While Playwright is open its event loop holds the main thread, where other modules' tests run their own.
@pytest.fixture(scope="module")
def tab():
    """One for all tests, since a new window costs Chromium seconds. Each server is an origin of its own."""
    with chromium() as browser:
        if not browser:
            pytest.skip(MISSING)
        expect.set_options(timeout=_PATIENCE_MS)
        opened = browser.new_page(locale="en-GB", timezone_id="America/New_York")
        opened.set_default_timeout(_PATIENCE_MS)
        opened.on("dialog", lambda dialog: dialog.accept())
        yield opened


@pytest.fixture
def page(tab):
    """A script's error, or a breach of the content security policy, fails the test."""
    faults = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    listeners = {"pageerror": lambda error: faults.append(error.stack or error.message), "console": note}
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults
