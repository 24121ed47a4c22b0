import pytest
from calling import call

from spanjudge.connectors import (
    AgentSettings,
    Connector,
    connector_class,
    connector_types,
    create_connector,
    registry,
)
from spanjudge.model.validation import InvalidValue

PLUG_IN = """
from spanjudge.connectors import AgentSettings, Connector

class Settings(AgentSettings):
    times: int = 2

class Echo(Connector[Settings]):
    type = "echo"
    settings_model = Settings

    async def call(self, prompt, context, recorder):
        recorder.take(self.read(prompt * self.settings.times))
"""


def test_a_type_is_found_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "echo_plug_in.py").write_text(PLUG_IN)
    (record := tmp_path / "echo-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: echo\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[spanjudge.connectors]\necho = echo_plug_in:Echo\nlost = gone:Lost\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert {"echo", "lost", "python"} <= set(connector_types())
    assert call({"type": "echo", "times": 3}, "a").output == "aaa"
    with pytest.raises(InvalidValue, match="type: cannot load gone:Lost: ModuleNotFoundError"):
        connector_class("lost")


def test_a_type_is_registered_in_code(monkeypatch, tmp_path):
    monkeypatch.setattr(registry.CONNECTORS, "registered", {})

    @registry.register_connector
    class Broken(Connector[AgentSettings]):
        type = "broken"

        async def call(self, prompt, context, recorder):
            raise KeyError("oops")

    assert call({"type": "broken"}).error == "KeyError: 'oops'"
    assert create_connector("b", {"type": "broken", "display_name": "Bee"}, tmp_path).display_name == "Bee"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"type": "agui"}, "type: unknown agent type 'agui'; did you mean 'ag-ui'?"),
        ({"url": "x"}, "type: this key is required; use one of a2a, ag-ui, "),
        ({"type": "command", "comand": "cat"}, "comand: unknown key; did you mean 'command'?"),
        ({"type": "command", "command": "cat 'a"}, "command: cannot be split into arguments"),
        ({"type": "command", "command": ""}, "command: must name a program"),
        ({"type": "command", "command": "cat", "timeout": 0}, "timeout: should be greater than 0"),
        ({"type": "langgraph"}, "url: this key is required"),
        ("cat", "should be a mapping"),
    ],
)
def test_a_bad_entry_is_named(settings, cause, tmp_path, monkeypatch):
    monkeypatch.delenv("LANGGRAPH_API_ENDPOINT", raising=False)
    with pytest.raises(InvalidValue) as raised:
        create_connector("a", settings, tmp_path)
    assert str(raised.value).startswith(cause)


@pytest.mark.parametrize(
    "name", ["ag-ui", "claude-code", "command", "http", "langgraph", "openai", "python", "strands"]
)
def test_every_setting_is_described_for_a_form(name):
    fields = connector_class(name).settings_model.model_json_schema()["properties"]
    assert [key for key, field in fields.items() if not field.get("description")] == []
