import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanjudge.formats.case_files import read_cases
from spanjudge.formats.case_writer import cases_text
from spanjudge.model import BadInput, Case

CASES = [
    {"id": "007", "input": 'Tōkyō, "please"; now\nthanks', "expected_contains": ["3,250", "JPY"]},
    {"id": "b", "input": "Hi", "expected_tools": []},
]
TABLE = (
    'id,input,expected_contains,expected_tools\n007,"Tōkyō, ""please""; now\nthanks","3,250|JPY",\nb,Hi,,[]\n'
)
SEMICOLONS = (
    "Questions, March;;;\n\n ID ;Prompt;Expected Contains;expectedTools;Notes\n"
    '007;"Tōkyō, ""please""; now\nthanks";"[""3,250"", ""JPY""]";;x\n;;;\n\nb;Hi;;[]\n'
)


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_cases(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", TABLE),
        ("a.CSV", SEMICOLONS.replace("\n", "\r\n")),
        ("a.csv", "sep=,\n" + TABLE),
        (
            "a.txt",
            "id\tinput\texpected_contains\texpected_tools\n"
            '007\t"Tōkyō, ""please""; now\nthanks"\t3,250|JPY\nb\tHi\t\t[]',
        ),
        ("a.json", json.dumps(CASES, indent="\t")),
        ("a.json", json.dumps({"name": "x", "cases": CASES})),
        ("a.json", json.dumps({"cases": CASES, "name": "x"}, indent=1)),
        ("a.jsonl", "\n\n".join(map(json.dumps, CASES))),
        ("a.yaml", json.dumps(CASES).replace('"007"', "007")),
        ("a.yml", f"cases: {json.dumps(CASES)}"),
    ],
    ids=lambda value: value[:6],
)
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    assert read(tmp_path, name, text, encoding) == [Case(**case) for case in CASES]


def test_a_single_column_keeps_its_commas_and_quotes(tmp_path):
    cases = read(tmp_path, "a.csv", 'Input\nHello, world\n"Quoted, too"\nSay "hi"\n')
    assert [case.input for case in cases] == ["Hello, world", "Quoted, too", 'Say "hi"']


def test_agent_health_cases(tmp_path):
    written = {
        "name": "Slow checkout",
        "description": "Not part of a case",
        "initialPrompt": "Why is checkout slow?",
        "context": [{"description": "Cluster", "value": "green"}],
        "expectedOutcomes": ["Finds the slow query"],
        "category": "RCA",
        "difficulty": "Hard",
    }
    (case,) = read(tmp_path, "a.json", json.dumps([written]))
    assert (case.id, case.input, case.labels) == (
        "Slow checkout",
        written["initialPrompt"],
        ["category:RCA", "difficulty:Hard"],
    )
    assert (case.expected_outcomes, case.context[0].value) == (["Finds the slow query"], "green")


def test_a_workspace_is_found_beside_the_file(tmp_path):
    assert read(tmp_path, "a.yaml", "- {input: x, workspace: repo}")[0].workspace.path == str(
        tmp_path / "repo"
    )


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("a.csv", "id,input\na,one, two\n", "a.csv:2: the row has 3 cells"),
        ("a.csv", 'id,input\na,"x\ny"\nb,"open\nc,z\n', "a.csv:4: a quote is never closed"),
        ("a.csv", "id,input\na,x\n\na,y\n", "a.csv:4: case 2: id: an earlier case has the id 'a' too"),
        ("a.csv", "id,input\na,\n", "a.csv:2: case 1: a case needs an `input`"),
        (
            "a.csv",
            "input,expected_contans\nx,y\n",
            "a.csv:1: unknown column 'expected_contans'; did you mean",
        ),
        ("a.csv", "input,Input\nx,y\n", "a.csv:1: the column 'input' appears twice"),
        ("a.csv", "input,expected_tools\nx,[{name}]\n", "a.csv:2: expected_tools: not valid JSON"),
        ("a.csv", "a,b\n1,2\n", "no header row"),
        ("a.csv", "input\n", "holds no cases"),
        ("a.jsonl", '{"input": "x"}\n{"input": \n{"input": "z"}\n', "a.jsonl:2: "),
        (
            "a.jsonl",
            '{"input": "x"}\n{"input": "x"}\n',
            "a.jsonl:2: case 2: an earlier case has the same input",
        ),
        (
            "a.json",
            '[\n{"input": "x"},\n{"inptu": "y"}\n]',
            "a.json:3: case 2: inptu: unknown key; did you mean",
        ),
        ("a.yaml", "- input: x\n- input: y\n  turns: 3\n", "a.yaml:3: [1].turns: should be a valid list"),
        ("a.yaml", "", "holds no cases"),
        ("a.xlsx", "PK", "save the sheet as CSV"),
    ],
)
def test_a_fault_names_its_line_and_cause(tmp_path, name, text, says):
    with pytest.raises(BadInput) as raised:
        read(tmp_path, name, text)
    assert says in str(raised.value)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.text()
    | st.sampled_from(["no", "null", "1e3", "0o7", "<<", "=", "2025-01-01", " x", "${A}", "~", "!x"])
)
def test_written_cases_are_read_back_unchanged(tmp_path_factory, text):
    case = Case(input=text, history=[{"content": text, text: 1.5}], expected_tools=[])
    for form in ("yaml", "json", "jsonl"):
        assert read(tmp_path_factory.getbasetemp(), f"a.{form}", cases_text([case], form)) == [case]


def test_a_tables_code_fence_is_no_case(tmp_path):
    (tmp_path / "cases.csv").write_text("```csv\ninput\nHello\n```\n")
    assert [case.input for case in read_cases(tmp_path / "cases.csv")] == ["Hello"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('```json\n["Hi"]\n```', "remove the ``` lines"),
        ('// mine\n["Hi"]', "JSON has no comments"),
        ('{"input": "Hi",}', "a comma before '}'"),
        ('[\n{"input": "Hi", "labels": ["a",\n]}]', "a comma before ']'"),
        ("{'input': 'Hi'}", "straight double quotes"),
    ],
)
def test_a_typists_slip_in_json_is_named(tmp_path, text, cause):
    (tmp_path / "cases.json").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_cases(tmp_path / "cases.json")


def test_a_role_in_the_history_is_read_in_any_case(tmp_path):
    (tmp_path / "cases.yaml").write_text("- {input: And now, history: [{role: 'User ', content: Hi}]}")
    assert read_cases(tmp_path / "cases.yaml")[0].history == [{"role": "user", "content": "Hi"}]


def test_an_expected_tool_without_a_name_is_refused(tmp_path):
    (path := tmp_path / "cases.yaml").write_text("- input: Hi\n  expected_tools: [look, ' ']\n")
    with pytest.raises(BadInput, match=r"cases.yaml:2: .*expected_tools\[1\]: a tool needs a name"):
        read_cases(path)
