"""What is wrong with one run, in the form in which runs are grouped."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..model.annotation import SIGNAL, signal_part
from ..model.run import Run, failed_scores, is_for_crash
from ..model.score import Score
from ..model.step import pair_results
from ..model.values import as_text
from ..model.wording import brief
from ..project.findings import USUAL_HARM, Kind
from ..signals.claims import FALSE_CLAIM
from ..signals.talk import Signal
from .templates import Form, Template, is_generic, telling_part, template

_MOST_SYMPTOMS, _MOST_VALUES, _SAID = 20, 200, 500
_FREE_TEXT = ("judge", "python", "transcript")  # The other checks word their explanations alike.
_ABOUT_A_CALL = ("forbidden_tools", "loops", "order", "sourced_arguments", "trajectory")
_ABOUT_AN_ERROR = ("agent_crash", "agent_timeout", "model_service", "tool_error")
# Each signal's title, in which {} is its subject, and its harm.
_SIGNALS = {
    FALSE_CLAIM: ("it claims what it did not do: {} was refused or never called", 1.0),
    "unsourced_value": ("its answer has {} with no source", 0.8),
    "empty_answer": ("its answer is empty", 0.7),
    "cut_off": ("its answer is cut off at the token limit", 0.6),
    "corrected": ("the user corrects it", 0.6),
    "asked_again": ("the user has to ask again", 0.5),
    "repeated_call": ("it repeats a call of {} to no effect", 0.4),
}
_VALUES = {"id": "an id", "number": "an amount or a figure"}


class Symptom(NamedTuple):
    """`scope` is what all runs of its finding share, and begins with a score's name.

    An error message adds its template, and free text its meaning.
    """

    kind: Kind
    scope: tuple[str, ...]
    heading: str
    said: str
    step: int | None
    template: Template | None = None
    is_free_text: bool = False
    harm: float = USUAL_HARM
    against: int | None = None  # The step that shows `step` to be wrong.


def symptoms(run: Run) -> list[Symptom]:
    """One cause gives one: a crash, a failed check or a diagnosis that only repeats an error is left out."""
    found = list({_identity(one): one for one in reversed(list(_failed_calls(run)))}.values())[::-1]
    has_failed_call = bool(found)
    has_crashed = run.status != "ok" and run.stop_reason != "cancelled"
    if has_crashed and not any(_repeats(run.error or "", one) for one in found):
        found.insert(0, _crash(run))
    has_error = bool(found) or run.status != "ok"
    for name, score in failed_scores(run).items():
        if not is_for_crash(score, run) and not (score.evaluator == "tool_errors" and has_failed_call):
            found += _failed_score(run, name, score)
    if (diagnosis := run.diagnosis) and not (has_error and diagnosis.category in _ABOUT_AN_ERROR):
        heading, reason = diagnosis.category.replace("_", " "), brief(diagnosis.reason, _SAID)
        found.append(Symptom("diagnosis", (diagnosis.category,), heading, reason, diagnosis.step, None, True))
    return [*found[:_MOST_SYMPTOMS], *_signals(run)]


def _signals(run: Run) -> Iterator[Symptom]:
    for one in (one for one in run.annotations if one.kind == SIGNAL and one.name in _SIGNALS):
        step, against, *_ = (*(at if at < len(run.steps) else None for at in one.steps), None, None)
        yield of_a_signal(
            Signal(one.name, step, signal_part(one, "detail"), signal_part(one, "subject"), against)
        )


def of_a_signal(signal: Signal) -> Symptom:
    (title, harm), subject = _SIGNALS[signal.name], brief(signal.subject or "", 80)
    heading = title.format(_VALUES.get(subject, subject) if signal.name == "unsourced_value" else subject)
    scope, said = (signal.name, subject), brief(signal.detail, _SAID)
    return Symptom("signal", scope, heading, said, signal.step, harm=harm, against=signal.against)


def _identity(symptom: Symptom) -> object:
    return symptom.scope, symptom.template and symptom.template.exact.words


def _failed_calls(run: Run) -> Iterator[Symptom]:
    for place, answered in pair_results(run.steps).items():
        action = run.steps[place]
        if answered is not None and (result := run.steps[answered]).failed and not action.state:
            message = result.error or as_text(result.result or "")
            values = [*islice(_values(action.arguments), _MOST_VALUES), run.user_id or ""]
            made, tool = template(message, values), brief(action.tool_name or "a tool", 80)
            # "Not enough seats" is one cause in whichever tool. "Timed out" is not.
            scope = (tool,) if is_generic(made.loose.words) else ()
            heading = f"{tool} fails" if scope else ""
            yield Symptom("tool_error", scope, heading, brief(message, _SAID), answered, made)


def _values(arguments: Any) -> Iterator[str]:
    if isinstance(arguments, dict | list):
        for item in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _values(item)
    elif isinstance(arguments, str):
        yield arguments


def _crash(run: Run) -> Symptom:
    last = len(run.steps) - 1 if run.steps else None
    said = brief(telling_part(run.error or ""), _SAID)
    if run.status == "timeout":
        return Symptom("crash", ("timeout",), "the agent times out", said, last)
    values = (text for step in run.steps[::-1] for text in _values(step.arguments))
    made = template(run.error or "", [*islice(values, _MOST_VALUES), run.user_id or ""])
    return Symptom("crash", (), "" if made.loose.words else "the agent crashes", said, last, made)


def _repeats(error: str, failed_call: Symptom) -> bool:
    """Whether the run's error is the call's, perhaps wrapped."""
    assert failed_call.template
    ours, theirs = _joined(template(error).exact), _joined(failed_call.template.exact)
    if is_generic(ours.split()) or is_generic(theirs.split()):
        return ours == theirs
    return ours in theirs or theirs in ours


def _joined(form: Form) -> str:
    return f" {' '.join(form.words)} "


def _failed_score(run: Run, name: str, score: Score) -> Iterator[Symptom]:
    is_feedback = score.kind in ("label", "feedback")
    step = score.details.get("step")
    step = step if isinstance(step, int) and 0 <= step < len(run.steps) else None
    kind: Kind = "feedback" if is_feedback else "score"
    heading = f"{brief(name, 80)} {'is rated bad' if is_feedback else 'fails'}"

    def symptom(part: str | None, said: str | None, at: int | None, is_free_text: bool) -> Symptom:
        scope, named = ((name, part), f"{heading}: {brief(part, 120)}") if part else ((name,), heading)
        return Symptom(kind, scope, named, brief(said or "", _SAID), at, None, is_free_text)

    if unmet := [] if score.category else _unmet(score):
        yield from (symptom(criterion, reason, step, True) for criterion, reason in unmet)
    elif score.evaluator in _ABOUT_A_CALL and step is not None:
        yield symptom(run.steps[step].tool_name, score.explanation, step, False)
    else:
        is_free_text = is_feedback or score.evaluator in _FREE_TEXT
        yield symptom(score.category, score.explanation, step, is_free_text and not score.category)


def _unmet(score: Score) -> list[tuple[str, str]]:
    """A judge's criteria that were not met, each with its reason. An imported score may hold anything."""
    ratings = score.details.get("ratings")
    return [
        (str(rating["criterion"]), str(rating.get("reason") or ""))
        for rating in (ratings if isinstance(ratings, list) else ())
        if isinstance(rating, dict) and rating.get("criterion") and rating.get("rating") != "met"
    ]
