// Cases against agents. A score of "" means the worst of all scores.

import { path } from "../api.js";
import { h } from "../dom.js";
import { select, statusIcon, tone } from "../parts.js";

const WORST_FIRST = ["fail", "error", "stale", "pass", "skipped"];

/** {status, run_id}, with a status of null for a trial that lacks the score. */
export function outcome(trial, score) {
  const scores = Object.entries(trial.scores)
    .filter(([name]) => !score || name === score)
    .map(([, found]) => found);
  scores.sort((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
  return scores[0] ?? { status: null, run_id: trial.run_id };
}

function passShare(trials, score) {
  const decided = trials
    .map((trial) => outcome(trial, score).status)
    .filter((status) => status === "pass" || status === "fail");
  return decided.length ? decided.filter((status) => status === "pass").length / decided.length : null;
}

/**
 * The rows with `change`, the largest fall against the baseline column or else the largest rise, and
 * `against`, the column that shows it. Regressions come first, then improvements, then failures.
 */
export function ranked(rows, baseline, score) {
  const rank = (row) => {
    const shares = row.cells.map((trials) => passShare(trials, score));
    const changes = shares.map((share, column) =>
      share == null || shares[baseline] == null || column === baseline ? 0 : share - shares[baseline],
    );
    const change = Math.min(...changes) < 0 ? Math.min(...changes) : Math.max(...changes);
    const against = changes.findIndex((other, column) => other === change && column !== baseline);
    const known = shares.filter((share) => share != null);
    return { ...row, change, against, mean: known.length ? known.reduce((a, b) => a + b) / known.length : 0.99 };
  };
  const group = ({ change }) => (change < 0 ? 0 : change > 0 ? 1 : 2);
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  return rows
    .map(rank)
    .sort(
      (a, b) =>
        group(a) - group(b) ||
        Math.abs(b.change) - Math.abs(a.change) ||
        a.mean - b.mean ||
        byName(a.case_id, b.case_id),
    );
}

export function changeBadge({ change }) {
  return change !== 0 && h("span.badge", { class: change < 0 ? "bad" : "good" }, change < 0 ? "regressed" : "improved");
}

/**
 * A mark for each trial.
 * @param {(runId: string) => [tag: string, properties?: object]} make
 */
export function trialMarks(trials, score, make = (runId) => ["a", { href: path`/runs/${runId}` }]) {
  if (!trials.length) return h("span.faint", "not run");
  const mark = (trial, number) => {
    const { status, run_id: runId } = outcome(trial, score);
    const [tag, properties] = make(runId);
    const name = `Trial ${number}: ${status ?? "not judged"}`;
    const title = [name, ...Object.entries(trial.scores).map(([key, found]) => `${key}: ${found.status}`)].join("\n");
    return h(`${tag}.mark`, { ...properties, class: tone(status), title, "aria-label": name }, statusIcon(status));
  };
  return h(".marks", trials.map(mark));
}

export function scoreChooser(names, value, onchange) {
  const choices = [["", "All scores"], ...names.map((name) => [name, name])];
  return (
    names.length > 1 &&
    select(choices, { "aria-label": "Score", value, onchange: (event) => onchange(event.target.value) })
  );
}
