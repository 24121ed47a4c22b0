"""An experiment across launches, and gates on cost and latency."""

import subprocess

from scripted_model import Reply, scripted_model
from suites import write_suite


def test_launches_show_their_commit_and_since_when_a_case_fails(cli):
    def git(*arguments):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        return subprocess.check_output(["git", *who, *arguments], cwd=cli.folder, text=True).strip()

    def launch(model, answer, *flags, code=0):
        git("commit", "--allow-empty", "-qm", "Change")
        commits.append(git("rev-parse", "HEAD"))
        with scripted_model([Reply(answer)]) as server:
            agents = {"bot": {"type": "openai", "url": f"{server.url}/v1", "model": model}}
            return cli("run", write_suite(cli.folder, agents, cases), *flags, code=code).stdout

    commits, cases = (
        [],
        [{"id": word, "input": "Hi", "expected_contains": word} for word in ("ant", "bee", "cat")],
    )
    git("init", "-qb", "work")
    launch("gpt-4o-mini", "ant bee", "--save-baseline=verdicts.jsonl")
    launch("gpt-4o-mini", "ant", "--baseline=trial", "--max-rise=cost=10%")
    assert "over +10%" in launch("gpt-4o", "ant", "--baseline=trial", "--max-rise=cost=10%", code=1)
    found = cli.json("history", "trial")
    assert [(one["launch"]["commit"], one["launch"]["branch"], one["passed"]) for one in found["points"]] == [
        (commit, "work", passed) for commit, passed in zip(commits[::-1], (1, 1, 2), strict=True)
    ]
    assert found["points"][0]["cost_usd"] > found["points"][1]["cost_usd"]
    assert [
        (one["case_id"], one["since"]["commit"], one["last_passed"] and one["last_passed"]["commit"])
        for one in found["failing"]
    ] == [("bee", commits[1], commits[0]), ("cat", commits[0], None)]
    assert commits[1][:8] in cli("history", "trial").stdout

    gate = ("report", "trial", "--baseline=verdicts.jsonl")
    for figure in ("cost", "latency"):
        assert f"{figure} is unknown" in cli(*gate, f"--max-rise={figure}=900%", code=1).stdout
    cli("report", "trial", "--baseline=trial", "--max-rise=latency=100000000%")
    for bad in ("cost=20", "speed=5%", "5%"):
        assert "cost=20%" in cli.complaint(*gate, f"--max-rise={bad}")
