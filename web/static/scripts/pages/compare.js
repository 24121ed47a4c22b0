// Two agents on the same cases: which is better, which cases changed, and where their runs part.

import { get, path, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { alignment } from "../experiments/alignment.js";
import { changeBadge, ranked, scoreChooser, trialMarks } from "../experiments/grid.js";
import { difference, rate } from "../experiments/rates.js";
import { count, counted, when } from "../format.js";
import { go } from "../navigation.js";
import { button, callout, empty, field, loadInto, problem, table, verdict } from "../parts.js";

const ROWS_AT_ONCE = 200;
const SIDES = ["baseline", "candidate"];

export default async function comparePage({ query, signal }) {
  const experiments = await get("/experiments", {}, signal);
  const pair = chosenPair(experiments, query);
  const choose = (change) => go(withQuery("/compare", { ...pair, ...change }));
  const swap = button("Swap", null, () => choose({ baseline: pair.candidate, candidate: pair.baseline }));
  const head = [
    h(".page-head", h("a.crumb", { href: "/experiments" }, "Experiments"), h("h1", "Compare")),
    h(
      ".pickers",
      field(
        "Baseline",
        picker(experiments, pair.baseline, (baseline) => choose({ baseline })),
      ),
      swap,
      field(
        "Candidate",
        picker(experiments, pair.candidate, (candidate) => choose({ candidate })),
      ),
    ),
  ];
  if (!pair.baseline || !pair.candidate) {
    return h(
      ".page",
      head,
      h(
        ".card",
        empty("flask", "Nothing to compare yet", h("p", "A comparison needs two agents, or two launches of one.")),
      ),
    );
  }
  try {
    const view = await get("/comparison", pair, signal);
    const cases = caseBrowser(view, pair, query, signal);
    const onshown = () => query.case && !scrollY && cases.scrollIntoView();
    return h(".page", { onshown }, head, caveats(view.comparison), scoreTable(view.comparison), cases);
  } catch (error) {
    return h(".page", head, problem(error));
  }
}

/** What is not given: the newest agent, against its own last launch or else against the next best thing. */
function chosenPair(experiments, query) {
  const all = experiments.flatMap(({ key, name, agents }) =>
    Object.keys(agents).map((agent) => ({ value: `${key}/${agent}`, key, name, agent })),
  );
  const known = (text) => all.find((side) => [side.value, `${side.name}/${side.agent}`].includes(text));
  const candidate = query.candidate ? known(query.candidate) : all.findLast((side) => side.key === all[0].key);
  const others = all.filter((side) => side !== candidate);
  const earlier = all
    .slice(all.indexOf(candidate) + 1)
    .find((side) => side.name === candidate?.name && side.agent === candidate.agent);
  const baseline = query.baseline
    ? known(query.baseline)
    : (earlier ?? others.find((side) => side.key === candidate?.key) ?? others[0]);
  return { baseline: baseline?.value ?? query.baseline, candidate: candidate?.value ?? query.candidate };
}

function picker(experiments, value, onChoose) {
  const group = ({ key, name, time, agents }) =>
    h(
      "optgroup",
      { label: `${name}, ${when(time)}` },
      Object.keys(agents).map((agent) =>
        h("option", { value: `${key}/${agent}` }, `${name} / ${agent} (${when(time)})`),
      ),
    );
  return h("select", { value: value ?? "", onchange: (event) => onChoose(event.target.value) }, experiments.map(group));
}

function caveats({ only_in_baseline: gone, only_in_candidate: added, changed_cases: changed, scores }) {
  const evaluators = Object.keys(scores).filter((name) => scores[name].evaluator_changed);
  const notes = [
    gone.length > 0 && `Only the baseline has ${counted(gone.length, "case")}.`,
    added.length > 0 && `Only the candidate has ${counted(added.length, "case")}.`,
    changed.length > 0 &&
      `What is asked or expected differs in ${counted(changed.length, "case")}: ${changed.slice(0, 5).join(", ")}.`,
    evaluators.length > 0 && `The two sides were judged by different versions of ${evaluators.join(", ")}.`,
  ].filter(Boolean);
  return notes.length > 0 && callout("warn", "info", notes.join(" "));
}

function scoreTable({ scores }) {
  const row = ([name, found]) =>
    h(
      "tr",
      h("td.name", name),
      h("td", rate(found.baseline)),
      h("td", rate(found.candidate)),
      h("td", difference(found)),
      h("td", verdict(found.verdict)),
    );
  const rows = Object.entries(scores).map(row);
  return (
    rows.length > 0 &&
    h(".card.scrolls", table("differences", ["Score", "Baseline", "Candidate", "Difference", "Verdict"], rows))
  );
}

function caseBrowser({ comparison, grid }, pair, query, signal) {
  const names = Object.keys(comparison.scores);
  const choice = { score: names.includes(query.score) ? query.score : "", case: query.case, rows: ROWS_AT_ONCE };
  const [chooser, list, steps] = [
    h("div"),
    h(".case-list"),
    h("section.card.side-by-side", { "aria-label": "Side by side" }),
  ];

  function draw(change = {}) {
    const { score, rows: most } = Object.assign(choice, change);
    const rows = ranked(grid, 0, score);
    const current = rows.find((row) => row.case_id === choice.case) ?? rows[0];
    const item = (row) =>
      h(
        "button.case-item",
        { "aria-current": row === current ? "true" : null, onclick: () => draw({ case: row.case_id }) },
        h(".row", h("span.name.line.grow", row.case_id), changeBadge(row)),
        h(".sub.line", row.input),
        h(
          ".row",
          trialMarks(row.cells[0], score, () => ["span"]),
          h("span.faint", "→"),
          trialMarks(row.cells[1], score, () => ["span"]),
        ),
      );
    fill(
      chooser,
      scoreChooser(names, score, (name) => draw({ score: name, case: null })),
    );
    fill(
      list,
      rows.slice(0, most).map(item),
      rows.length > most &&
        h(
          ".card-foot",
          button(`Show more (${count(rows.length - most)})`, null, () => draw({ rows: most + ROWS_AT_ONCE })),
        ),
    );
    if (change.case) list.querySelector("[aria-current]")?.focus({ preventScroll: true });
    if (Object.keys(change).length)
      history.replaceState(history.state, "", withQuery("/compare", { ...pair, case: choice.case, score }));
    if (!current?.examples) fill(steps, empty("flask", "Only one side ran this case"));
    else show(current, { baseline: current.examples[0], candidate: current.examples[1] });
  }

  function show(row, runs) {
    const head = (side, n) =>
      h(
        ".row",
        h("span.muted", side === "baseline" ? "Baseline" : "Candidate"),
        h("a.name.line", { href: path`/runs/${runs[side]}`, title: "Open this run" }, comparison[side].agent),
        h(".spacer"),
        trialMarks(row.cells[n], choice.score, (runId) => [
          "button",
          { "aria-pressed": runId === runs[side], onclick: () => show(row, { ...runs, [side]: runId }) },
        ]),
      );
    loadInto(steps, () => alignment(runs, SIDES.map(head), signal));
  }

  draw();
  return h(".case-browser", h("section.card", h(".card-head", h("h2", "Cases"), chooser), list), steps);
}
