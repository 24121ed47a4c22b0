// Why a run's own verdict may not be the whole story.

import { get, path, withQuery } from "../api.js";
import { h } from "../dom.js";
import { callout } from "../parts.js";

/** `turns` are the runs of its conversation. */
export async function cautions(run, turns, signal) {
  const retest = run.case_id && (await get(path`/ui/runs/${run.id}/retest`, {}, signal));
  const failed = run.verdict === "fail" ? -1 : turns.findIndex((turn) => turn.verdict === "fail" && turn.id !== run.id);
  return [
    retest && earlierFailure(retest),
    run.signals.map((one) => silentFailure(run, one)),
    run.case_id &&
      failed >= 0 &&
      callout(
        "warn",
        "warning",
        "The case failed in ",
        h("a", { href: path`/runs/${turns[failed].id}` }, `turn ${failed}`),
        ".",
      ),
  ];
}

function silentFailure(run, { name, step, detail }) {
  const place = step != null && h("a", { href: withQuery(path`/runs/${run.id}`, { step }) }, `step ${step}`);
  return callout(
    "warn",
    "warning",
    h("p", h("strong", name.replace("_", " ")), place && [" at ", place], `: ${detail}`),
  );
}

function earlierFailure({ run_id: id, reason, unchecked, is_checked: isChecked }) {
  const source = id ? h("a", { href: path`/runs/${id}` }, `run ${id.slice(0, 8)}`) : "a run";
  const isWhole = isChecked && !unchecked.length;
  return callout(
    isWhole ? "plain" : "warn",
    isWhole ? "info" : "warning",
    h("p.clamp", "This case comes from ", source, ", which went wrong", reason ? `: ${reason}` : "."),
    unchecked.length > 0 && h("p", `That run failed ${unchecked.join(", ")}, which did not judge this one.`),
    !isChecked &&
      h(
        "p",
        h("strong", "Nothing here shows that the failure is fixed. "),
        "Read the run, or add to the case what should have happened.",
      ),
  );
}
