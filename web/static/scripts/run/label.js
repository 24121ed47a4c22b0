// One person's label on a run: pass or fail, a category or a value of a scale, with a note.

import { author } from "../account.js";
import { get, path, send, withQuery } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { statusIcon, toast, tone } from "../parts.js";

// One write after another, on every page, so that the last key pressed has the last word.
let writes = Promise.resolve();

export const labelsSaved = () => writes;

/** `kind` is one of /ui/label-kinds. Nothing acts before `refresh` has been awaited once. */
export function labelling(run, kind, signal, onSaved) {
  const [address, who] = [path`/ui/runs/${run.id}/label`, { name: kind.name, by: author.get() }];
  const draftKey = `note ${run.id} ${kind.name}`;
  let [current, confirmed, unsaved, changes] = [null, null, 0, 0];
  const note = h("textarea", { "aria-label": "Note", placeholder: "Note", maxlength: 10_000, rows: 1 });
  const fitsDigits = kind.choices.every(({ value }) => /^\d$/.test(value));
  const keyOf = ({ value }, place) =>
    typeof value === "boolean" ? (value ? "p" : "f") : fitsDigits ? String(value) : "1234567890"[place];
  const buttons = kind.choices.map((choice, place) =>
    h(
      "button.button",
      {
        type: "button",
        class: tone(choice.status),
        title: keyOf(choice, place) && `Key: ${keyOf(choice, place)}`,
        onclick: () => save(choice.value),
      },
      typeof choice.value !== "number" && statusIcon(choice.status),
      choice.text,
    ),
  );
  const number =
    !buttons.length &&
    h("input.scale-value", {
      "aria-label": `From ${kind.scale.join(" to ")}`,
      placeholder: kind.scale.join(" to "),
      inputmode: "decimal",
      onkeydown: (event) => event.key === "Enter" && number.blur(),
      onblur: () => number.value.trim() && Number(number.value) !== current?.value && saveNumber(number.value),
    });
  const saveNumber = (text) => save(Number.isFinite(Number(text)) ? Number(text) : text);
  const name = { "aria-label": "Remove your label", title: "Remove your label. Key: x" };
  const remover = h("button.button.quiet.square", { type: "button", ...name, onclick: remove }, icon("undo"));

  function write(expected, request, words) {
    mark(expected);
    [unsaved, changes] = [unsaved + 1, changes + 1];
    writes = writes.then(async () => {
      try {
        confirmed = await request();
        if (confirmed?.note === sessionStorage.getItem(draftKey)) sessionStorage.removeItem(draftKey);
        toast(words(confirmed));
        onSaved(confirmed).catch(() => {});
      } catch (error) {
        toast(`The label of run ${run.id.slice(0, 8)} was not saved: ${error.message}`, "bad");
      }
      if (!--unsaved) mark(confirmed);
    });
  }

  function save(value) {
    const label = { value, note: note.value.trim() };
    const words = () => `Labelled as ${typeof value === "boolean" ? (value ? "a pass" : "a failure") : value}`;
    write(label, () => send("PUT", address, { ...label, ...who }), words);
  }

  function remove() {
    if (!current) return;
    note.value = "";
    sessionStorage.removeItem(draftKey);
    write(
      null,
      () => send("DELETE", withQuery(address, who)),
      () => "Removed your label",
    );
  }

  function mark(label) {
    current = label;
    for (const [place, { value }] of kind.choices.entries())
      buttons[place].ariaPressed = String(value === label?.value);
    if (number && document.activeElement !== number) number.value = label?.value ?? "";
    remover.disabled = !label;
  }

  const isEdited = () => note.value.trim() !== (current?.note ?? "");
  note.oninput = () =>
    note.value.trim() ? sessionStorage.setItem(draftKey, note.value.trim()) : sessionStorage.removeItem(draftKey);
  note.onblur = (event) => {
    if (!isEdited() || !note.isConnected || [...buttons, number, remover].includes(event.relatedTarget)) return;
    if (current) save(current.value);
    else toast("The note is saved only with a label. Until then, this tab keeps it.", "warn");
  };
  note.onkeydown = (event) => {
    if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Escape") {
      note.value = current?.note ?? "";
      sessionStorage.removeItem(draftKey);
    }
    note.blur();
  };

  /** What the server has never replaces what is being typed or saved. */
  async function refresh() {
    const before = changes;
    await writes;
    const found = await get(address, who, signal);
    if (changes !== before) return;
    if (!isEdited()) note.value = sessionStorage.getItem(draftKey) ?? found?.note ?? "";
    confirmed = found;
    mark(found);
  }

  const keys = Object.fromEntries(
    kind.choices.map((choice, place) => [keyOf(choice, place), () => save(choice.value)]),
  );
  const element = h(
    ".label",
    { role: "group", "aria-label": "Your label" },
    number || h(".wrap.choices", buttons),
    note,
    remover,
  );
  return {
    element,
    refresh,
    given: () => (confirmed?.stale ? null : confirmed),
    keys: { ...keys, ...(number && { v: () => number.select() }), n: () => note.focus(), x: remove },
    help: [
      number
        ? ["v", "Type the value. Enter saves it"]
        : [Object.keys(keys).join(" "), `Label it: ${kind.choices.map(({ text }) => text).join(", ")}`],
      ["n", "Write the note. Enter saves it, and Shift+Enter starts a line"],
      ["x", "Remove your label"],
    ],
  };
}
