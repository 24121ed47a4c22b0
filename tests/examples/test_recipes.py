"""Each recipe of docs/frameworks.md, with the real framework and `spanjudge serve`. The model is scripted."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import real_agents
from processes import eventually
from scripted_model import ANSWER, QUESTION, WEATHER_SCRIPT, Reply, scripted_model

from spanjudge.model.run import gap_names
from spanjudge.project.project import open_project

ROOT = Path(__file__).parents[2]
EXAMPLES, INSTALLED = ROOT / "examples" / "frameworks", ROOT / ".venv" / "recipes"
STORIES = ROOT / "tests" / "senders" / "stories"
RECIPES = sorted(path.name for path in EXAMPLES.glob("with_*"))
CALLS = [call for reply in WEATHER_SCRIPT for call in reply.calls]


def documented(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/frameworks.md").read_text("utf-8"), re.DOTALL
    )


def collected(cli, command, environment):
    """The one run that the command makes."""
    server = cli.serve()
    done = subprocess.run(
        command,
        cwd=cli.folder,
        env=environment | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.http, "OTEL_SERVICE_NAME": "shop"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=240,
        check=False,
    )
    assert (done.returncode, done.stdout.strip()) == (0, ANSWER), done.stderr
    with open_project(cli.folder / ".spanjudge") as project:
        eventually(lambda: not project.store.counts().pending)
        (run,) = project.store.find_runs(steps=True)
    assert (run.status, run.input, run.output.strip()) == ("ok", QUESTION, ANSWER)
    return run


@pytest.mark.frameworks
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_gives_the_whole_run(recipe, cli, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(INSTALLED / "node_modules")
    program = shutil.which("node") if recipe.endswith(".mjs") else INSTALLED / "bin" / "python"
    with scripted_model() as model:
        environment = real_agents.clean_environment(
            tmp_path / "home",
            model.url,
            OPENAI_BASE_URL=f"{model.url}/v1",
            OPENAI_API_KEY="dummy",
            ANTHROPIC_BASE_URL=model.url,
            ANTHROPIC_API_KEY="dummy",
            LANGSMITH_ENDPOINT=model.url,
            OTEL_RESOURCE_ATTRIBUTES="service.version=1.4.0",
        )
        run = collected(cli, [program, recipe, QUESTION], environment)
    assert (run.conversation_id, run.user_id, run.version) == ("chat-7", "ada", "1.4.0")
    calls, flags_failures = run.tool_calls, recipe != "with_openai.py"
    assert [(call.name, call.arguments) for call in calls] == CALLS
    assert [call.result for call in calls if call is not calls[2]] == [
        "18°C, cloudy",
        "24°C, sunny",
        "3250 JPY",
    ]
    unfailed = False if flags_failures else None  # Without a tool's span, only its words tell of a failure.
    assert [call.failed for call in calls] == [unfailed, unfailed, True, unfailed]
    assert (run.usage.llm_calls, run.usage.input_tokens, run.usage.output_tokens) == (4, 400, 80)
    assert gap_names(run) == ([] if flags_failures else ["tool_failures"])
    assert run.agent == ("shop" if recipe in ("with_openai.py", "with_vercel_ai.mjs") else "travel")


@pytest.mark.frameworks
def test_the_documented_variables_give_claude_codes_whole_run(cli, tmp_path):
    (tmp_path / "paris.txt").write_text("cloudy")
    arguments = {"file_path": str(tmp_path / "paris.txt")}
    (block,) = [block for block in documented("sh") if "CLAUDE_CODE_ENABLE_TELEMETRY" in block]
    with scripted_model([Reply(calls=[("Read", arguments)]), Reply(ANSWER)]) as model:
        claude = real_agents.claude_code(tmp_path / "home", model.url)
        command = [*claude["command"], "--print", "--model", claude["model"], QUESTION]
        run = collected(cli, command, claude["env"] | dict(re.findall(r"(\w+)=(\S+)", block)))
    assert [(call.name, call.arguments, call.result) for call in run.tool_calls] == [
        ("Read", arguments, "cloudy")
    ]
    assert (run.usage.llm_calls, run.usage.input_tokens, run.gaps) == (2, 200, [])


def test_every_line_of_code_in_the_manual_is_a_line_of_a_tested_recipe():
    files = [path for path in (*EXAMPLES.iterdir(), *STORIES.iterdir()) if path.suffix in (".py", ".mjs")]
    tested = {line.strip() for path in files for line in path.read_text("utf-8").splitlines()}
    shown = {line.strip() for block in documented("(?:python|js)") for line in block.splitlines()}
    assert len(shown) > 20 and shown <= tested
