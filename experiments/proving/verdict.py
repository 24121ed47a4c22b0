"""From the judged trials of two agents to a verdict. Whatever is in doubt counts against "fixed"."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean, median
from typing import NamedTuple

from ...analysis.experiments.regression import falls
from ...model.run import Run
from ...model.score import Score
from ...model.statistics import PassCount
from ...model.wording import brief, counted
from .checks import SAME_WORK
from .proof import Counts, Shown, Side, Verdict
from .sample import Sample

_SHOWN, _SAID = 3, 300


class Trial(NamedTuple):
    run: Run  # Its turns as one.
    scores: dict[str, Score]
    doubt: str | None = None  # Why it says nothing of the agent.

    def failure(self, names: Collection[str]) -> Score | None:
        return next((s for name, s in self.scores.items() if name in names and s.status == "fail"), None)

    def uncertainty(self, names: Collection[str]) -> str | None:
        unsure = (s for name, s in self.scores.items() if name in names and s.status not in ("pass", "fail"))
        lacking = None if self.scores.keys() & set(names) else "it was not judged"
        return self.doubt or next((s.explanation or s.status for s in unsure), lacking)

    def shown(self, said: str | None) -> Shown:
        return Shown(run_id=self.run.id, case_id=self.run.case_id or "", said=brief(said or "", _SAID))


class Played(NamedTuple):
    agent: str
    trials: int  # For each case, as planned.
    by_case: defaultdict[str, list[Trial]]

    def of(self, cases: Sequence[str]) -> Iterator[Trial]:
        return (trial for case in cases for trial in self.by_case[case])

    def counts(self, cases: Sequence[str], names: Collection[str], guards: Collection[str] = ()) -> Counts:
        """A trial passes if all of `names` pass. `guards` can only fail it."""
        failed = sum(bool(trial.failure([*names, *guards])) for trial in self.of(cases))
        passed = sum(not (t.failure([*names, *guards]) or t.uncertainty(names)) for t in self.of(cases))
        return Counts(passed=passed, failed=failed, unknown=len(cases) * self.trials - passed - failed)

    def mostly_passes(self, case: str, names: Collection[str], guards: Collection[str] = ()) -> bool:
        return 2 * self.counts([case], names, guards).passed > self.trials

    def tools(self, cases: Sequence[str]) -> set[str]:
        return {call.name for trial in self.of(cases) for call in trial.run.tool_calls if call.name}


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    examples: Sequence[Shown] = ()


class Weighing:
    """`own` names the checks that see the finding's fault."""

    def __init__(self, sample: Sample, own: Sequence[str], baseline: Played, candidate: Played) -> None:
        self._sample, self._own, self._old, self._new = sample, own, baseline, candidate
        self._faulty, self._healthy = ([case.id for case in some] for some in (sample.faulty, sample.healthy))
        every = [*self._faulty, *self._healthy]
        self._all = sorted({n for side in (baseline, candidate) for t in side.of(every) for n in t.scores})
        self._reproduced = [case for case in self._faulty if baseline.counts([case], own).failed]

    def side(self, played: Played) -> Side:
        runs = [trial.run for trial in played.of([*self._faulty, *self._healthy])]
        costs = [run.usage.cost_usd for run in runs if run.usage.cost_usd is not None]
        times = [run.duration_ms for run in runs if run.duration_ms is not None]
        return Side(
            agent=played.agent,
            finding=played.counts(self._faulty, self._own),
            healthy=played.counts(self._healthy, [SAME_WORK], self._all),
            cost_usd=fmean(costs) if runs and len(costs) == len(runs) else None,
            latency_ms=median(times) if times else None,
        )

    def decision(self) -> Decision:
        return (
            self._broken()
            or self.unreproduced()
            or self._remaining()
            or self._unsure_of_the_fault()
            or self._unsure_of_the_others()
            or self._fixed()
        )

    def _broken(self) -> Decision | None:
        old, new, cases = self._old, self._new, self._healthy
        pairs = {n: [(_known(old, case, n), _known(new, case, n)) for case in cases] for n in self._all}
        tested = falls({n: [p for p in own if p[0].trials and p[1].trials] for n, own in pairs.items()})
        broken = {
            case: name
            for name, own in pairs.items()
            for case, (before, now) in zip(cases, own, strict=True)
            if (before.passes, now.passes, now.trials) == (old.trials, 0, new.trials)
            or (tested[name].is_real and before.passes > now.passes < now.trials)
        }
        # A baseline that shares the candidate's code refuses as it does. The recordings did not.
        old_fails, new_fails = (
            s.counts(cases, [SAME_WORK]).failed == len(cases) * s.trials for s in (old, new)
        )
        if new_fails and not broken and not (old_fails and self._reproduced):
            broken = dict.fromkeys(cases, SAME_WORK)
        if broken:
            examples = [self._failing(case, [name]) for case, name in broken.items()][:_SHOWN]
            reason = f"it breaks {len(broken)} of {counted(len(cases), 'healthy case')}"
            return Decision("broke others", reason, examples)
        answers = [trial.run.output for trial in new.of(cases) if trial.run.output and not trial.doubt]
        recorded = {self._sample.sources[case].output for case in cases if new.by_case[case]}
        is_as_before = not recorded.isdisjoint(answers) or new.tools(cases)
        if len(recorded) > 1 and len(answers) > new.trials and len(set(answers)) == 1 and not is_as_before:
            example = next(new.of(cases)).shown(answers[0])
            return Decision(
                "broke others", "it gives one and the same answer to all healthy cases", [example]
            )
        return None

    def unreproduced(self) -> Decision | None:
        if self._reproduced:
            return None
        doubts = (trial.uncertainty(self._own) for trial in self._old.of(self._faulty))
        advice = next(filter(None, doubts), "it may be mended there too, or be too rare")
        return Decision("cannot tell", f"the baseline {self._old.agent} does not show the fault: {advice}")

    def _remaining(self) -> Decision | None:
        new, cases = self._new, [*self._faulty, *self._healthy]
        if showing := [case for case in cases if new.counts([case], self._own).failed]:
            now, before = (side.counts(cases, self._own).failed for side in (new, self._old))
            reason = f"the fault shows in {counted(now, 'trial')}, and in {before} of the baseline"
            return Decision("not fixed", reason, [self._failing(c, self._own) for c in showing[:_SHOWN]])
        for case in self._faulty:
            # An agent that now says nothing, or makes a figure up, has only traded one fault for another.
            fresh = [name for name in self._all if not self._old.counts([case], [name]).failed]
            if 2 * new.counts([case], fresh).failed > new.trials:
                return Decision("not fixed", "another fault takes its place", [self._failing(case, fresh)])
        return None

    def _unsure_of_the_fault(self) -> Decision | None:
        old, new, needed = self._old, self._new, [*self._own, SAME_WORK]
        if unsure := [case for case in self._reproduced if not new.mostly_passes(case, needed)]:
            return self._too_few(unsure, "of the finding's cases", needed)
        pairs = [tuple(_known(side, case, *self._own) for side in (new, old)) for case in self._faulty]
        if not falls({"": [(a, b) for a, b in pairs if a.trials and b.trials]})[""].is_real:
            times = counted(old.counts(self._faulty, self._own).failed, "trial")
            reason = f"the baseline shows the fault in only {times}, so chance can explain it: add trials"
            return Decision("cannot tell", reason)
        return None

    def _unsure_of_the_others(self) -> Decision | None:
        old, new, cases = self._old, self._new, self._healthy
        good = [case for case in cases if new.mostly_passes(case, [SAME_WORK], self._all)]
        # A case is excused only if the baseline does as badly on it.
        lost = [
            case
            for case in cases
            if case not in good
            if old.mostly_passes(case, [SAME_WORK], self._all)
            or any(new.counts([case], [n]).failed > old.counts([case], [n]).failed for n in self._all)
        ]
        if lost or 2 * len(good) < len(cases):
            return self._too_few(lost or [c for c in cases if c not in good], "healthy cases", [SAME_WORK])
        used = Counter(tool for case in self._reproduced for tool in old.tools([case]))
        known = new.tools([*self._faulty, *cases]) | old.tools(good)
        if dropped := sorted(t for t, n in used.items() if 2 * n >= len(self._reproduced) and t not in known):
            reason = f"it never calls {dropped[0]}, and no healthy case shows whether it still would"
            return Decision("cannot tell", reason)
        return None

    def _fixed(self) -> Decision:
        before = self._old.counts(self._faulty, self._own)
        total = len(self._faulty) * self._old.trials
        reason = (
            f"the baseline shows the fault in {before.failed} of {total} trials, and the candidate in none"
        )
        trials = (self._new.by_case[case][0] for case in self._reproduced[:_SHOWN])
        return Decision("fixed", reason, [trial.shown(trial.run.output) for trial in trials])

    def _too_few(self, cases: Sequence[str], kind: str, names: Sequence[str]) -> Decision:
        said = {
            trial.run.case_id: trial.shown(why)
            for trial in self._new.of(cases)
            if (why := trial.uncertainty(names) or getattr(trial.failure(self._all), "explanation", None))
        }
        reason = f"in {len(cases)} {kind}, too few trials are seen to go well"
        return Decision("cannot tell", reason, list(said.values())[:_SHOWN])

    def _failing(self, case: str, names: Sequence[str]) -> Shown:
        return next(
            t.shown(score.explanation) for t in self._new.by_case[case] if (score := t.failure(names))
        )


def _known(played: Played, case: str, *names: str) -> PassCount:
    counts = played.counts([case], names)
    return PassCount(counts.passed, counts.passed + counts.failed)
