// One conversation as the chat read, with each turn's steps folded beneath it.

import { get, path, withQuery } from "../api.js";
import { conversationVerdict, partialSum } from "../conversations/figures.js";
import { fill, h } from "../dom.js";
import { cost, count, counted, duration, fullTime, when } from "../format.js";
import { richText } from "../markdown.js";
import { button, figure, loadInto, verdict } from "../parts.js";
import { quoted } from "../query.js";
import { CHUNK, stepSource } from "../steps.js";
import { shownValue } from "../values.js";

export default async function conversationPage({ id, signal }) {
  const load = (start) => get("/ui/conversation", { key: id, start }, signal);
  const { conversation, turns, asked_for: asked } = await load();
  const chat = h(
    ".chat",
    turns.map((one) => turn(one, signal)),
  );
  const size = Math.max(turns.length, 20);
  let [first, end] = [turns[0]?.place ?? 0, (turns.at(-1)?.place ?? 0) + 1];
  const showButtons = () => {
    fill(earlier, `Show earlier turns (${count(first)})`).hidden = !first;
    fill(later, `Show later turns (${count(conversation.turns - end)})`).hidden = end >= conversation.turns;
  };
  const earlier = button("", null, async () => {
    const found = (await load(Math.max(0, first - size))).turns.filter((one) => one.place < first);
    chat.prepend(...found.map((one) => turn(one, signal)));
    first -= found.length;
    showButtons();
  });
  const later = button("", null, async () => {
    const found = (await load(end)).turns;
    chat.append(...found.map((one) => turn(one, signal)));
    end += found.length;
    showButtons();
  });
  showButtons();
  const { user_id: user, where } = conversation;
  const onshown = () => asked > 0 && !scrollY && chat.children[asked - first]?.scrollIntoView({ block: "center" });
  return h(
    ".page.narrow",
    { onshown },
    h(
      ".page-head",
      h("a.crumb", { href: "/conversations" }, "Conversations"),
      h("h1", { title: conversation.id }, conversation.id),
      conversation.verdict && conversationVerdict(conversation),
      h(".spacer"),
      h("a.button", { href: withQuery("/runs", { where }) }, "See the runs"),
    ),
    h(
      "dl.figures.card.padded",
      figure("Started", fullTime(conversation.started_at)),
      conversation.agent && figure("Agent", conversation.agent, conversation.agent),
      user &&
        figure("User", h("a", { href: withQuery("/conversations", { where: `user_id:${quoted(user)}` }) }, user), user),
      figure("Turns", count(conversation.turns)),
      figure("Duration", partialSum(conversation.duration_ms, duration, "turn"), "Without the pauses between turns"),
      figure("Cost", partialSum(conversation.cost_usd, cost, "turn")),
    ),
    earlier,
    chat,
    later,
  );
}

function turn(one, signal) {
  const source = stepSource(one.id, signal);
  const whole = () => get(path`/ui/runs/${one.id}/turn`);
  const said = (name) => shownValue(one[name], async () => (await whole())[name]);
  const pictures = (type) =>
    one.pictured.filter((step) => step.type === type).map((step) => source.pictures.ofStep(step.place));
  const answer = async () => {
    const { output, markdown } = await whole();
    return { value: output, markdown };
  };
  const failed = Object.keys(one.scores).filter((name) => one.scores[name] === "fail");
  return h(
    "article.exchange",
    { "aria-label": `Turn ${one.place}` },
    h(".bubble.from-user", said("input"), pictures("user")),
    h(
      ".bubble.from-agent",
      one.ending && h("div", verdict(one.ending)),
      one.error && h(".bad-text", said("error")),
      (one.output || !one.ending) && richText(one.output, one.markdown, answer),
      pictures("response"),
    ),
    h(
      ".wrap.turn-facts",
      one.verdict && verdict(one.verdict, failed.length ? `fail: ${failed.join(", ")}` : one.verdict),
      h("a", { href: path`/runs/${one.id}` }, `Turn ${one.place}`),
      h(
        "span.sub",
        [
          one.started_at && when(one.started_at),
          one.duration_ms != null && duration(one.duration_ms),
          one.cost_usd != null && cost(one.cost_usd),
        ]
          .filter(Boolean)
          .join(" · "),
      ),
    ),
    one.step_count > 0 && foldedSteps(one, source),
  );
}

function foldedSteps({ step_count: total, tool_call_count: calls, failed_tool_count: failed }, source) {
  const [holder, list] = [h("div"), h(".transcript")];
  const more = button("Show more", null, addChunk, "small");
  async function addChunk() {
    list.append(...(await source.chunk(list.children.length / CHUNK)).map((step) => source.card(step)));
    more.hidden = list.children.length >= total || list.children.length % CHUNK > 0;
    return [list, more];
  }
  return h(
    "details.fold-out",
    { ontoggle: (event) => event.target.open && !list.firstChild && loadInto(holder, addChunk) },
    h(
      "summary",
      counted(total, "step"),
      calls > 0 && `, ${counted(calls, "tool call")}`,
      failed > 0 && verdict("fail", `${count(failed)} failed`),
    ),
    holder,
  );
}
