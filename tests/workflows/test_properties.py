import ast
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from workflow_scripts import sample, script_of, workflow

from spanjudge.workflows import TARGETS, WorkflowError, compile_source
from spanjudge.workflows.checks import KEYWORDS
from spanjudge.workflows.python_source import literal

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

SOURCES = [sample(name) for name in ("revise-loop", "incident-note", "awkward-text")]
PIECES = [
    '"',
    '"""',
    "\\",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "@",
    "->",
    ":",
    ",",
    "when",
    "not",
    "end",
    "1.5",
    "\n",
]
any_text = st.text(st.characters(), max_size=20)
json_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=5,
)


def assert_ir_or_errors(source):
    result = compile_source(source)
    assert (result.ir is None) == bool(result.errors)
    if result.ir:
        adapter = list(TARGETS.values())[len(source) % len(TARGETS)](result.ir)
        try:
            ast.parse(adapter.generate())
        except WorkflowError as refusal:
            assert refusal.problems == adapter.check_compatibility()


@seeded
@given(st.text(st.characters()) | st.binary())
def test_any_text_gives_an_ir_or_errors(source):
    assert_ir_or_errors(source)


@settings(seeded, max_examples=200)
@given(st.sampled_from(SOURCES), st.data())
def test_any_edit_of_a_workflow_gives_an_ir_or_errors(source, data):
    start = data.draw(st.integers(0, len(source)))
    end = start + data.draw(st.integers(0, 30))
    assert_ir_or_errors(source[:start] + data.draw(st.sampled_from(PIECES) | any_text) + source[end:])


@settings(seeded, max_examples=150)
@given(st.sampled_from(SOURCES), json_data, st.data())
def test_any_edit_of_an_ir_gives_an_ir_or_errors(source, value, data):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    ir = compile_source(source).ir
    found = list(places(ir))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = value
    assert_ir_or_errors(json.dumps(ir))


@seeded
@given(json_data)
def test_a_literal_reads_back_as_its_value(value):
    assert ast.literal_eval(literal(value).encode().decode()) == value
    assert len(literal(value).splitlines()) == 1


names = (
    st.sampled_from(["class", "None", "a-b", "a_b", "AB", "ab", "_", "graph", "main", "State", "END", "x-"])
    | st.from_regex(r"[A-Za-z][A-Za-z0-9_-]{0,6}", fullmatch=True)
).filter(lambda name: name not in KEYWORDS)
texts = st.lists(
    any_text | st.sampled_from([*PIECES, "{{ NAME }}", "\n{{ MAIN }}\n", "'''"]), max_size=4
).map(lambda parts: "t" + "".join(parts).replace("\r", ""))
types = st.recursive(
    st.sampled_from(["string", "int", "float", "bool"]),
    lambda inner: st.builds("list[{}]".format, inner) | st.builds("map[{}, {}]".format, inner, inner),
    max_leaves=3,
)


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


@st.composite
def workflows(draw, tools):
    variables = draw(st.lists(names, min_size=1, max_size=3, unique=True))
    agents = draw(st.lists(names, min_size=1, max_size=5, unique=True))
    some = st.lists(st.sampled_from(variables), unique=True).map(", ".join)
    conditions = st.recursive(
        st.sampled_from([*variables, "true", "-1", "0.25"]) | texts.map(quoted),
        lambda inner: (
            st.builds("not {}".format, inner)
            | st.builds(
                "({} {} {})".format, inner, st.sampled_from(["or", "and", "==", "!=", "<", ">="]), inner
            )
        ),
        max_leaves=4,
    )
    pairs = set(zip(agents, [*agents[1:], "end"], strict=True))
    pairs |= draw(st.sets(st.tuples(st.sampled_from(agents), st.sampled_from([*agents, "end"])), max_size=5))
    edges = [
        f"{source} -> {target}" + (f" when {draw(conditions)}" if draw(st.booleans()) else "")
        for source, target in sorted(pairs)
        if source != target
    ]
    told = [draw(texts) for _ in agents]
    lines = [
        f"workflow {quoted(draw(texts))} {{ config {{ max_iterations: 3 }} state {{",
        *(f"{name}: {draw(types)} @desc({quoted(draw(texts))})" for name in variables),
        "}",
        *(
            f"agent {name} {{ instructions: {quoted(text)} model: {quoted(draw(texts))} "
            f"tools: [{quoted(draw(tools))}] inputs: [{draw(some)}] outputs: [{draw(some)}] }}"
            for name, text in zip(agents, told, strict=True)
        ),
        f"flow {{ start -> {agents[0]} {' '.join(edges)} }} }}",
    ]
    return "\n".join(lines), told


@settings(seeded, max_examples=50)
@given(st.sampled_from(list(TARGETS)), st.data())
def test_any_valid_workflow_gives_python_that_compiles_and_keeps_its_text(target, data):
    source, told = data.draw(workflows(texts if target == "langgraph" else st.just("look_up")))
    script = script_of(source, target=target).encode()
    tree = ast.parse(script)
    compile(tree, "workflow.py", "exec")
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    assert len({function.name for function in functions}) == len(functions)
    turns = [function.body[0].value for function in functions if function.name.startswith("agent_")]
    assert [turn.keywords[1].value.value for turn in turns] == told
    ir = compile_source(source).ir
    assert compile_source(json.dumps(ir)).ir == ir


def test_the_deepest_nesting_that_is_allowed_compiles():
    deep_type = "list[" * 98 + "int" + "]" * 98
    for condition in ("x" + " == x" * 100, "not " * 100 + "x", "(" * 49 + "x" + " or x) == x" * 49):
        source = workflow(f"start -> A A -> end when {condition}", f"x: {deep_type}")
        for target in TARGETS:
            assert compile(script_of(source, target=target), "workflow.py", "exec")
