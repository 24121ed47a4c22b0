"""A `python` agent in an interpreter of its own."""

import venv
from pathlib import Path

import pytest
import real_agents
from calling import call, check, converse, outline
from processes import have_ended
from scripted_model import ANSWER, QUESTION, scripted_model
from suites import python_agent

from spanjudge.connectors.result import AgentFailed

RECIPES = Path(__file__).parents[2] / ".venv" / "recipes" / "bin" / "python"


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("bare"), symlinks=True)
    return str(folder / "bin" / "python")


def test_it_needs_no_spanjudge_and_remembers_the_turns(tmp_path, bare):
    source = """
    import importlib.util, http.client, sys
    seen = []
    async def answer(prompt, context):
        print("noise", sys.stdin.read())
        seen.append(prompt)
        yield "+".join(seen)
        yield f" {len(context.history)} {importlib.util.find_spec('pydantic')}"
    """
    results = converse(python_agent(tmp_path, source, python=bare), ["a", "ō\n"], tmp_path)
    assert [result.output for result in results] == ["a 0 None", "a+ō\n 2 None"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def answer(prompt): raise KeyError('k')", "KeyError: 'k'"),
        ("import absent_package", "No module named 'absent_package'"),
        ("import os\ndef answer(prompt): os._exit(3)", "exited with code 3"),
        ("def answer(): pass", "must take (prompt)"),
        ("def answer(prompt):\n    while True: print('x' * 9999)", "`max_output_mb`"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, bare, source, cause):
    result = call(python_agent(tmp_path, source, python=bare, max_output_mb=1), folder=tmp_path)
    assert (result.status, cause in result.error) == ("error", True)


def test_the_check_loads_the_function_without_calling_it(tmp_path, bare):
    assert "imported" in check(python_agent(tmp_path, "def answer(prompt): 1 / 0", python=bare), tmp_path)
    with pytest.raises(AgentFailed, match="absent_package"):
        check(python_agent(tmp_path, "import absent_package", "other", python=bare), tmp_path)


def test_a_time_out_ends_the_agent_and_its_children(tmp_path, bare):
    source = """
    import os, subprocess
    def answer(prompt, context):
        child = subprocess.Popen(["sleep", "60"], start_new_session=True)
        context.on_text(f"{os.getpid()} {child.pid}")
        child.wait()
    """
    result = call(python_agent(tmp_path, source, python=bare, timeout=3), folder=tmp_path)
    processes = [int(pid) for pid in result.output.split()]
    assert (result.status, len(processes)) == ("timeout", 2)
    assert have_ended(processes)


FRAMEWORKS = {
    "pydantic-ai": """
from pydantic_ai import Agent
answer = lambda prompt: Agent("openai-chat:gpt-4o-mini", tools=TOOLS).run(prompt)
""",
    "strands": """
from strands import Agent, tool
from strands.models.openai import OpenAIModel
answer = lambda prompt: Agent(OpenAIModel(model_id="gpt-4o-mini"), tools=[*map(tool, TOOLS)])(prompt)
""",
    "openai-agents": """
import agents
agents.set_tracing_disabled(True)
agents.set_default_openai_api("chat_completions")
agent = agents.Agent("travel", model="gpt-4o-mini", tools=[*map(agents.function_tool, TOOLS)])
answer = lambda prompt: agents.Runner.run(agent, prompt)
""",
}
TOOLS = """
def get_weather(city: str) -> str:
    return f"mild in {city}"
def convert(amount: float, src: str, dst: str) -> str:
    return "3250"
TOOLS = [get_weather, convert]
"""


@pytest.mark.frameworks
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_framework_s_own_result_crosses_whole(tmp_path, framework):
    with scripted_model() as model:
        variables = real_agents.clean_environment(
            tmp_path / "home", model.url, OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY="dummy"
        )
        agent = python_agent(tmp_path, TOOLS + FRAMEWORKS[framework], python=str(RECIPES), env=variables)
        result = call(agent, QUESTION, tmp_path)
    assert (result.error, result.output, result.usage.input_tokens) == (None, ANSWER, 400)
    assert [kind for kind, _ in outline(result)].count("action") == 4
    assert "mild in Tōkyō" in [step.result for step in result.trajectory]
