// One job: how far it is, and which verdicts it changed.

import { may } from "../account.js";
import { get, path, send, withQuery } from "../api.js";
import { fill, h, refreshing } from "../dom.js";
import { difference } from "../experiments/rates.js";
import { cost, count, counted, fullTime } from "../format.js";
import { adminOnly, jobTitle, progressBar, stateBadge } from "../jobs/parts.js";
import { runsLink } from "../overview/findings.js";
import { button, callout, figure, sentence, table, verdict } from "../parts.js";

const POLL_MS = 1000;
const MOST_FLIPS = 20;
const ENDINGS = {
  stopped: "It reached its limit on cost. Starting it again goes on from here.",
  cancelled: "It was cancelled. What it had finished is stored.",
  interrupted: "Its process was stopped. What it had finished is stored.",
  lost: "Its process has stopped answering. What it had finished is stored.",
};
const FOLLOWS_VERDICTS = /\b(finding:|verdict:|scores\.)/;
const DIAGNOSED = { fail: "diagnosed", skipped: "cause unknown", error: "error" };

export default async function jobPage({ id, signal }) {
  if (!may("editor")) return adminOnly();
  const [page, head, body] = [h(".page.narrow"), h(".job-head"), h(".stack")];
  const address = path`/ui/jobs/${id}`;
  let view = null;
  const ask = async () => {
    await send("DELETE", address);
    fill(cancel, "Cancelling").disabled = true;
  };
  const cancel = button("Cancel", "stop", ask, "danger"); // Outside what is redrawn, so that a click is not lost.

  function draw(latest) {
    view = latest;
    const { job, where } = view;
    cancel.hidden = job.state !== "running" || job.kind === "live";
    fill(
      head,
      h("h1", jobTitle(job)),
      stateBadge(job),
      h(".spacer"),
      job.kind === "launch" && h("a.button", { href: path`/experiments/${job.id}` }, "See the results"),
      job.evaluators && h("a.button", { href: withQuery("/runs", { where }) }, "See the runs"),
    );
    fill(
      body,
      job.cause && callout("bad", "warning", sentence(job.cause)),
      ENDINGS[job.state] && callout("warn", "info", ENDINGS[job.state]),
      h(
        ".card.padded.stack",
        progressBar(job),
        h("dl.figures", figures(job)),
        job.where && h("p", h("code", job.where)),
      ),
      job.evaluators && card("What changed", changes(view)),
      view.comparisons.map((one, place) => sinceLastLaunch(one, view.tables[place])),
    );
  }

  const load = () => (view && !["running", "lost"].includes(view.job.state) ? view : get(address, {}, signal));
  await refreshing(signal, POLL_MS, load, draw);
  return fill(page, h(".page-head", h("a.crumb", { href: "/jobs" }, "Jobs"), head, cancel), body);
}

const card = (title, body) => h("section.card", { "aria-label": title }, h(".card-head", h("h2", title)), body);

function figures(job) {
  return [
    figure("Started", fullTime(job.started_at)),
    figure("Id", h("span.mono", job.id)),
    job.evaluators && [
      figure("Scored", count(job.scored)),
      figure("Up to date", count(job.unchanged)),
      figure("Errors", count(job.errors)),
      figure("Cost", cost(job.usage.cost_usd)),
      job.max_cost_usd != null && figure("Limit", cost(job.max_cost_usd)),
    ],
  ];
}

function changes({ changes: found, is_diagnosis: isDiagnosis, job, where }) {
  if (!found.length) return h("p.hint", job.state === "running" ? "Nothing yet." : "Nothing.");
  const badge = (status) => (isDiagnosis ? h("span.badge.plain", DIAGNOSED[status] ?? status) : verdict(status));
  const row = (change) =>
    h(
      "tr",
      h("td.name", isDiagnosis ? "diagnosis" : change.name),
      h(
        "td",
        h(
          ".row",
          change.before ? badge(change.before) : h("span.faint", "none"),
          "→",
          badge(change.after),
          change.flipped && h("strong", "flipped"),
        ),
      ),
      h("td.number", count(change.runs)),
      h(
        "td",
        h(
          ".wrap",
          change.examples.map((run) => h("a.mono", { href: path`/runs/${run}` }, run.slice(0, 8))),
          change.runs > change.examples.length && runsLink(change.where, "All with this verdict now"),
        ),
      ),
    );
  const causes = h("a", { href: withQuery("/overview", { where, by: "diagnosis.category" }) }, "See the causes");
  return [
    h(".scrolls", table("changes", ["Score", "Verdict", "Runs>", "Examples"], found.map(row))),
    isDiagnosis && h(".card-foot", causes),
    !isDiagnosis &&
      FOLLOWS_VERDICTS.test(where) &&
      h(
        "p.hint",
        "The query depends on verdicts, so a run that flipped may have left it. Its link under Examples still works.",
      ),
  ];
}

function sinceLastLaunch({ baseline, candidate, scores }, changes) {
  const side = ({ experiment_id: launch, agent }) => `${launch}/${agent}`;
  const row = ([score, found]) => {
    const flip = ({ case_id: name, change }) =>
      h(
        "a.badge",
        {
          class: change < 0 ? "bad" : "good",
          href: withQuery("/compare", { baseline: side(baseline), candidate: side(candidate), score, case: name }),
        },
        `${name} ${change < 0 ? "regressed" : "improved"}`,
      );
    const rest = found.flipped.length - MOST_FLIPS;
    return h(
      "tr",
      h("td.name", score),
      h("td", difference(changes.rows.find(([name]) => name === score))),
      h(
        "td",
        h(
          ".wrap",
          found.flipped.length ? found.flipped.slice(0, MOST_FLIPS).map(flip) : h("span.faint", "No case flipped"),
          rest > 0 && h("span.muted", `and ${counted(rest, "other case")}`),
        ),
      ),
    );
  };
  const rows = table("changes", ["Score", "Difference", "Cases that flipped"], Object.entries(scores).map(row));
  return card(`${candidate.agent} against the launch before`, h(".scrolls", rows));
}
