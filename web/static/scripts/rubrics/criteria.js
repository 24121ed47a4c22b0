// A rubric's criteria and pass mark, as a form.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { button, field, select } from "../parts.js";

export function criteriaForm({ criteria, threshold }) {
  const rows = h("ol.criteria");
  const number = () => {
    for (const [place, box] of rows.querySelectorAll("textarea").entries()) box.ariaLabel = `Criterion ${place + 1}`;
  };
  function add(text = "") {
    const remove = () => {
      row.remove();
      number();
      rows.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const box = h("textarea", {
      value: text,
      rows: 2,
      placeholder: "The agent says what it did, and nothing that it did not do.",
    });
    const remover = h(
      "button.button.quiet.square.small",
      { type: "button", "aria-label": "Remove the criterion", onclick: remove },
      icon("cross"),
    );
    const row = rows.appendChild(h("li", box, remover));
    number();
    return box;
  }
  for (const text of criteria.length ? criteria : [""]) add(text);
  const share = h("input", { type: "number", min: 0.01, max: 1, step: "any", required: true, value: threshold ?? 0.7 });
  const mark = h("div");
  const drawMark = () =>
    fill(
      mark,
      rule.value && field("Pass mark", share, "A met criterion counts 1, and a partly met one 0.5 by default."),
    );
  const rule = select(
    [
      ["", "Every criterion is met"],
      ["mean", "The mean reaches a pass mark"],
    ],
    {
      value: threshold == null ? "" : "mean",
      onchange: drawMark,
    },
  );
  drawMark();
  const read = () => ({
    criteria: [...rows.querySelectorAll("textarea")].map((box) => box.value.trim()).filter(Boolean),
    threshold: rule.value ? Number(share.value) : null,
  });
  const another = button("Add a criterion", "plus", () => add().focus(), "small");
  return { element: h(".stack", rows, h("div", another), field("A run passes when", rule), mark), read };
}
