// Starts a job. Start is offered only once the estimate for the form as it stands has been shown.

import { asAdmin, may } from "../account.js";
import { get, path, send, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { estimate } from "../jobs/estimate.js";
import { adminOnly } from "../jobs/parts.js";
import { go } from "../navigation.js";
import { button, checkbox, empty, field, loadInto, problem, select } from "../parts.js";

const KINDS = { suite: "Run a suite", reevaluate: "Re-evaluate", diagnose: "Diagnose" };

export default async function launchPage({ query, signal }) {
  if (!may("editor")) return adminOnly();
  const kind = Object.hasOwn(KINDS, query.kind) ? query.kind : "suite";
  const all = await get("/ui/suites", {}, signal);
  const suites = all.filter((one) => !one.problem && (kind === "suite" ? one.cases : one.evaluators.length));
  const tab = ([name, text]) =>
    h(
      "a.chip",
      { href: withQuery("/launch", { ...query, kind: name }), "aria-current": name === kind ? "page" : null },
      text,
    );
  const page = (...content) =>
    h(
      ".page.narrow",
      h(
        ".page-head",
        h("a.crumb", { href: "/jobs" }, "Jobs"),
        h("h1", KINDS[kind]),
        h(".spacer"),
        h(".chips", Object.entries(KINDS).map(tab)),
      ),
      all.map((one) => one.problem && problem({ message: one.problem })),
      content,
    );
  if (!suites.length && kind !== "diagnose") return page(h(".card", nothing(kind, query.where)));

  const files = [...(kind === "diagnose" ? [["", "The settings"]] : []), ...suites.map((one) => [one.file, one.file])];
  const file = select(files, {
    value: files.some(([name]) => name === query.file) ? query.file : null,
    onchange: drawSuite,
  });
  const where = h("input.mono", { value: query.where, placeholder: "All runs", spellcheck: "false" });
  const number = (properties) => h("input", { type: "number", step: "any", ...properties });
  const [sample, limit] = [number({ min: 0.01, max: 100, placeholder: 100 }), number({ min: 0, placeholder: "None" })];
  const trials = number({ min: 1, max: 10_000, step: 1 });
  const [about, shown, outcome] = [h(".wrap.loose"), h(".stack.tight"), h("div")];
  let estimating = new AbortController();
  signal.addEventListener("abort", () => estimating.abort());

  function drawSuite() {
    const suite = suites.find((one) => one.file === file.value);
    trials.placeholder = suite?.trials;
    if (kind === "suite")
      fill(
        about,
        suite.agents.map((name) => checkbox(name, { checked: true, name })),
      );
    if (kind === "reevaluate") fill(about, h("span.muted", `Scores: ${suite.evaluators.join(", ")}`));
  }

  function order() {
    const agents = [...about.querySelectorAll("input:checked")].map((box) => box.name);
    if (kind === "suite" && about.firstChild && !agents.length) throw new Error("choose at least one agent");
    const amount = ({ value }) => (value === "" ? null : Number(value));
    const narrowing = {
      where: where.value.trim() || null,
      sample: (amount(sample) ?? 100) / 100,
      max_cost_usd: amount(limit),
    };
    return { kind, file: file.value || null, ...(kind === "suite" ? { agents, trials: amount(trials) } : narrowing) };
  }

  function forget() {
    estimating.abort();
    estimating = new AbortController();
    start.disabled = true;
    fill(outcome);
    loadInto(shown, () => h("p.muted", "See the estimate first."));
  }

  function showEstimate(event) {
    event?.preventDefault();
    forget();
    const mine = estimating.signal;
    loadInto(shown, async () => {
      const { content, hasWork } = await estimate(order(), mine);
      if (!mine.aborted) start.disabled = !hasWork;
      return content;
    });
  }

  const begin = () =>
    asAdmin(() => send("POST", "/ui/jobs", order())).then(
      ({ id }) => go(path`/jobs/${id}`),
      (error) => fill(outcome, problem(error)),
    );
  const start = button("Start", "play", begin, "primary");
  const fileLabel = { suite: "Suite", reevaluate: "Evaluators of", diagnose: "The judge of" }[kind];
  drawSuite();
  if (kind === "suite" || query.where || query.file) showEstimate();
  else forget();
  return page(
    h(
      "form.card.padded.stack",
      { onsubmit: showEstimate, oninput: (event) => event.target !== limit && forget() },
      h(".stack.tight", field(fileLabel, file), about),
      kind === "suite"
        ? field("Trials of each case", trials)
        : [
            field(
              "Runs",
              where,
              kind === "diagnose" ? "A query. Of its runs, those that failed are diagnosed." : "A query.",
            ),
            h(".two", field("Sample, in percent", sample), field("Stop at this cost, in US dollars", limit)),
          ],
      h("section.estimate", { "aria-label": "Estimate", "aria-live": "polite" }, shown),
      outcome,
      h(".row", h("button.button", "Estimate"), start),
    ),
  );
}

function nothing(kind, where) {
  const found = ["Any YAML file beside the settings will do, or start with ", h("code", "serve --suite FILE"), "."];
  return kind === "suite"
    ? empty("flask", "There is no suite with cases", h("p", found))
    : empty(
        "flask",
        "There are no evaluators",
        h("p", found),
        h("a.button", { href: withQuery("/rubrics", { where }) }, "Write a rubric"),
      );
}
