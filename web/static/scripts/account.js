// The caller's role, the theme, and asking for a token.

import { fitsHeader, get, isAccepted, token } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { redraw } from "./navigation.js";
import { button, dialog, empty, field, problem } from "./parts.js";

export const session = { role: "none" };

/** Whose labels this browser gives. It is a name, and proves nothing. */
export const author = {
  get: () => localStorage.getItem("author") || null,
  set: (name) => localStorage.setItem("author", name.trim()),
};

export async function loadSession() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    history.replaceState(history.state, "", location.pathname + location.search);
    // A link of an earlier start must not cost the good token.
    if (token.get() ? await isAccepted(linked) : fitsHeader(linked)) token.set(linked);
  }
  try {
    Object.assign(session, await get("/session"));
  } catch (error) {
    session.role = "none";
    if (error.status !== 401) throw error;
  } finally {
    drawAccount();
  }
}

function drawAccount() {
  fill(
    document.getElementById("account"),
    session.store && h("span.store", { title: `Store: ${session.store}` }, session.store),
    token.get()
      ? button(session.role === "admin" ? "Admin" : "Reader", "user", showAccount, "quiet")
      : button("Unlock", "lock", () => askForToken(), "quiet"),
    h(
      "button.button.quiet.square",
      { "aria-label": "Switch theme", title: "Switch theme", onclick: switchTheme },
      icon("theme"),
    ),
  );
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

function showAccount() {
  const may = session.role === "admin" ? "edit and run agents on the server" : "read and label runs";
  const forget = () => {
    token.forget();
    shown.close();
    redraw();
  };
  const shown = dialog("Token", h("p", `This browser keeps a token that may ${may}.`), [
    button("Forget the token", null, forget),
  ]);
}

export function askForName() {
  const name = h("input", { value: author.get(), maxlength: 100, autocomplete: "name" });
  const submit = (event) => {
    event.preventDefault();
    author.set(name.value);
    redraw();
  };
  const help = "Each person's label is kept beside the others'. Anyone may replace a label without a name.";
  dialog(
    "Label as",
    h("form.stack", { onsubmit: submit }, field("Your name", name, help), h("button.button.primary", "Save")),
  );
  name.focus();
}

export function askForToken(onAccepted = redraw) {
  const accept = () => {
    onAccepted();
    shown.close();
  };
  const shown = dialog("Unlock", [h("p.muted", WHERE), tokenForm(accept)]);
  shown.querySelector("input").focus();
  return shown;
}

/** If `action` is refused, as after a restart, this asks for the token and tries again. An open form stays. */
export async function asAdmin(action) {
  try {
    return await action();
  } catch (error) {
    if (![401, 403].includes(error.status)) throw error;
    await new Promise((resolve, reject) =>
      askForToken(() => resolve(null)).addEventListener("close", () => reject(error)),
    );
    return action();
  }
}

const WHERE = "Open the link that spanjudge serve printed when it started, or paste the link or its token here.";

/** In place of a page that the caller may not see. */
export function locked(title, reason) {
  return h(".page", empty("lock", title, h("p", `${reason} ${WHERE}`), tokenForm()));
}

function tokenForm(onAccepted = redraw) {
  const input = h("input", {
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    autocomplete: "off",
    required: true,
  });
  const outcome = h("div");
  const submit = async (event) => {
    event.preventDefault();
    const given = input.value.trim().replace(/^http.*#token=/, "");
    try {
      if (!(await isAccepted(given))) throw new Error("this is neither the admin token nor the read token");
      token.set(given);
      await loadSession();
      onAccepted();
    } catch (error) {
      fill(outcome, problem(error));
    }
  };
  return h(
    "form.stack.token-form",
    { onsubmit: submit },
    h(".row", input, h("button.button.primary", "Unlock")),
    outcome,
  );
}
