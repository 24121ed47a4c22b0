"""A run's team and pictures, from real frameworks' telemetry."""

import base64
import gzip
from pathlib import Path

import pytest

from spanjudge.analysis.views.pictures import pictures_of
from spanjudge.analysis.views.team import team_of
from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.formats import otlp
from spanjudge.model import Run
from spanjudge.model.evidence import Evidence
from spanjudge.model.telemetry import Span

STORIES = Path(__file__).parents[1] / "data" / "stories"
PNG = b"\x89PNG\r\n\x1a\n".ljust(3000, b"\1")


def story(name):
    """The recorded pictures are 3,000 bytes that are no picture, so those of one take their place."""
    body = gzip.decompress((STORIES / f"{name}.pb.gz").read_bytes())
    evidence = otlp.decode_traces(body.replace(b"QUJD" * 1000, base64.b64encode(PNG))).evidence
    return build_run(evidence.spans[0].trace_id, evidence, EnrichSettings()), evidence


def passings(run):
    return [(one.source, one.way, one.target, one.times) for one in team_of(run).passings]


@pytest.mark.parametrize(
    ("name", "way"),
    [
        ("openai-agents-handoff", "handoff"),
        ("langgraph-openinference-handoff", "handoff"),
        ("pydantic-ai-agent-as-tool", "delegates"),
        ("google-adk-in-sequence", "follows"),
    ],
)
def test_each_way_of_passing_work_on_is_told_apart(name, way):
    assert passings(story(name)[0]) == [("front", way, "billing", 1)]


def test_sub_agents_that_work_side_by_side_pass_nothing_to_each_other():
    order = [("lead", 0), ("a", 1), ("b", 1), ("a", 1), ("b", 1), ("lead", 0), ("a", 1)]
    run = Run(id="1", steps=[{"type": "assistant", "agent": agent, "depth": depth} for agent, depth in order])
    assert passings(run) == [("lead", "delegates", "a", 2), ("lead", "delegates", "b", 1)]


@pytest.mark.parametrize(
    "name", ["langgraph-langsmith", "langgraph-openinference", "langgraph-openllmetry", "pydantic-ai"]
)
def test_a_picture_is_found_for_the_step_that_showed_it(name):
    run, evidence = story(f"{name}-picture")
    ((data, (place,)),) = ((one.data, one.steps) for one in pictures_of(run, evidence))
    assert data == PNG and run.steps[place].type == "user" and "[image/png, 3 kB]" in run.steps[place].content


def test_a_step_gets_no_picture_when_two_could_be_meant():
    span = Span("1", "2", attributes={"one": PNG, "other": PNG[:-1] + b"\2"})
    run = Run(id="1", steps=[{"type": "user", "content": "[image/png, 3 kB]", "span_id": "2"}])
    assert [one.steps for one in pictures_of(run, Evidence([span]))] == [[], []]
