import ast
import json
import subprocess
import sys

import pytest
from workflow_scripts import flow_of, sample, script_of, workflow

from spanjudge.workflows import TARGETS, Adapter, WorkflowError, compile_source
from spanjudge.workflows.python_source import Names, literal
from spanjudge.workflows.renderer import TemplateError, render
from spanjudge.workflows.targets import adapter_for


def problems(source, given):
    return TARGETS["langgraph"](compile_source(source).ir, input=given).validate_input()


def test_a_new_target_is_two_attributes_a_method_and_a_line(tmp_path, monkeypatch):
    (tmp_path / "roll.stub").write_text("for name in [\n    {{ AGENTS }}\n]:\n    print({{ TITLE }}, name)\n")

    class RollCall(Adapter):
        template_folder = tmp_path
        main_template = "roll.stub"

        def build_tokens(self):
            names = "\n".join(f"{literal(agent.name)}," for agent in self.workflow.agents)
            return {"TITLE": literal(self.workflow.name), "AGENTS": names}

    source = workflow(state="x: int @max(3)", config='runtime: "roll-call"')
    assert compile_source(source).errors
    monkeypatch.setitem(TARGETS, "roll-call", RollCall)
    ir = compile_source(source).checked_ir()
    script = adapter_for(ir).generate()
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "W A\n"
    with pytest.raises(WorkflowError, match="above its @max"):
        adapter_for(ir, input={"x": 4}).generate()


def test_placeholders_are_filled_inline_or_as_an_indented_block():
    template = "if {{ TEST }}:\n    {{ BODY }}\n    {{ NOTHING }}\nend = {{TEST}}"
    tokens = {"TEST": r"a\1", "BODY": "one\n\n  {{ TEST }}\n", "NOTHING": ""}
    assert render(template, tokens) == "if a\\1:\n    one\n\n      {{ TEST }}\nend = a\\1"


def test_a_stray_placeholder_or_token_is_a_fault():
    with pytest.raises(TemplateError, match="placeholder A has no token; the token B has no placeholder"):
        render("{{ A }}", {"B": ""})


def test_names_that_would_collide_in_python_stay_apart():
    written = ["first-pass", "FirstPass", "first_pass_2", "class"]
    assert [Names(written)[name] for name in written] == [
        "first_pass",
        "first_pass_2",
        "first_pass_2_2",
        "_class",
    ]


def test_every_incompatibility_is_listed():
    state = "x: int @reducer(most) checkpoint_id: bool @reducer(add) n: int @default(9) @max(3)"
    adapter = TARGETS["langgraph"](compile_source(workflow(state=state)).ir)
    assert adapter.check_compatibility() == [
        "x has the unknown reducer 'most': use one of add, append, replace",
        "checkpoint_id is a bool, which the reducer 'add' cannot accumulate",
        "the @default of n is 9, above its @max of 3",
        "LangGraph keeps the name checkpoint_id for itself: rename that variable",
    ]
    with pytest.raises(WorkflowError, match=r"unknown reducer.*keeps the name"):
        adapter.generate()


def test_a_hand_made_ir_is_checked():
    ir = json.loads(json.dumps(compile_source(workflow()).ir))
    ir["graph"].update(entrypoint=None, terminals=[])
    assert TARGETS["langgraph"](ir).check_compatibility() == ["no edge leaves start", "no edge leads to end"]
    assert TARGETS["langgraph"]({}).check_compatibility() == [
        "this is not a workflow's IR: version: this key is required"
    ]


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"severty": 1}, "unknown key 'severty': it is not a state variable (did you mean 'severity'?)"),
        ({"severity": True}, "severity must be int, but is true"),
        ({"severity": 1.5}, "severity must be int, but is 1.5"),
        ({"severity": "2"}, "severity must be int, but is a string"),
        ({"severity": 0}, "severity is 0, below its @min of 1"),
        ({"severity": 6}, "severity is 6, above its @max of 5"),
        ({"confidence": False}, "confidence must be float, but is false"),
        ({"confidence": float("nan")}, "confidence must be float, but is NaN"),
        ({"paged": 1}, "paged must be bool, but is 1"),
        ({"suspects": "db"}, "suspects must be list[string], but is a string"),
        ({"suspects": ["db", None]}, "suspects[1] must be string, but is null"),
        ({"error_counts": {"db": [1, True]}}, "error_counts['db'][1] must be int, but is true"),
        ({"alert": ""}, "required variable alert is missing"),
        ({"alert": None}, "required variable alert is missing"),
    ],
)
def test_a_bad_input_is_named(given, problem):
    assert problems(sample("incident-note"), {"alert": "disk full"} | given) == [problem]


def test_input_is_validated_only_when_there_is_one():
    source = sample("incident-note")
    assert problems(source, None) == []
    assert problems(source, {}) == ["required variable alert is missing"]
    assert problems(source, {"alert": "a", "severity": 5.0, "confidence": 1, "note": None}) == []
    assert len(problems(source, {"severity": 9, "other": 1})) == 3
    assert problems(workflow(state="x: int @required"), {"x": 0}) == []
    assert problems(workflow(state="x: map[int, bool]"), {"x": {"1": True}}) == []
    assert "key 'a' of x must be int" in problems(workflow(state="x: map[int, bool]"), {"x": {"a": True}})[0]


def test_the_state_has_python_types_and_an_unknown_one_is_any():
    ir = compile_source(sample("incident-note")).ir
    ir["state"]["variables"][-1]["type"] = "list<date>"
    script = TARGETS["langgraph"](ir).generate()
    assert '"error_counts": dict[str, list[int]] | None,' in script
    assert '"note": list[Any] | None,' in script
    assert '"findings": Annotated[list[str] | None, accumulate],' in script_of(sample("fan-out"))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("edges", ["A -> end", "A -> B A -> C A -> D B -> C C -> D D -> end when x D -> A"])
def test_a_script_defines_each_name_once_uses_its_imports_and_needs_no_spanjudge(target, edges):
    script = script_of(flow_of(f"start -> A {edges}"), target=target)
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", "-"]
    linted = subprocess.run(lint, input=script, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout
    tree = ast.parse(script)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not any("spanjudge" in ast.unparse(node) or getattr(node, "level", 0) for node in imports)
    # The runtime's modules share one namespace, with the framework and with the workflow's agents.
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names += [ast.unparse(node.targets[0]) for node in tree.body if isinstance(node, ast.Assign)]
    names += [alias.name for node in imports if node.col_offset == 0 for alias in node.names]
    assert [name for name in set(names) if names.count(name) > 1 and name.isidentifier()] == []
    assert all(len(name) == len("agent_a") for name in names if name.startswith(("agent_", "after_")))


@pytest.mark.parametrize(
    ("tool", "refusing"),
    [
        ("look_up2", []),
        ("look-up", ["CrewAI"]),
        ("lookUp", ["CrewAI"]),
        ("shop.find", ["AutoGen", "CrewAI"]),
        ("x" * 65, ["AutoGen", "CrewAI"]),
    ],
)
def test_a_tool_that_a_framework_cannot_offer_under_its_name_is_refused(tool, refusing):
    ir = compile_source(workflow(A=f'tools: ["{tool}"]')).ir
    issues = [issue for target in TARGETS.values() for issue in target(ir).check_compatibility()]
    assert [issue.split()[0] for issue in issues] == refusing
    assert all(repr(tool) in issue for issue in issues)


def test_a_join_that_every_branch_reaches_is_the_frameworks_own():
    source = sample("fan-out")
    assert '@listen(and_("run_speed", "run_style"))' in script_of(source, target="crewai")
    assert 'builder.add_edge("style", "chair")' in script_of(source, target="autogen")
