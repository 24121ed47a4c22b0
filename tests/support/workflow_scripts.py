"""Small workflows, and their generated scripts run on the real frameworks against a scripted model."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType

from scripted_model import Reply

from spanjudge.workflows import TARGETS, compile_source

SAMPLES = Path(__file__).parents[1] / "data" / "workflows"
EXAMPLES = Path(__file__).parents[2] / "examples" / "workflows"
# Each target's interpreter. `make test-frameworks` installs the two that are apart.
PYTHONS = {"langgraph": sys.executable} | {
    name: str(Path(__file__).parents[2] / ".venv" / name / "bin" / "python") for name in ("autogen", "crewai")
}


def sample(name):
    return (SAMPLES / "valid" / f"{name}.oaf").read_text(encoding="utf-8")


def workflow(flow="start -> A  A -> end", state="x: int", config="", **agents):
    """Each agent's instructions are its name. By default there is one, A, which reads and writes x."""
    agents = agents or {"A": "inputs: [x] outputs: [x]"}
    blocks = [f'agent {name} {{ instructions: "{name}" {rest} }}' for name, rest in agents.items()]
    return "\n".join(
        [
            'workflow "W" {',
            f"state {{ {state} }}",
            *blocks,
            f"flow {{ {flow} }}",
            f"config {{ {config} }}",
            "}",
        ]
    )


def script_of(source, input=None, target="langgraph"):
    return TARGETS[target](compile_source(source).checked_ir(), input=input).generate()


def flow_of(edges, config="", state="x: int", **agents):
    """Has an agent for each name with a capital. Those that `agents` does not describe read x."""
    names = {name for name in edges.split() if name[0].isupper()}
    return workflow(edges, state, config, **dict.fromkeys(sorted(names), "inputs: [x]") | agents)


def imported(source, input=None):
    module = sys.modules["generated_workflow"] = ModuleType("generated_workflow")
    exec(compile(script_of(source, input), "generated_workflow.py", "exec"), vars(module))
    return module


def instructions(request):
    system = request.get("system") or request["messages"][0]["content"]
    return system if isinstance(system, str) else system[0]["text"]


def by_instructions(replies):
    """A model's script. An agent's list of replies is played in order, and its last one repeats."""
    heard = Counter()

    def answer(request):
        key = instructions(request)
        lines = replies.get(key, "ok")
        lines = lines if isinstance(lines, list) else [lines]
        line = lines[min(heard[key], len(lines) - 1)]
        heard[key] += 1
        return line if isinstance(line, Reply) else Reply(line)

    return answer


def route(model):
    return [instructions(request.json) for request in model.requests]


def model_environment(url):
    """Dummy keys, every provider pointed at `url`, and no telemetry of the frameworks' own."""
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "OAF_DEFAULT_MODEL": "gpt-4o-mini",
        "LANGSMITH_TRACING": "false",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def clean_environment(home, url, **more):
    return {"PATH": os.environ["PATH"], "HOME": str(home), **model_environment(url), **more}


def run_process(arguments, folder, url, stdin=b"", python=sys.executable, **environment):
    done = subprocess.run(
        [python, *map(str, arguments)],
        cwd=folder,
        env=clean_environment(folder, url, **environment),
        input=stdin,
        capture_output=True,
        timeout=200,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done
