import csv
import io

import pytest

from spanjudge.formats.run_csv import write_csv
from spanjudge.formats.run_tables import table_of
from spanjudge.model.run import Run
from spanjudge.model.score import Score
from spanjudge.model.step import Step


def row(score_names=(), **fields):
    runs = [Run(id="r", **fields), Run(id="s", scores={name: Score(status="pass") for name in score_names})]
    write_csv(table_of("runs", runs), runs[:1], out := io.StringIO(newline=""))
    (only,) = csv.DictReader(io.StringIO(out.getvalue(), newline=""))
    return only


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "\ufeff =1"]
)
def test_no_text_becomes_a_formula(text):
    cells = row(input=text, agent=text, case_id=text, steps=[Step(type="action", tool_name=text)])
    assert [cells[name] for name in ("input", "agent", "case_id", "tools")] == ["'" + text] * 4


def test_other_text_and_numbers_stay_as_they_are_and_unknown_is_empty():
    text, scores = 'a,"b";=c\nTōkyō', {"gain": Score(status="fail", value=-2)}
    cells = row(["gain", "other"], output=text, scores=scores, gaps=["tool_calls: unseen"])
    assert (cells["output"], cells["scores.gain.value"], cells["scores.gain.status"]) == (
        text,
        "-2.0",
        "fail",
    )
    assert cells["scores.other.status"] == cells["input_tokens"] == cells["tool_call_count"] == ""


def test_a_cell_is_cut_to_what_a_spreadsheet_holds():
    cell = row(output="🙂" * 20_000)["output"]
    assert cell.endswith("🙂…") and len(cell.encode("utf-16-le")) <= 2 * 32_767


def test_no_text_can_command_a_terminal():
    assert row(output="\x1b]0;title\x07a\x9b2J\tb")["output"] == "\ufffd]0;title\ufffda\ufffd2J\tb"
