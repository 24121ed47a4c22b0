"""An edit changes the values that it is asked to, and no other byte."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanjudge.formats import yaml_edit
from spanjudge.formats.yaml_file import YamlFile
from spanjudge.model.errors import BadInput

WRITTEN = """\
# Top
agents:   # All of them
    flow:  {type: http, url: "${URL}", models: [1.10]}   # Short
    # About block
    block:
        type:   command
        command:
        -   python   # The interpreter
        -   é😀.py
        system: |
            Two
            lines

        empty:
        env: {A: 1,
              B: 2,}
    # spare: {type: openai}

# The end
span_wait: 007
"""


def edited(folder, text, change):
    (path := folder / "file.yaml").write_text(text, encoding="utf-8")
    old, new = YamlFile(path).data, YamlFile(path).data
    new = change(new) or new
    yaml_edit.rewrite(path, lambda text: yaml_edit.changed(text, old, new), YamlFile)
    assert json.dumps(YamlFile(path).data, sort_keys=True) == json.dumps(new, sort_keys=True)
    return path.read_text(encoding="utf-8")


def setting(agent, **values):
    return lambda data: data["agents"][agent].update(values)


def removing(*path):
    def remove(data):
        for key in path[:-1]:
            data = data[key]
        del data[path[-1]]

    return remove


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (setting("flow", type="ag-ui"), "type: http", "type: ag-ui"),
        (setting("flow", timeout=5), "[1.10]}", "[1.10], timeout: 5}"),
        (removing("agents", "flow", "url"), 'url: "${URL}", ', ""),
        (removing("agents", "flow", "models"), ", models: [1.10]", ""),
        (removing("agents", "flow"), WRITTEN.splitlines(keepends=True)[2], ""),
        (setting("block", env={}), "{A: 1,\n              B: 2,}", "{}"),
        (setting("block", system="no"), "|\n            Two\n            lines", "|-\n            no"),
        (setting("block", system=" no"), "|\n            Two\n            lines", '" no"'),
        (
            setting("block", command=["python", "-u", "é😀.py"]),
            "interpreter\n",
            'interpreter\n        - "-u"\n',
        ),
        (setting("block", command=["python"]), "        -   é😀.py\n", ""),
        (setting("flow", models=[1.1, "b"]), "[1.10]", "[1.10, b]"),
        (setting("block", empty=True), "empty:", "empty: true"),
        (removing("agents", "block", "empty"), "        empty:\n", ""),
        (setting("block", cwd="a b"), "B: 2,}\n", "B: 2,}\n        cwd: a b\n"),
        (lambda data: data["agents"].update(new={"a": [1]}), "B: 2,}\n", "B: 2,}\n    new:\n      a: [1]\n"),
    ],
)
def test_only_the_changed_value_is_rewritten(tmp_path, change, before, after):
    assert edited(tmp_path, WRITTEN, change) == WRITTEN.replace(before, after)


def test_comments_outlive_the_last_agent(tmp_path):
    text = edited(tmp_path, WRITTEN, lambda data: data.update(agents={}))
    assert text == (
        "# Top\nagents: {}   # All of them\n    # About block\n    # spare: {type: openai}\n\n"
        "# The end\nspan_wait: 007\n"
    )


@pytest.mark.parametrize(
    "text",
    ["", "# Only this", "---\n", "agents:  # None\nx: 1", "agents: {}\n", "agents: ~", "x: 1\n...\n", "{}"],
)
def test_the_first_agent_finds_its_place(tmp_path, text):
    assert "first:" in edited(tmp_path, text, lambda data: {**data, "agents": {"first": {"type": "http"}}})


_TEXTS = st.text(max_size=8) | st.sampled_from(
    ["null", "No", "1e3", "<<", "a: b", "- x", "a #b", "x\n", "${A}"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_TEXTS, inner, max_size=2),
    max_leaves=4,
)
_KEYS = st.sampled_from(["type", "url", "command", "system", "empty", "env"]) | _TEXTS
_AGENTS = st.dictionaries(
    st.sampled_from(["flow", "block"]) | _TEXTS, st.dictionaries(_KEYS, _VALUES, max_size=4), max_size=2
)


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(_AGENTS)
def test_any_change_reads_back_and_keeps_the_outer_comments(tmp_path_factory, agents):
    text = edited(tmp_path_factory.mktemp("edit"), WRITTEN, lambda data: data.update(agents=agents))
    assert all(comment in text for comment in ("# Top", "# All of them", "# spare", "# The end"))


def test_a_link_its_mode_and_line_ends_are_kept(tmp_path):
    (real := tmp_path / "real.yaml").write_bytes("a: é\r\n".encode("utf-16"))
    real.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(real)

    yaml_edit.rewrite(link, lambda text: text + "b: 2\n", YamlFile)
    with pytest.raises(BadInput):
        yaml_edit.rewrite(link, lambda text: text + "b: 3\n", YamlFile)

    assert real.read_bytes() == "a: é\r\nb: 2\r\n".encode()
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.yaml", "real.yaml"]


LISTS = """\
block:   # Of the list
  # Before one
  - one   # First
  - name: two   # Second
    system: |  # approved
      Be kind
  -   # Third
    three
  - - x
    - y
flow: [   # Opens
  one,   # First
  two    # Second
]
line: [one, two, three]   # Short
"""


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (lambda data: data["block"].insert(0, "new"), "  - one ", "  - new\n  - one "),
        (lambda data: data["block"].append("new"), "    - y\n", "    - y\n  - new\n"),
        (lambda data: data["block"].remove("one"), "  - one   # First\n", ""),
        (lambda data: data["block"][1].update(system="Be\n\n  brief\n"), "Be kind", "Be\n\n        brief"),
        (lambda data: data["flow"].append("new"), "two    # Second\n]", "two,    # Second\n  new\n]"),
        (lambda data: data["flow"].remove("one"), "  one,   # First\n", ""),
        (lambda data: data["line"].remove("three"), "two, three]", "two]"),
        (lambda data: data["line"].remove("one"), "[one, two", "[two"),
    ],
)
def test_a_lists_other_items_keep_their_comments(tmp_path, change, before, after):
    assert edited(tmp_path, LISTS, change) == LISTS.replace(before, after)


_ITEMS = st.sampled_from(["one", "two", "three", ["y"], ["w", "x"], {"system": "a\n"}, {"k": "long " * 20}])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.fixed_dictionaries(dict.fromkeys(("block", "flow", "line"), st.lists(_ITEMS | _VALUES, max_size=5)))
)
def test_any_change_of_a_list_reads_back(tmp_path_factory, lists):
    assert "# Short" in edited(tmp_path_factory.mktemp("edit"), LISTS, lambda data: data.update(lists))
