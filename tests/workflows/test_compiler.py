import json
import re

import pytest
from workflow_scripts import EXAMPLES, SAMPLES, sample, workflow

from spanjudge.workflows import WorkflowError, compile_file, compile_source

VALID = sorted(path.stem for path in (SAMPLES / "valid").glob("*.oaf"))
REFUSALS = [line.split(None, 2) for line in (SAMPLES / "invalid" / "expected.txt").read_text().splitlines()]


def expected_ir(name):
    return json.loads((SAMPLES / "valid" / f"{name}.ir.json").read_text(encoding="utf-8"))


def messages(source, severity="error"):
    return [found.message for found in compile_source(source).diagnostics if found.severity == severity]


def instructions_of(written):
    source = f'workflow "W" {{ agent A {{ instructions: {written} }} flow {{ start -> A A -> end }} }}'
    return compile_source(source).checked_ir()["agents"][0]["instructions"]


@pytest.mark.parametrize("name", VALID)
@pytest.mark.parametrize("suffix", [".oaf", ".ir.json"])
def test_source_and_ir_files_give_the_expected_ir(name, suffix):
    ir = compile_file(SAMPLES / "valid" / f"{name}{suffix}").ir
    # As text, because Python takes 0 for false and 1.0 for 1.
    assert json.dumps(ir, sort_keys=True) == json.dumps(expected_ir(name), sort_keys=True)


@pytest.mark.parametrize(("name", "position", "cause"), REFUSALS)
def test_an_invalid_sample_has_one_error_with_its_position_and_cause(name, position, cause):
    path = SAMPLES / "invalid" / name
    result = compile_file(path)
    (error,) = result.errors
    assert result.ir is None
    assert str(error).startswith(f"[ERROR] {path}:{position} — ")
    assert re.search(".*".join(map(re.escape, cause.split())), error.message)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.oaf")), ids=lambda path: path.name)
def test_the_examples_compile_without_a_warning(path):
    assert compile_file(path).diagnostics == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(encoding, line_end):
    for name in ("incident-note", "awkward-text"):
        saved = sample(name).replace("\n", line_end).encode(encoding)
        assert compile_source(saved).ir == expected_ir(name)
    assert compile_source(json.dumps(expected_ir("fan-out")).encode(encoding)).ir == expected_ir("fan-out")


def test_a_stray_byte_in_utf_8_is_refused_at_its_place():
    (error,) = compile_source('// Köln\nworkflow "caf'.encode() + b'\xe9" {}').errors
    assert (error.line, error.column) == (2, 14)
    assert "UTF-8" in error.message


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r'"a\"b\\n\n\t // c"', 'a"b\\n\n\t // c'),
        (r'"\d+"', r"\d+"),
        ('"two\nlines"', "two\nlines"),
        ('"""one"""', "one"),
        ('"""\n\n    a "b"\n\n      c\\n\n  """', 'a "b"\n\n  c\\n'),
        ('"""\n\ta\n\t\tb\n"""', "a\n\tb"),
    ],
)
def test_strings(written, text):
    assert instructions_of(written) == text


def test_arrows_need_no_spaces_and_names_may_look_like_keywords():
    source = """workflow "W"{state{state:string model:int when:bool order-:list[int]}
        agent agent-1{instructions:"a" inputs:[state,model,when,order-,]}
        agent notary{instructions:"b" inputs:[state]}
        flow{start->agent-1 agent-1->notary when state=="x" and model>-1 notary->end agent-1->end}}"""
    assert compile_source(source).diagnostics == []


def test_operators_bind_as_documented_and_parentheses_override():
    def shape(condition):
        def walk(node):
            sides = [walk(node[side]) for side in ("left", "right") if side in node]
            return (node["operator"], *sides) if sides else node["name"]

        source = workflow(f"start -> A A -> end when {condition}", "x: int y: int z: int")
        return walk(compile_source(source).ir["graph"]["terminals"][0]["condition"])

    assert shape("x or y and z") == ("or", "x", ("and", "y", "z"))
    assert shape("(x or y) and z") == ("and", ("or", "x", "y"), "z")
    assert shape("x == y < z") == ("==", "x", ("<", "y", "z"))
    assert shape("not x == y") == ("==", ("not", "x"), "y")


TWO = {"A": "inputs: [x]", "B": "inputs: [x]"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "expected 'workflow', but found the end of the file"),
        (workflow() + workflow(), "expected the end of the file, but found 'workflow'"),
        (workflow(state="x int"), "expected ':', but found 'int'"),
        (workflow(state="x: int;"), "unexpected character ';'"),
        (workflow(state="größe: int"), "only ASCII letters"),
        (workflow(A="model: 'm'"), "straight double quotes"),
        (workflow(A='model: """m'), "never closes"),
        (workflow(A='model: "m', B='model: "n"'), "never closes"),
        (workflow().replace('"W"', '" "'), "name is empty"),
        (workflow().replace("config", "state"), "second state block"),
        (workflow(state="x: int x: int"), "x is declared twice"),
        (workflow(state="x: integer"), "integer is not a type; did you mean 'int'?"),
        (workflow(state="x: list[map[int]]"), "written map[K, V]"),
        (workflow(state="x: int @required @required"), "@required twice"),
        (workflow(state="x: int @required(1)"), "takes no argument"),
        (workflow(state="x: int @default"), "takes one argument"),
        (workflow(state="x: int @min(true)"), "takes a number"),
        (workflow().replace('instructions: "A"', ""), "A needs instructions"),
        (workflow().replace('"A"', '""'), "A needs instructions"),
        (workflow(A='model: "a" model: "b"'), "model is set twice"),
        (workflow(A='model: " "'), "model of A is empty"),
        (workflow(A='modle: "a"'), "did you mean 'model'?"),
        (workflow(A='provider: "acme"'), "'acme' is not a provider"),
        (workflow(A="temperature: -0.1"), "outside 0 to 2"),
        (workflow(A="temperature: true"), "must be a number"),
        (workflow(A="tools: [search]"), "must be a list of strings"),
        (workflow(A='inputs: ["x"]'), "must be a list of names"),
        (workflow(A="outputs: [x, x]"), "twice in the outputs"),
        (workflow("start -> flow flow -> end").replace("agent A", "agent flow"), "flow is a keyword"),
        (workflow("A -> end"), "no edge leaves start"),
        (workflow("start -> A"), "no edge leads to end"),
        (workflow("start -> A A -> end A -> end"), "duplicate edge"),
        (workflow("start -> A A -> end end -> A"), "cannot leave end"),
        (workflow("start -> A A -> end A -> start"), "cannot lead into start"),
        (workflow("start -> A A -> B when x > 1 A -> B B -> A B -> end", **TWO), "no conditional exit"),
        (workflow(config="a: 1 a: 2"), "a is set twice"),
        (workflow(config="a: [1]"), "must be a string, a number"),
        (workflow(config="max_iterations: 1.5"), "not a positive integer"),
        (workflow(config="max_iterations: true"), "not a positive integer"),
        (workflow(config='timeout_seconds: "9"'), "not a positive number"),
        (workflow(config='runtime: "crew"'), "'crew' is not a target"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_each_fault_gives_one_error_that_names_it(source, cause):
    (message,) = messages(source)
    assert cause in message


def test_errors_are_reported_together_in_the_order_of_the_file():
    source = workflow("start -> A A -> C A -> end", "x: int @big", "max_iterations: 0", A="inputs: [x, y]")
    assert [error.line for error in compile_source(source).errors] == [2, 3, 4, 5]
    with pytest.raises(WorkflowError) as refusal:
        compile_source(source).checked_ir()
    assert len(refusal.value.problems) == 4


@pytest.mark.parametrize(
    "source",
    [
        workflow("start -> A A -> B B -> A when x < 3 B -> end", **TWO),
        workflow("start -> A A -> B B -> end when x > 3 B -> A", **TWO),
        workflow("start -> A A -> B B -> A B -> end", config="max_iterations: 2", **TWO),
    ],
)
def test_a_loop_needs_a_condition_or_a_limit(source):
    assert compile_source(source).diagnostics == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (workflow(state="x: int y: int"), "y is unused"),
        (workflow(state="", A=""), "A has no inputs or outputs"),
        (workflow("start -> A when x > 1 A -> end"), "always taken"),
        (workflow(state='x: int @default("many")'), "@default of x is not int"),
        (workflow(state="x: string @min(1)"), "no effect on string"),
        (sample("fan-out").replace('@reducer("append")', ""), "Speed and Style write findings in parallel"),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_warnings_leave_the_workflow_valid(source, cause):
    (message,) = messages(source, "warning")
    assert cause in message
    assert compile_source(source).ir


def test_an_order_of_conditions_that_an_ir_file_would_lose_is_named():
    source = workflow("start -> A A -> B when x > 5 A -> end when x > 1 B -> end", **TWO)
    (warning,) = compile_source(source).ir_file_warnings
    assert "A -> end before A -> B" in warning.message
    assert compile_source(sample("revise-loop")).ir_file_warnings == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lambda: workflow() + " " * 2**20, "too large"),
        (lambda: "{" + " " * 2**24, "too large"),
        (lambda: workflow(f"start -> A A -> end when {'(' * 50_000}x"), "nested more than 100"),
        (lambda: workflow(f"start -> A A -> end when {'not ' * 5_000}x"), "nested more than 100"),
        (lambda: workflow(f"start -> A A -> end when x{' or x' * 50_000}"), "nested more than 100"),
        (lambda: workflow(state=f"x: {'list[' * 50_000}"), "nested more than 100"),
        (lambda: workflow(config=f"n: {'9' * 50_000}"), "more than 100 digits"),
        (lambda: workflow(**{f"A{n}": "" for n in range(501)}), "501 agents, and the limit is 500"),
        (lambda: '{"a":' * 100_000, "nested too deeply"),
    ],
)
def test_limits(source, cause):
    (message,) = messages(source())
    assert cause in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda ir: ir.pop("graph"), "graph: this key is required"),
        (lambda ir: ir.update(version="1.0.0"), "reads version 0.1.5"),
        (lambda ir: ir["agents"][0].update(id="x; import os"), "agents[0].id: a name is"),
        (lambda ir: ir["agents"][0].update(temperature="hot"), "agents[0].temperature"),
        (lambda ir: ir["agents"][0].update(inputs=["nothing"]), "nothing is not a state variable"),
        (lambda ir: ir["graph"]["edges"][1]["condition"].update(operator="and exit() or"), "an operator is"),
        (lambda ir: ir["graph"]["edges"][1]["condition"].pop("left"), "graph.edges[1].condition"),
        (lambda ir: ir["state"]["variables"][0].update(type="list<" * 500), "nested more than 100"),
    ],
)
def test_an_ir_file_is_checked_as_strictly_as_source(change, cause):
    ir = expected_ir("revise-loop")
    change(ir)
    (message,) = messages(json.dumps(ir))
    assert cause in message


def test_an_unknown_type_in_an_ir_is_kept_with_a_warning():
    ir = expected_ir("fan-out")
    ir["state"]["variables"][0]["type"] = "list<String>"
    assert compile_source(json.dumps(ir)).ir == ir
    (warning,) = messages(json.dumps(ir), "warning")
    assert warning == "the type 'list<String>' of patch is not known, and is read as list[any]"


def test_a_flood_of_errors_is_cut_short():
    found = messages(workflow(state="x: int" + " @odd" * 250))
    assert (len(found), found[-1]) == (201, "50 more are not listed")
