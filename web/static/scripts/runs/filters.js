// The query box and the time range.

import { session } from "../account.js";
import { h } from "../dom.js";
import { dayAndMinute } from "../format.js";
import { icon } from "../icons.js";
import { dialog, field, select } from "../parts.js";

const RANGES = [
  ["", "All time"],
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
];
const SHORTCUTS = [
  ["Failed", "verdict:fail"],
  ["Crashed", "NOT status:ok"],
  ["Failed tools", "failed_tools:*"],
  ["Unlabelled", "labelled:false"],
];
const EXAMPLES = [
  ['refund "order not found"', "Words and phrases, anywhere in the run"],
  ["agent:support AND status:error", "Fields, with AND, OR, NOT and brackets"],
  ["scores.judge.status:fail", "The verdict of one score"],
  ["duration_ms:>5000 OR cost_usd:>0.10", "Comparisons"],
  ["tools:search* AND NOT input:password", "Wildcards, and words in one part"],
];

/** `choose` takes the parts of the selection that change. */
export function filters({ where = "", since = "", until = "" }, choose) {
  const box = h("input", {
    type: "search",
    "aria-label": "Query",
    placeholder: "Search, or filter: agent:support AND verdict:fail",
    spellcheck: "false",
    autocomplete: "off",
    value: where,
    oninput: (event) => !event.inputType && !box.value && where && choose({ where: "" }), // Its own clear button.
  });
  const search = (event) => {
    event.preventDefault();
    choose({ where: box.value.trim() }, { typed: true });
  };
  const chip = ([text, clause]) => {
    const clauses = where ? where.split(" AND ") : [];
    const on = clauses.includes(clause);
    const rest = / (or|\|\|) /i.test(where) && !/^\(.*\)( AND |$)/.test(where) ? [`(${where})`] : clauses;
    const next = on ? clauses.filter((other) => other !== clause) : [...rest, clause];
    return h(
      "button.chip",
      { type: "button", "aria-pressed": on, title: clause, onclick: () => choose({ where: next.join(" AND ") }) },
      text,
    );
  };
  const help = h(
    "button.button.quiet.square.small",
    { type: "button", "aria-label": "Query help", onclick: showHelp },
    icon("help"),
  );
  const element = h(
    "form.filters",
    { role: "search", onsubmit: search },
    h(".query", icon("search"), box, h("button", { hidden: true }), help),
    h(".chips", SHORTCUTS.map(chip)),
    timeRange(since, until, choose),
  );
  return { element, box };
}

function timeRange(since, until, choose) {
  const preset = !until && RANGES.some(([value]) => value === since);
  const end = (time, otherwise) => (Date.parse(time) ? dayAndMinute(time) : time || otherwise);
  const current = preset ? [] : [["current", `${end(since, "the start")} to ${end(until, "now")}`]];
  const value = preset ? since : "current";
  const onchange = ({ target }) => {
    if (target.value !== "custom") return choose({ since: target.value, until: "" });
    target.value = value;
    askForRange(since, until, choose);
  };
  return select([...current, ...RANGES, ["custom", "Choose dates…"]], { "aria-label": "Time range", value, onchange });
}

function askForRange(since, until, choose) {
  const local = (time) =>
    Date.parse(time) &&
    new Date(Date.parse(time) - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  const [from, to] = [since, until].map((time) => h("input", { type: "datetime-local", value: local(time) || "" }));
  const utc = ({ value }) => value && `${new Date(value).toISOString().slice(0, 16)}Z`;
  const apply = h("button.button.primary", { onclick: () => choose({ since: utc(from), until: utc(to) }) }, "Apply");
  dialog("Time range", [field("From", from), field("To", to, "In your time zone. Either may stay empty.")], [apply]);
}

function showHelp() {
  dialog(
    "Queries",
    [
      h("p.muted", "Lucene syntax, as for ", h("code", "--where"), "."),
      h(
        "dl.examples",
        EXAMPLES.map(([query, meaning]) => [h("dt", h("code", query)), h("dd.muted", meaning)]),
      ),
      h("h3.section-title", "Fields"),
      h(
        ".wrap",
        [...session.query_fields, "scores.NAME.status", "scores.NAME.value"].map((name) => h("code", name)),
      ),
    ],
    [],
    "wide",
  );
}
