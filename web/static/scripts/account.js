// The caller's role, the theme, and asking for a token.

import { get, token } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { redraw } from "./navigation.js";
import { button, dialog, empty, problem } from "./parts.js";

export const session = { role: "none" };

export async function loadSession() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    keep(linked);
    history.replaceState(history.state, "", location.pathname + location.search);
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

function keep(text) {
  if (/^[ -~]+$/.test(text)) token.set(text); // Nothing else can go into a header.
}

function drawAccount() {
  fill(
    document.getElementById("account"),
    session.store && h("span.store", { title: `Store: ${session.store}` }, session.store),
    token.get()
      ? button(session.role === "admin" ? "Admin" : "Reader", "user", showAccount, "quiet")
      : button("Unlock", "lock", askForToken, "quiet"),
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

export function askForToken() {
  const shown = dialog("Unlock", [h("p.muted", WHERE), tokenForm(() => shown.close())]);
  shown.querySelector("input").focus();
}

const WHERE = "Open the link that spanjudge serve printed when it started, or paste the link or its token here.";

/** In place of a page that the caller may not see. */
export function locked(title, reason) {
  return h(".page", empty("lock", title, h("p", `${reason} ${WHERE}`), tokenForm()));
}

function tokenForm(onAccepted) {
  const field = h("input", {
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    autocomplete: "off",
    required: true,
  });
  const outcome = h("div");
  const submit = async (event) => {
    event.preventDefault();
    const [before, given] = [token.get(), field.value.trim().replace(/^http.*#token=/, "")];
    keep(given);
    try {
      await loadSession();
      if (token.get() !== given) throw new Error("this is neither the admin token nor the read token");
      onAccepted?.();
      redraw();
    } catch (error) {
      if (before) token.set(before);
      await loadSession().catch(() => {});
      fill(outcome, problem(error));
    }
  };
  return h(
    "form.stack.token-form",
    { onsubmit: submit },
    h(".row", field, h("button.button.primary", "Unlock")),
    outcome,
  );
}
