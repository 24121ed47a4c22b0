"""An experiment as JUnit XML: a suite for each agent, and a test for each trial and score."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .gates import GateResult
from .report import Report
from .results import Results
from .trials import Trial, by_agent

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {"fail": "failure", "error": "error", "skipped": "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(results: Results, report: Report, gate: GateResult | None = None) -> str:
    root, trials = Element("testsuites", name=results.name), by_agent(results.trials)
    for agent, figures in report.agents.items():
        suite = SubElement(root, "testsuite", name=f"{results.name}/{agent}")
        own = trials.get(agent, [])
        for name, score in figures.scores.items():
            for trial in own:
                if trial.score(name) or not score.is_label:
                    _add_trial(suite, f"{results.name}.{agent}.{name}", trial, name)
        if figures.not_run or not figures.scores:
            problem = f"{figures.not_run:,} trials did not end" if figures.not_run else "no run has a score"
            test = SubElement(suite, "testcase", classname=f"{results.name}.{agent}", name="complete")
            SubElement(test, "error", message=problem)
    if gate is not None:
        _add_gate(root, results.name, gate)
    for element in (*root, root):
        tests = list(element.iter("testcase"))
        element.set("tests", str(len(tests)))
        element.set("time", f"{sum(float(test.get('time', 0)) for test in tests):.3f}")
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(sum(test.find(tag) is not None for test in tests)))
    indent(root)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        + _NOT_IN_XML.sub("\ufffd", tostring(root, "unicode"))
        + "\n"
    )


def _add_trial(suite: Element, group: str, trial: Trial, name: str) -> None:
    run, score = trial.scored_run(name) or trial.runs[-1], trial.score(name)
    which = f"trial {trial.number}" if trial.number is not None else f"run {run.id[:8]}"
    test = SubElement(suite, "testcase", classname=group, name=f"{trial.case_id} [{which}]")
    if trial.duration_ms is not None:
        test.set("time", f"{trial.duration_ms / 1000:.3f}")
    if not score:
        tag, message = "error", "the trial has no such score"
    elif trial.is_stale(name):
        tag, message = "error", "the score is stale: the run has changed since"
    elif score.status == "pass":
        return
    else:
        tag, message = _TAGS[score.status], score.explanation or score.status
        message = f"in turn {run.number}: {message}" if len(trial.runs) > 1 else message
    SubElement(test, tag, message=message).text = f"{message}\nspanjudge runs show {run.id}"


def _add_gate(root: Element, experiment: str, gate: GateResult) -> None:
    suite = SubElement(root, "testsuite", name=f"{experiment} gate")
    test = SubElement(suite, "testcase", classname=experiment, name="gate")
    if not gate.passed:
        SubElement(test, "failure", message=str(gate).partition("\n")[0]).text = str(gate)
