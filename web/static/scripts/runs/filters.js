// The query box and the time range.

import { session } from "../account.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { dialog } from "../parts.js";
import { clauses } from "../query.js";
import { timeRange } from "./time_range.js";

const SHORTCUTS = [
  ["Failed", "verdict:fail"],
  ["Errors", "NOT status:ok"],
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

/** `onChoose` takes the parts of the selection that change. */
export function filters({ where = "", since = "", until = "" }, onChoose) {
  const box = h("input", {
    type: "search",
    "aria-label": "Query",
    placeholder: "Search, or filter: agent:support AND verdict:fail",
    spellcheck: "false",
    autocomplete: "off",
    value: where,
    oninput: (event) => !event.inputType && !box.value && where && choose({ where: "" }), // Its own clear button.
  });
  const choose = (change) => onChoose({ where: box.value.trim(), ...change }); // With what is typed, entered or not.
  const search = (event) => {
    event.preventDefault();
    choose({});
  };
  const chip = ([text, clause]) => {
    const on = clauses(where).includes(clause);
    const toggle = () => {
      const others = clauses(box.value).filter((other) => other !== clause);
      choose({ where: [...others, ...(on ? [] : [clause])].join(" AND ") });
    };
    return h(
      "button.chip",
      { type: "button", "aria-pressed": on, "aria-label": text, title: clause, onclick: toggle },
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
