// A person's pass or fail, with a note.

import { path, send } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { toast } from "../parts.js";

const NAME = "human";

export function labelling(run, onSaved) {
  let [current, confirmed, saving] = [null, null, null];
  const note = h("input", { "aria-label": "Note", placeholder: "Note", maxlength: 10_000, autocomplete: "off" });
  const choice = (passed, text, iconName) =>
    h(
      "button.button",
      {
        type: "button",
        class: passed ? "pass" : "fail",
        title: `Key: ${text[0].toLowerCase()}`,
        onclick: () => save(passed),
      },
      icon(iconName),
      text,
    );
  const [pass, fail] = [choice(true, "Pass", "check"), choice(false, "Fail", "cross")];

  /** One after another, so that the last key pressed has the last word. */
  function save(passed) {
    const label = { passed, note: note.value.trim() };
    mark({ status: passed ? "pass" : "fail", explanation: label.note });
    const mine = Promise.resolve(saving).then(async () => {
      try {
        confirmed = await send("PUT", path`/runs/${run.id}/label`, label);
        toast(`Labelled as a ${passed ? "pass" : "failure"}`);
        await onSaved().catch(() => {});
      } catch (error) {
        toast(error.message, "bad");
      }
      if (saving !== mine) return;
      saving = null;
      mark(confirmed);
    });
    saving = mine;
  }

  function mark(label) {
    current = label;
    [pass.ariaPressed, fail.ariaPressed] = [label?.status === "pass", label?.status === "fail"];
  }

  const isEdited = () => note.value.trim() !== (current?.explanation ?? "");
  note.onblur = (event) =>
    current &&
    isEdited() &&
    note.isConnected &&
    ![pass, fail].includes(event.relatedTarget) &&
    save(current.status === "pass");
  note.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.key === "Escape") note.value = current?.explanation ?? "";
    else if (!current) toast("Press p or f to save the note with a verdict");
    note.blur();
  };

  /** What the server has never replaces what is being typed or saved. */
  function show({ scores }) {
    if (saving) return;
    confirmed = scores[NAME]?.evaluator === "label" ? scores[NAME] : null;
    if (!isEdited()) note.value = confirmed?.explanation ?? "";
    mark(confirmed);
  }

  const element = h(".label", { role: "group", "aria-label": "Your label" }, h(".joined", pass, fail), note);
  return { element, show, save, focusNote: () => note.focus() };
}
