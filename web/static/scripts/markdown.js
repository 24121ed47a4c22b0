// An agent's text as Markdown, from the tree that the server parsed. The raw text is one click away.

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { button, copyButton } from "./parts.js";
import { shownValue } from "./values.js";

const TAGS = new Set(
  "div span p br hr a em strong s code pre blockquote ul ol li table thead tbody tr th td".split(" "),
);

function element(node) {
  if (typeof node === "string") return node;
  const [tag, { href, start, title }, ...children] = node;
  if (/^h[1-6]$/.test(tag)) return h("p.heading", { class: tag }, children.map(element)); // Not one of the page's own.
  const link = /^(https?|mailto):/i.test(href) && { href, title: href, target: "_blank", rel: "noopener noreferrer" };
  return h(TAGS.has(tag) ? tag : "span", link || { start, title }, children.map(element));
}

/** `loadWhole` gives the uncut `{value, markdown}`. */
export function richText(value, markdown, loadWhole) {
  const raw = () => shownValue(value, async () => (await loadWhole()).value);
  if (!markdown) return raw();
  const [body, toggle] = [
    h("div"),
    h("button.raw", { type: "button", title: "Show the text as it was recorded" }, "Raw"),
  ];
  const showAll = async () => {
    ({ value, markdown } = await loadWhole());
    toggle.hidden = !markdown;
    draw(!markdown);
  };
  function draw(isRaw) {
    toggle.ariaPressed = String(isRaw);
    if (isRaw) return fill(body, raw());
    const rest = h("span.faint", `${count(value.text.length)} of ${count(value.length)} characters`);
    fill(
      body,
      h(
        ".value",
        h(".markdown", element(markdown)),
        copyButton(async () => (value.cut ? (await loadWhole()).value : value).text),
        value.cut && h(".more", button("Show more", null, showAll, "small"), rest),
      ),
    );
  }
  toggle.onclick = (event) => {
    event.stopPropagation();
    draw(toggle.ariaPressed !== "true");
  };
  draw(false);
  return h(".rich", body, toggle);
}
