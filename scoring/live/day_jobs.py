"""Each day of a rule is a job. Its worker and the builders add to the same counts."""

from datetime import date
from typing import Any

from ...project.jobs import State, change_job
from ...project.project import Project
from ..reevaluation.job import ScoringJob
from ..reevaluation.tally import Tally
from .rules import LiveRule


def day_job_id(rule_name: str, day: date | str) -> str:
    return f"live-{rule_name}-{day}"


def add_to_day(project: Project, rule: LiveRule, day: date, tally: Tally, state: State | None = None) -> None:
    def added(stored: dict[str, Any]) -> ScoringJob:
        as_configured = {
            "id": day_job_id(rule.name, day),
            "kind": "live",
            "rule": rule.name,
            "evaluators": {evaluator.name: evaluator.fingerprint for evaluator in rule.evaluators},
            "where": rule.where and project.redactor.value(rule.where),
            "sample": rule.sample,
            "max_cost_usd": rule.daily_budget_usd,
        }
        job = ScoringJob.model_validate({"started_at": project.clock.now()} | stored | as_configured)
        job.add(tally)
        job.matched, job.state = job.done, state or job.state
        job.note_progress()
        return job

    change_job(project, day_job_id(rule.name, day), added)
