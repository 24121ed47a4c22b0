// Pass rates and differences, never without their interval.

import { h } from "../dom.js";
import { count, percent } from "../format.js";
import { tone, unknown } from "../parts.js";

/** `scale` takes a value to its place between 0 and 1. */
function intervalPlot(value, [low, high], scale, look, ...marks) {
  const at = (point) => `${100 * Math.max(0, Math.min(1, scale(point)))}%`;
  return h(
    ".interval",
    { class: look, style: { "--low": at(low), "--high": at(high), "--value": at(value) } },
    marks,
    h(".range"),
    h(".point"),
  );
}

export function rate(found) {
  const extra = ["missing", "stale"].filter((name) => found[name]);
  const counts = h(
    ".sub",
    ["pass", "fail", "error", "skipped", ...extra].map((name) => `${count(found[name])} ${name}`).join(" · "),
  );
  if (found.pass_rate == null) return h(".rate", unknown("No trial passed or failed"), counts);
  return h(
    ".rate",
    h(
      ".row",
      h("strong", percent(found.pass_rate)),
      h("span.muted", { title: "95% interval" }, found.interval.map(percent).join(" to ")),
    ),
    intervalPlot(found.pass_rate, found.interval, (share) => share),
    counts,
  );
}

export function difference({ difference: value, interval, verdict, cases }) {
  if (value == null) return h(".rate", unknown(), h(".sub", "No case has a verdict on both sides"));
  const points = (share) => `${share > 0 ? "+" : share < 0 ? "−" : ""}${Math.round(Math.abs(share) * 100)}`;
  return h(
    ".rate",
    h(
      ".row",
      h("strong", `${points(value)} points`),
      h("span.muted", { title: "95% interval" }, interval.map(points).join(" to ")),
    ),
    intervalPlot(value, interval, (share) => (share + 1) / 2, tone(verdict), h(".zero")),
    h(".sub", `over ${count(cases)} paired ${cases === 1 ? "case" : "cases"}`),
  );
}
