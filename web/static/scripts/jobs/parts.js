// What the list of jobs and a job's page both say.

import { needsRole } from "../account.js";
import { h } from "../dom.js";
import { count } from "../format.js";

const LOOKS = { done: "good", failed: "bad", lost: "bad", stopped: "warn", interrupted: "warn" };

export const adminOnly = () =>
  needsRole("editor", "Jobs need the admin token", "They execute code on the server, and may cost money.");

export const stateBadge = ({ state }) => h("span.badge", { class: LOOKS[state] ?? "plain" }, state);

export function jobTitle({ kind, name, rule, evaluators = {} }) {
  if (kind === "launch") return `Run ${name}`;
  if (kind === "quick-run") return `Quick run of ${name}`;
  if (kind === "question") return `Question: ${name}`;
  if (kind === "live") return `Live rule ${rule}`;
  const names = Object.keys(evaluators).join(", ");
  return names === "@diagnosis" ? "Diagnose" : `Re-evaluate ${names}`;
}

export function progressBar({ progress: { done, total } }) {
  return h(
    ".row",
    h("progress", { max: total || 1, "aria-label": "Progress", value: done }),
    h("span.muted.nowrap", `${count(done)} of ${count(total)}`),
  );
}
