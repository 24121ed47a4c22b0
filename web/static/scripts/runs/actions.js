// What can be done with the runs of a query.

import { withQuery } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";

export function queryActions(where) {
  const link = (text, iconName, page, more = {}) =>
    h("a.button", { href: withQuery(page, { where, ...more }) }, icon(iconName), text);
  return h(
    ".wrap.query-actions",
    { role: "group", "aria-label": "With these runs" },
    link("Find", "help", "/find"),
    link("Review", "tag", "/review"),
    link("Try a rubric", "flask", "/rubrics"),
    link("Re-evaluate", "play", "/launch", { kind: "reevaluate" }),
    link("Diagnose", "search", "/launch", { kind: "diagnose" }),
  );
}
