"""An experiment's verdicts alone, small enough to commit.

Each line is a transcript with no messages, so whatever reads an export reads this. It holds no id or time:
saving it again changes only the lines whose verdicts changed.
"""

import json
from collections.abc import Iterator
from typing import Any

from ...model.score import LABEL
from .results import Results
from .trials import SAVED_HASH, Trial, by_agent, by_case, score_names


def baseline_lines(results: Results) -> str:
    lines = (
        {"agent": agent, "case": case_id, "trial": number, "scores": dict(_verdicts(trial))}
        | ({SAVED_HASH: trial.case_hash} if trial.case_hash else {})
        | {"experiment": results.experiment, "messages": []}
        for agent, own in by_agent(trial for trial in results.trials if trial.finished).items()
        for case_id, trials in by_case(own).items()
        for number, trial in enumerate(trials)
    )
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def _verdicts(trial: Trial) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in score_names([trial]):
        if (score := trial.score(name)) and not trial.is_stale(name):
            whose = {"evaluator": LABEL} if score.is_label else {"fingerprint": score.fingerprint}
            yield name, {"status": score.status} | whose
