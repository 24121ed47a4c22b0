// One prompt or case on one agent.

import { may, needsRole } from "../account.js";
import { liveRun } from "../agents/live_run.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { callout, empty, field, linesOf, problem, select, tag } from "../parts.js";

const SOURCES = { suite: "The suite", saved: "Saved cases", run: "From earlier runs" };

// Both outlast the page.
let current = null;
let onEnd = () => {};

export default async function quickRunPage({ query, signal }) {
  if (!may("editor"))
    return needsRole("editor", "Running an agent needs the admin token", "It executes code on the server.");
  const notice = h("div");
  const withoutCases = (error) => {
    fill(notice, problem(error));
    return [];
  };
  const [{ agents }, cases] = await Promise.all([
    get("/agents", {}, signal),
    get("/cases", { run: query.run }, signal).catch(withoutCases),
  ]);
  const head = h(".page-head", h("h1", "Quick run"));
  if (!agents.length) {
    return h(
      ".page",
      head,
      h(
        ".card",
        empty(
          "play",
          "There is no agent to run",
          h("p", "Add one first. It takes a URL, a command or a Python function."),
          h("a.button.primary", { href: "/agents" }, "Add an agent"),
        ),
      ),
    );
  }

  const last = JSON.parse(sessionStorage.getItem("quick-run") ?? "{}");
  const wanted = (query.agent ? [query.agent, query.agent.split("@")[0]] : [last.agent]).find((name) =>
    agents.some((agent) => agent.name === name),
  );
  const isMissing = Boolean(query.agent) && !wanted;
  if (isMissing)
    notice.append(callout("warn", "warning", `No agent “${query.agent}” is configured. Choose another, or add it.`));
  const agentInput = select(
    [
      ...(isMissing ? [["", "Choose an agent"]] : []),
      ...agents.map((agent) => [agent.name, `${agent.display_name ?? agent.name} (${agent.type})`]),
    ],
    { value: wanted, required: true, onchange: drawAgent },
  );
  const [about, modelField, caseView] = [h(".row.muted"), h("div"), h(".stack.tight.case-view")];
  const prompt = h("textarea.prompt", { value: last.prompt, placeholder: "Ask the agent something" });
  const contains = h("textarea", { value: last.contains, rows: 1 });
  const promptFields = h(
    ".stack",
    field("Prompt", prompt),
    field("The answer should contain", contains, "Optional. One phrase to a line."),
  );
  const group = ([source, label]) => {
    const options = cases.map((one, n) => one.source === source && h("option", { value: n }, one.id)).filter(Boolean);
    return options.length > 0 && h("optgroup", { label }, options);
  };
  const again = cases.find((one) => one.source === "run" && one.key === query.run); // Its suite's copy is judged as before.
  const picked = cases.findIndex((one) =>
    again ? one.id === again.id && `${one.prompts}` === `${again.prompts}` : `${one.source}/${one.key}` === last.case,
  );
  const caseInput = h(
    "select",
    { value: picked < 0 ? "" : picked, onchange: drawCase },
    h("option", { value: "" }, "None: type a prompt"),
    Object.entries(SOURCES).map(group),
  );
  const start = h("button.button.primary", icon("play"), "Run");
  const stage = h(".stage");
  let modelInput;

  function drawAgent() {
    const agent = agents.find(({ name }) => name === agentInput.value);
    if (!agent) return;
    const model = query.agent?.startsWith(`${agent.name}@`)
      ? query.agent.slice(agent.name.length + 1)
      : last.agent === agent.name
        ? last.model
        : null;
    modelInput = agent.models.length
      ? select(
          agent.models.map((name) => [name, name]),
          { value: agent.models.includes(model) ? model : null },
        )
      : h("input", { value: model, placeholder: "The agent's own", spellcheck: "false" });
    fill(about, tag(agent.type ?? "no type", "Connector type"), h("span", agent.description));
    fill(modelField, field("Model", modelInput));
  }

  function drawCase() {
    const chosen = cases[caseInput.value];
    promptFields.hidden = Boolean(chosen);
    prompt.required = !chosen;
    fill(
      caseView,
      chosen && [
        chosen.prompts.map((text) => h(".said.asked", text)),
        !chosen.expects.length && chosen.source !== "suite" && h("p.muted", "This case expects nothing."),
        chosen.expects.length > 0 && [
          h(".sub", "Expects"),
          h(
            "ul",
            chosen.expects.map((text) => h("li", text)),
          ),
        ],
      ],
    );
  }

  function drawStage() {
    start.disabled = Boolean(current?.isRunning);
    const idle = empty(
      "spans",
      "Nothing is running",
      h("p", "Text and steps appear here as the agent works. The judged run opens when it ends."),
    );
    if (!stage.contains(current?.element ?? null)) fill(stage, current?.element ?? h(".card", idle));
  }

  function submit(event) {
    event.preventDefault();
    if (current?.isRunning) return;
    const chosen = cases[caseInput.value];
    const common = { agent: agentInput.value, model: modelInput.value.trim() || null };
    const asked = chosen
      ? { case: { source: chosen.source, key: chosen.key } }
      : { prompt: prompt.value, expected_contains: linesOf(contains) };
    sessionStorage.setItem(
      "quick-run",
      JSON.stringify({
        ...common,
        prompt: prompt.value,
        contains: contains.value,
        case: chosen && `${chosen.source}/${chosen.key}`,
      }),
    );
    current = liveRun({ ...common, ...asked }, () => onEnd());
    drawStage();
    stage.scrollIntoView({ block: "nearest" });
  }

  const form = h(
    "form.card.padded.stack",
    {
      onsubmit: submit,
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
    },
    h(".stack.tight", field("Agent", agentInput), about),
    modelField,
    cases.length > 0 && field("Case", caseInput),
    caseView,
    promptFields,
    h(".row", start, h("span.faint.keys", h("kbd", "Ctrl"), h("kbd", "Enter"))),
  );
  onEnd = drawStage;
  drawAgent();
  drawCase();
  drawStage();
  return h(".page", head, notice, h(".quick-run", form, stage));
}
